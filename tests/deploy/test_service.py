import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from edgeweed.rigs.outside import bridge_pid, running_robot, wait_for
from edgeweed.runtime.watchers import systemd
from tests.cli.test_run import on_the_strip
from tests.control.strip import spraying
from tests.support import edgeweed_command, need

pytestmark = pytest.mark.usefixtures("slow_clock")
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


@pytest.mark.parametrize(("folder", "words"), [("jetson", "not a Jetson"), ("pi", "not a Raspberry Pi")])
def test_an_install_script_is_sound_and_refuses_another_machine(folder, words):
    need(shutil.which("shellcheck"), "needs shellcheck")
    subprocess.run(["shellcheck", "--external-sources", "--check-sourced", *DEPLOY.glob(f"{folder}/*.sh")], check=True)
    if os.uname().machine == "x86_64":
        result = subprocess.run([DEPLOY / folder / "install.sh"], capture_output=True, text=True)
        assert (result.returncode, words in result.stderr) == (2, True)


@pytest.mark.parametrize(("trouble", "stops_at_s"), [("control", 3), ("model", 8), ("model, from its first frame", 5)])
def test_the_watchdog_is_fed_only_while_the_pipeline_makes_progress(monkeypatch, trouble, stops_at_s):
    run, fed_s = spraying(), []
    monkeypatch.setenv("NOTIFY_SOCKET", "@nobody")
    monkeypatch.setattr(systemd.Watchdog, "_send", lambda _, text: fed_s.append(run.now_s))
    watchdog = systemd.Watchdog()
    for tenths in range(100):
        if tenths == (0 if "first" in trouble else 30):
            run.control_frozen, run.stall_s = trouble == "control", 99
        run.run_until(tenths / 10)
        watchdog(run.status)
    assert fed_s[-1] == pytest.approx(stops_at_s - 0.3, abs=0.4)


def test_a_stop_signals_both_processes_and_is_no_failure():
    with running_robot(on_the_strip, arm=False, safety={"arm_on_start": True}) as robot:
        robot.rig.go()
        wait_for(lambda: robot.rig.world.board.open_lanes)
        for pid in (robot.process.pid, bridge_pid(robot.process)):
            os.kill(pid, signal.SIGTERM)
        assert robot.process.wait(60) == 0
        wait_for(lambda: not robot.rig.world.board.open_lanes)
        assert not list(robot.path.parent.glob("*.latch"))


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
