"""The fault matrix, with its deadlines in virtual time. benchmarks/faults.py runs the same cases in real time."""

import dataclasses

import pytest

from edgeweed.rigs.breakable import virtual_robot
from edgeweed.rigs.faults import CASES, title

BY_TITLE = {title(case): case for case in CASES}


@pytest.mark.parametrize("name", BY_TITLE)
def test_the_fault_matrix(name):
    outcome = BY_TITLE[name].run(virtual_robot)
    assert outcome.misses == [], outcome


def test_the_matrix_finds_out_a_relay_board_when_both_processes_die():
    case = dataclasses.replace(BY_TITLE["edgeweed: both killed"], board="lcus")
    assert "not so: latched" in case.run(virtual_robot).misses


@pytest.mark.parametrize("name", ["edgeweed: board's clock wraps", "edgeweed: encoder wraps"])
def test_a_wrap_in_mid_pulse_changes_no_edge(name):
    case, worlds = BY_TITLE[name], []
    for prepare in (case.prepare, lambda world: None):
        with virtual_robot(prepare, False, board={"kind": "edgeweed"}, **case.tables) as robot:
            robot.wait(4.2)
            worlds.append(robot.world)
    wrapped, plain = (world.board for world in worlds)
    assert [switch[1:] for switch in wrapped.switches] == [switch[1:] for switch in plain.switches] != []
    assert [switch[0] for switch in wrapped.switches] == pytest.approx([s[0] for s in plain.switches], abs=3e-6)
