"""Several boards under one tool, over weed from end to end."""

import contextlib
import json
import subprocess
import sys
from subprocess import PIPE

import numpy as np
import pytest
import tomlkit

from edgeweed.config.robot import Config
from edgeweed.control.commands import Arm, Disarm
from edgeweed.control.reasons import Reason
from edgeweed.core.errors import InputError
from edgeweed.core.settings import validate
from edgeweed.core.vision.plants import Plants
from edgeweed.rigs.outside import wait_for
from edgeweed.sim.boards import LcusBoard
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.field import Field
from edgeweed.sim.rig import LiveBoard, Pty
from edgeweed.sim.robot import robot_config, robot_tables
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import Drive, World

BOARDS = {"port": "", "ports": ["/dev/a", "/dev/b"], "outputs": [3, 5]}
FIRST, ALL = {0, 1, 2}, set(range(8))


class AllWeed(TrueMasks):
    columns = slice(None)

    def prepare(self, frame):
        return ()

    def detect(self, frame, band):
        weed = np.zeros((48, 64), bool)
        weed[:, self.columns] = True
        return Plants(64, 48, weed, np.zeros_like(weed))


def driving(kind="edgeweed", columns=slice(None), unplugged=False):
    world = World(robot_config(board=BOARDS | {"kind": kind}), Field([]), Drive(lambda at_s: 1 + 0 * at_s, 30))
    see, world.board.parts[1].unplugged = AllWeed(world), unplugged
    see.columns = columns
    run = VirtualRun(world, see, fps=10)
    run.run_until(2.5)
    return run, world.board


def test_a_board_that_fails_closes_its_own_lanes_until_the_next_arming():
    run, boards = driving()
    assert boards.open_lanes == set(run.status.board.open_lanes) == ALL
    boards.parts[1].unplugged = True
    run.run_until(2.75)
    assert boards.open_lanes <= FIRST
    boards.parts[1].unplugged = False
    run.run_until(5.2)
    status = run.status
    assert (boards.open_lanes, status.state.value, status.working) == (FIRST, "armed", "some")
    assert list(status.closed_by) == [None] * 3 + [Reason.BOARD_FAILED] * 5
    assert status.troubles["board"].startswith("board 2 (outputs 3 to 7) is left out until you disarm and arm again")
    assert status.ground_m2["board failed"] == pytest.approx(5 * 0.08 * 2.5, rel=0.1)
    run.cycle.submit(Disarm())
    run.cycle.submit(Arm())
    run.run_until(5.7)
    assert boards.open_lanes == ALL


def test_arming_waits_for_a_board_and_then_goes_on_without_it():
    run, boards = driving(unplugged=True)
    assert run.status.state.value == "arming"
    run.run_until(5.5)
    assert (boards.open_lanes, run.status.working) == (FIRST, "some")


@pytest.mark.parametrize("cause", ["emergency stop", "both fail", "bridge killed", "pipeline frozen"])
def test_what_is_not_one_boards_own_stops_them_all(cause):
    run, boards = driving()
    if cause == "emergency stop":
        boards.parts[1].set_estop(True, run.now_s)
    for part in boards.parts:
        part.unplugged = cause == "both fail"
    run.bridge.killed, run.control_frozen = cause == "bridge killed", cause == "pipeline frozen"
    run.run_until(2.75)
    assert not boards.open_lanes
    run.control_frozen = False
    run.run_until(3.0)
    assert (boards.open_lanes, run.status.state.value) == (set(), "fault")


@pytest.mark.parametrize(("columns", "state"), [(slice(None), "fault"), (slice(2, 20), "armed")])
def test_a_relay_board_that_goes_with_a_valve_open_is_a_fault_of_all(columns, state):
    run, boards = driving("modbus", columns)
    boards.parts[1].unplugged = True
    run.run_until(3.5)
    assert run.status.state.value == state
    assert ("may be open" in str(run.status.fault), boards.parts[0].open_lanes) == (
        (True, set()) if state == "fault" else (False, FIRST)
    )


def test_each_board_has_a_wire_of_its_own():
    first_on_s = {lane: at_s for at_s, lane, on in reversed(driving("lcus")[1].switches) if on}
    assert min(abs(first_on_s[a] - first_on_s[b]) for a in FIRST for b in ALL - FIRST) < 0.001


def test_edgeweed_bridge_switches_an_output_of_the_second_board(tmp_path, slow_clock):
    with contextlib.ExitStack() as stack:
        ptys = [stack.enter_context(contextlib.closing(Pty())) for _ in range(2)]
        first, second = (stack.enter_context(LiveBoard(LcusBoard(9600), pty)).board for pty in ptys)
        board = {"kind": "lcus", "ports": [pty.path for pty in ptys], "outputs": [2, 2]}
        (path := tmp_path / "valves.toml").write_text(tomlkit.dumps({"tool": {"lanes": 4}, "board": board}))
        command = [sys.executable, "-m", "edgeweed", "bridge", path]
        process = stack.enter_context(subprocess.Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0))
        process.stdin.write(b'{"cmd": "arm"}\n')
        assert any(b'"armed"' in line for line in process.stdout)
        process.stdin.write(b'{"cmd": "pulse", "lane": 3, "in_ms": 0, "length_ms": 1000}\n')
        assert next(json.loads(line) for line in process.stdout if b"switched" in line)["lane"] == 3
        process.communicate()
        wait_for(lambda: len(second.switches) == 2)
    assert (first.switches, [switch[1:] for switch in second.switches]) == ([], [(1, True), (1, False)])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"board": BOARDS | {"outputs": [4, 5]}}, "add up to 9, and the tools need 8"),
        ({"board": BOARDS | {"outputs": [8]}}, "2 ports and 1 numbers"),
        ({"board": BOARDS | {"port": "/dev/c"}}, "does not go with port"),
        ({"board": BOARDS | {"ports": ["/dev/a", "/dev/../dev/a"]}}, "one device twice"),
        ({"board": BOARDS | {"ports": ["/dev/a", "b"]}}, "whole path"),
        ({"board": BOARDS, "odometry": {"port": "/dev/b"}}, "both use /dev/b"),
        ({"tool": {"lanes": 65, "lane_width_mm": 9}}, "one board has at most 64"),
        ({"tool": {"lanes": 257, "lane_width_mm": 9}}, "256"),
    ],
)
def test_a_doubtful_list_of_boards_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        validate(Config, robot_tables(**changes))
