import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from edgeweed.control.safety import Safety
from edgeweed.rigs.outside import bridge_pid, running_robot, wait_for
from edgeweed.runtime.watchers import systemd
from tests.cli.test_run import on_the_strip
from tests.support import edgeweed_command, need

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_systemd_accepts_the_unit(tmp_path):
    need(shutil.which("systemd-analyze"), "needs systemd")
    unit = (DEPLOY / "systemd/edgeweed.service").read_text()
    (tmp_path / "edgeweed.service").write_text(unit.replace("/opt/edgeweed", sys.prefix))
    result = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / "edgeweed.service"], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert all("--arm" not in line for line in unit.splitlines() if line.startswith("Exec"))


def test_the_install_script_is_sound_and_refuses_another_machine():
    need(shutil.which("shellcheck"), "needs shellcheck")
    subprocess.run(["shellcheck", DEPLOY / "jetson/install.sh"], check=True)
    if "tegra" not in os.uname().release:
        result = subprocess.run([DEPLOY / "jetson/install.sh"], capture_output=True, text=True)
        assert (result.returncode, "not a Jetson" in result.stderr) == (2, True)


def test_the_watchdog_is_fed_only_while_the_pipeline_makes_progress(monkeypatch):
    world, sent = SimpleNamespace(now_s=0.0, hung=False), []
    perception = SimpleNamespace(is_hung=lambda _: world.hung)
    parts = {"vision": SimpleNamespace(perception=perception), "controller": SimpleNamespace(safety=Safety(print))}
    pipeline = SimpleNamespace(ticks=0, **parts)
    monkeypatch.setenv("NOTIFY_SOCKET", "@nobody")
    monkeypatch.setattr(systemd, "now_s", lambda: world.now_s)
    monkeypatch.setattr(systemd.Watchdog, "_send", lambda _, text: sent.append(world.now_s))
    watchdog = systemd.Watchdog(pipeline)
    for world.now_s, (pipeline.ticks, world.hung) in enumerate([(0, 0), (5, 0), (5, 0), (9, 1), (12, 0)]):
        watchdog.poll()
    assert sent == [1, 4]


def test_a_stop_signals_both_processes_and_is_no_failure():
    with running_robot(on_the_strip, arm=False, safety={"arm_on_start": True}) as robot:
        robot.rig.go()
        wait_for(lambda: robot.rig.world.board.open_lanes)
        for pid in (robot.process.pid, bridge_pid(robot.process)):
            os.kill(pid, signal.SIGTERM)
        assert robot.process.wait(60) == 0
        wait_for(lambda: not robot.rig.world.board.open_lanes)


def test_the_units_last_command_closes_a_relay_that_was_left_open():
    with running_robot(on_the_strip) as robot:
        board = robot.rig.world.board
        wait_for(lambda: board.open_lanes)
        pids = bridge_pid(robot.process), robot.process.pid
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                os.kill(pid, number)
        robot.process.wait()
        assert board.open_lanes
        edgeweed_command("bridge", robot.path, stdin=subprocess.DEVNULL)
        wait_for(lambda: not board.open_lanes)
