"""`edgeweed bridge` as a user's program drives it, on real ports. These check order, and never how soon."""

import contextlib
import json
import os
import subprocess
import sys
import threading

import pytest

from edgeweed.link.boards import DEFAULT_BAUD, BoardLink
from edgeweed.rigs.outside import wait_for
from edgeweed.sim.boards import make_board
from edgeweed.sim.rig import LiveBoard, Pty
from tests.support import assert_refused, edgeweed_command

pytestmark = pytest.mark.usefixtures("slow_clock")
KINDS = ["edgeweed", "modbus", "lcus"]


def config(tmp_path, kind, lanes=3, more=""):
    (tmp_path / "valves.toml").write_text(f'[tool]\nlanes = {lanes}\n[board]\nkind = "{kind}"\nport = "usb"\n{more}')
    return tmp_path / "valves.toml"


@contextlib.contextmanager
def plugged_in(tmp_path, kind, board=None):
    """Leaving it is an unplug: the device vanishes."""
    board = board or make_board(BoardLink(kind, "", DEFAULT_BAUD[kind], 3))
    with contextlib.closing(Pty()) as pty, LiveBoard(board, pty):
        (tmp_path / "usb").symlink_to(pty.path)
        yield board
        (tmp_path / "usb").unlink()


class Client:
    def __init__(self, path):
        command, pipe = [sys.executable, "-m", "edgeweed", "bridge", str(path)], subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, bufsize=1)
        self.events = []
        self._listener = threading.Thread(
            target=lambda: [self.events.append(json.loads(e)) for e in self.process.stdout]
        )
        self._listener.start()

    def send(self, cmd, **keys):
        self.process.stdin.write(json.dumps({"cmd": cmd, **keys}) + "\n")

    def beat_until(self, condition):
        wait_for(lambda: condition() or self.send("beat"))

    def heard(self, event, **keys):
        return next((e for e in self.events if e["event"] == event and keys.items() <= e.items()), None)

    def open_lane(self, board, lane):
        self.events.clear()
        self.send("arm")
        self.beat_until(lambda: self.heard("armed"))
        self.send("pulse", lane=lane, in_ms=50, length_ms=1000, id="weed")
        self.beat_until(lambda: lane in board.open_lanes and self.heard("switched", lane=lane, on=True))
        assert self.heard("ack", id="weed")

    def close(self):
        self.process.stdin.close()
        self._listener.join()
        self.errors = self.process.stderr.read()
        with self.process:
            pass


@pytest.mark.parametrize("kind", KINDS)
def test_a_pulse_fires_only_when_armed_and_the_end_of_input_closes_it(tmp_path, kind):
    with plugged_in(tmp_path, kind) as board, contextlib.closing(Client(config(tmp_path, kind))) as client:
        client.send("pulse", lane=0, in_ms=0, length_ms=500)
        wait_for(lambda: client.heard("refused"))
        assert "not armed" in client.heard("refused")["reason"]
        client.open_lane(board, 2)
    assert [switch[1:] for switch in board.switches] == [(2, True), (2, False)]
    assert (client.process.returncode, client.errors, client.events[-1]) == (0, "", {"event": "end", "all_off": True})


def test_a_silent_program_latches_until_it_arms_again(tmp_path):
    with plugged_in(tmp_path, "edgeweed") as board, contextlib.closing(Client(config(tmp_path, "edgeweed"))) as client:
        client.open_lane(board, 0)
        wait_for(lambda: client.heard("disarmed") and not board.open_lanes)
        client.send("pulse", lane=1, in_ms=0, length_ms=500)
        wait_for(lambda: client.heard("refused"))
        client.open_lane(board, 2)
        wait_for(lambda: client.heard("fault"))
    assert client.process.returncode == 1
    assert "200 ms" in client.errors


@pytest.mark.parametrize("kind", KINDS)
def test_after_an_unplug_the_board_comes_back_closed_and_disarmed(tmp_path, kind):
    with contextlib.ExitStack() as stack:
        with plugged_in(tmp_path, kind) as board:
            client = stack.enter_context(contextlib.closing(Client(config(tmp_path, kind))))
            client.open_lane(board, 1)
        client.beat_until(lambda: client.heard("disarmed"))
        assert "lost the board" in client.heard("fault")["reason"]
        client.events.clear()
        with plugged_in(tmp_path, kind, board):
            wait_for(lambda: client.heard("ready") and not board.open_lanes)
            assert not client.heard("armed")
            client.open_lane(board, 0)
            stack.close()
    assert client.process.returncode == 0


def test_a_board_that_is_deaf_while_it_restarts_is_waited_for(tmp_path):
    with plugged_in(tmp_path, "edgeweed") as board:
        board.unplugged = True
        with contextlib.closing(Client(config(tmp_path, "edgeweed"))) as client:
            wait_for(lambda: client.heard("waiting"))
            board.unplugged = False
            client.open_lane(board, 0)


def test_a_bad_line_is_answered_and_the_next_is_obeyed(tmp_path):
    result = edgeweed_command("bridge", config(tmp_path, "none"), input='arm\n\n{"cmd": "beat", "id": 5}')
    answers = [event for event in map(json.loads, result.stdout.splitlines()) if "line" in event]
    assert [(answer["event"], answer["line"]) for answer in answers] == [("refused", 1), ("ack", 3)]
    assert_refused(result, "line 1", "not a JSON object")


def test_a_board_with_too_few_lanes_or_no_port_is_refused(tmp_path):
    assert_refused(edgeweed_command("bridge", config(tmp_path, "edgeweed"), input=""), "usb does not exist")
    with plugged_in(tmp_path, "edgeweed"):
        result = edgeweed_command("bridge", config(tmp_path, "edgeweed", lanes=4), "--test-lanes", input="yes\n")
    assert result.returncode == 2
    assert "has 3 lanes, and [tool] has 4" in result.stderr


def test_the_lane_test_needs_a_yes_and_clicks_each_valve_in_turn(tmp_path):
    with plugged_in(tmp_path, "edgeweed") as board:
        assert edgeweed_command("bridge", config(tmp_path, "edgeweed"), "--test-lanes", input="\n").returncode == 2
        assert board.received == b""
        assert edgeweed_command("bridge", config(tmp_path, "edgeweed"), "--test-lanes", input="yes\n").returncode == 0
    assert [switch[1:] for switch in board.switches] == [(lane, on) for lane in range(3) for on in (True, False)]


def test_the_lane_test_opens_nothing_on_a_moving_robot(tmp_path):
    path = config(tmp_path, "edgeweed", more='[odometry]\nsource = "encoder"\ncounts_per_m = 1000')
    with plugged_in(tmp_path, "edgeweed") as board:
        board.encoder_count = lambda at_s: int(at_s * 500)
        result = edgeweed_command("bridge", path, "--test-lanes", input="yes\n")
    assert (result.returncode, board.switches) == (1, [])
    assert "the robot is moving" in result.stderr


def test_the_lane_test_opens_nothing_when_the_speed_sensor_has_failed(tmp_path):
    path = config(tmp_path, "lcus", more='[odometry]\nsource = "nmea"\nport = "unplugged"')
    with plugged_in(tmp_path, "lcus") as board:
        result = edgeweed_command("bridge", path, "--test-lanes", input="yes\n")
    assert (result.returncode, board.switches) == (1, [])
    assert "unplugged does not exist" in result.stderr


def test_priming_opens_the_chosen_lane_only_while_the_space_bar_repeats(tmp_path):
    path = config(tmp_path, "edgeweed")
    assert_refused(edgeweed_command("bridge", path, "--prime", input=" " * 100), "in a terminal")
    keyboard, terminal = os.openpty()
    command = [sys.executable, "-m", "edgeweed", "bridge", str(path), "--prime", "--lane", "1"]
    with plugged_in(tmp_path, "edgeweed") as board:
        with subprocess.Popen(command, stdin=terminal, stdout=subprocess.PIPE, text=True) as process:
            assert "hold the space bar" in process.stdout.readline()
            assert board.switches == []
            wait_for(lambda: os.write(keyboard, b" ") and board.open_lanes)
            assert "were open for" in process.stdout.read()
        assert (process.returncode, [switch[1:] for switch in board.switches]) == (0, [(1, True), (1, False)])
    os.close(keyboard), os.close(terminal)
