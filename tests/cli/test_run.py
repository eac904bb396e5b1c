"""Real processes and ports. These check what happens and in what order; benchmarks/faults.py checks how soon."""

import contextlib
import json
import os
import signal
from contextlib import closing
from types import SimpleNamespace

import cv2
import httpx
import numpy as np
import pytest
import serial
import tomlkit

from edgeweed.link.relays import encode_lcus
from edgeweed.rigs.course import STRIP_LANE, round_plant
from edgeweed.rigs.outside import bridge_pid, dashboard_address, running_robot, wait_for, wired_robot
from edgeweed.sim.field import Field
from edgeweed.sim.rig import Pty
from edgeweed.sim.robot import robot_tables
from edgeweed.sim.world import Drive, World
from tests.cli.test_bridge import plugged_in
from tests.support import assert_refused, constant_model, edgeweed_command, raw, soil

pytestmark = pytest.mark.usefixtures("slow_clock")
STRIP = [round_plant(x_mm, 40) for x_mm in range(500, 30_000, 20)]
SWEEP = b"".join(encode_lcus(lane, False) for lane in range(8))


def on_the_strip(config):
    return World(config, Field(STRIP), Drive(lambda at_s: np.full_like(at_s, 1.0), 60))


def was_swept(board, since_byte):
    """Whether every lane has been switched off in one sweep, which starts with the strip's lane if that was open."""
    strip_off, sent = encode_lcus(STRIP_LANE, False), board.received[since_byte:]
    return (SWEEP in sent or strip_off + SWEEP.replace(strip_off, b"") in sent) and not board.open_lanes


@pytest.fixture
def board():
    with closing(Pty()) as pty:
        yield pty


def bench_config(tmp_path, board, **changes):
    image = soil()
    image[:, 90:150] = (40, 160, 60)
    (tmp_path / "photos").mkdir()
    for number in range(25):
        cv2.imwrite(str(tmp_path / "photos" / f"{number}.jpg"), image)
    tables = {
        "camera": {"source": "photos"},
        "odometry": {"source": "fixed", "speed_m_s": 1},
        "board": {"port": board.path, **changes.pop("board_keys", {})},
        "safety": {"bench_test": True},
    }
    (tmp_path / "robot.toml").write_text(tomlkit.dumps(robot_tables(**tables | changes)))
    return tmp_path / "robot.toml"


@pytest.mark.parametrize("target", ["run", "bridge"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_a_signal_to_either_process_switches_every_lane_off(target, number):
    with running_robot(on_the_strip) as robot:
        process, board = robot.process, robot.rig.world.board
        wait_for(lambda: STRIP_LANE in board.open_lanes)
        assert board.received.startswith(SWEEP)
        mark = len(board.received)
        os.kill(process.pid if target == "run" else bridge_pid(process), number)
        wait_for(lambda: was_swept(board, mark))
        if target == "bridge":
            assert process.wait(60) == 1
            wait_for(lambda: robot.said("every lane was switched off"))
        elif number == signal.SIGKILL:
            wait_for(lambda: robot.said("the pipeline ended while it was armed; every lane was switched off"))
        elif number == signal.SIGTERM:
            assert process.wait(60) == 0
            assert json.load(process.stdout)["pulses"] >= 1
            assert not robot.said("error")
        elif number == signal.SIGSTOP:
            process.send_signal(signal.SIGCONT)
            wait_for(lambda: robot.said("FAULT, disarmed: the control thread was silent"))
            assert not board.open_lanes
            process.send_signal(signal.SIGUSR1)
            wait_for(lambda: board.open_lanes)


def test_a_start_is_disarmed(tmp_path, board):
    result = edgeweed_command("run", bench_config(tmp_path, board), "--json")
    assert json.loads(result.stdout)["ground_m2"]["weed while disarmed"] > 0
    assert "top speed" in result.stderr
    sent = board.read(0)
    assert (sent.startswith(SWEEP * 3), sent.endswith(SWEEP * 3), set(sent[2::4])) == (True, True, {0})


def test_the_text_board_on_a_bench(tmp_path, board):
    result = edgeweed_command("run", bench_config(tmp_path, board, board_keys={"kind": "text"}), "--arm")
    assert result.returncode == 0
    lines = board.read(0).decode().splitlines()
    assert {line for line in lines if line.endswith(" on")} == {"lane 1 on"}
    assert sorted(lines[-8:]) == [f"lane {lane} off" for lane in range(8)]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"safety": {}}, "bench_test"),
        ({"safety": {}, "odometry": {"port": "/dev/null"}}, "recorded source"),
        ({"tool": {"lane_width": 80}}, "did you mean lane_width_mm"),
        ({"perception": {"mode": "model", "model": "none.onnx"}}, "none.onnx"),
        ({"perception": {"mode": "model", "model": "m.onnx", "crop": ["soy"]}}, "no role is given for 'grass'"),
        ({"odometry": {"port": "robot.toml"}}, "check that it is a serial device"),
    ],
)
def test_bad_input_never_reaches_the_board(tmp_path, board, changes, words):
    constant_model(tmp_path / "m.onnx", [raw(6)], names="['soy', 'grass']")
    assert_refused(edgeweed_command("run", bench_config(tmp_path, board, **changes), "--arm"), words)
    assert board.read(0) == b""


def test_a_busy_port(tmp_path, board):
    with serial.Serial(board.path, exclusive=True):
        assert_refused(edgeweed_command("run", bench_config(tmp_path, board), "--arm"), board.path, "in use")
    assert board.read(0) == b""


def test_two_cameras_of_which_one_is_black(tmp_path, board):
    path = bench_config(tmp_path, board, tool={"lanes": 20}, board_keys={"kind": "none"})
    (tmp_path / "dark").mkdir()
    for number in range(60):
        cv2.imwrite(str(tmp_path / "dark" / f"{number}.png"), soil(48, 64) * 0)
    tables = tomlkit.parse(path.read_text()).unwrap()
    tables["camera"] = [tables["camera"][0] | keys for keys in ({"left_mm": 320}, {"left_mm": -320, "source": "dark"})]
    path.write_text(tomlkit.dumps(tables))
    result = edgeweed_command("run", path, "--json")
    first, second = json.loads(result.stdout)["cameras"]
    assert (bool(first["frames"]), first["trouble"], bool(first["top_speed_m_s"])) == (True, None, True)
    assert (second["frames"], second["frames_dropped"], second["top_speed_m_s"]) == (0, 60, None)
    assert "lanes 0-1, 18-19 will never open" in result.stderr
    assert "the light and the cable; closed without it: lanes 10-17" in result.stderr


def test_a_refused_start_leaves_no_recording(tmp_path, board):
    with serial.Serial(board.path, exclusive=True):
        assert edgeweed_command("run", bench_config(tmp_path, board, record={})).returncode == 2
    assert not list(tmp_path.rglob("*.mcap"))


def test_a_board_that_turns_out_not_to_fit_leaves_no_recording(tmp_path):
    with plugged_in(tmp_path, "edgeweed"):  # it has three lanes
        path = bench_config(tmp_path, SimpleNamespace(path="usb"), board_keys={"kind": "edgeweed"}, record={})
        result = edgeweed_command("run", path)
    assert (result.returncode, "has 3 lanes" in result.stderr) == (2, True)
    assert not list(tmp_path.rglob("*.mcap"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])
def test_signals_are_obeyed_while_standard_error_is_blocked(number):
    unread, stderr = os.pipe()
    os.set_blocking(stderr, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(stderr, b"-")
    os.set_blocking(stderr, True)
    with wired_robot(on_the_strip) as robot, open(unread), open(stderr, "w") as full:
        board, process = robot.rig.world.board, robot.start("--arm", stderr=full)
        robot.rig.go()
        wait_for(lambda: board.open_lanes)
        mark = len(board.received)
        process.send_signal(number)
        wait_for(lambda: was_swept(board, mark))
        if number == signal.SIGUSR2:
            process.terminate()
        assert process.wait(60) == 0
        assert json.load(process.stdout)["armed"] == (number != signal.SIGUSR2)


@pytest.mark.parametrize("knew_of_it", [True, False], ids=["pipeline", "only the bridge"])
def test_a_latched_fault_outlives_the_process_until_an_operator_arms(knew_of_it):
    with wired_robot(on_the_strip, safety={"arm_on_start": True}) as robot:
        board, process = robot.rig.world.board, robot.start()
        robot.rig.go()
        wait_for(lambda: board.open_lanes)
        mark = len(board.received)
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: was_swept(board, mark))
        if knew_of_it:
            process.send_signal(signal.SIGCONT)
            robot.wait_until_said("FAULT")
            process.terminate()
            assert process.wait(60) == 1
        robot.end()

        shots, process = len(board.switches), robot.start()
        assert "before this start, the control thread was silent" in robot.wait_until_said("FAULT")
        robot.wait_until_said("top speed")
        assert len(board.switches) == shots
        process.send_signal(signal.SIGUSR1)
        wait_for(lambda: board.open_lanes)
        process.terminate()
        assert process.wait(60) == 0
        assert [path.name for path in robot.path.parent.iterdir()] == ["robot.toml"]


def test_devices_that_are_absent_at_the_start_are_named_and_waited_for(tmp_path):
    tables = {
        "odometry": {"port": str(tmp_path / "gnss")},
        "board": {"port": str(tmp_path / "usb")},
        "web": {"port": 0},
    }
    with wired_robot(on_the_strip, **tables) as robot:
        second = {"source": "/dev/video977", "view_width_mm": 640, "ahead_mm": 900}
        robot.path.write_text(robot.path.read_text() + tomlkit.dumps({"camera": [second]}))
        robot.start("--arm")
        address = dashboard_address(robot) + "api/status"
        wait_for(
            lambda: sum("does not exist" in words for words in httpx.get(address).json()["troubles"].values()) == 3
        )
        assert httpx.get(address).json()["state"] == "arming"
        for name, pty in (("gnss", robot.receiver), ("usb", robot.board)):
            (tmp_path / name).symlink_to(pty.path)
        robot.wait_until_said("armed")
        robot.rig.go()
        wait_for(lambda: robot.rig.world.board.open_lanes)
