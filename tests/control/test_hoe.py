"""A hoe, judged by the ground over which a blade is anything but wholly out."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeweed.rigs.sim_robots import ENCODER
from edgeweed.sim.robot import robot_config
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.trial import Trial
from tests.control.lanes import LaneRun

BUFFER_MM = 20
ROW = [(0, at_mm - 40, at_mm + 40) for at_mm in range(400, 3000, 240)]


def hoe(m_s, buffers=ROW, **keys):
    return LaneRun(
        m_s, buffers=buffers, **{"kind": "hoe", "spare": [], "lanes": 2, "open_ms": 40, "close_ms": 40} | keys
    )


def reach_mm(run, lane=0):
    """From where the blade is half way in, until it is wholly out."""
    return run.stretches_mm(lane, (run.tool.clear_ms + run.tool.open_ms) / 2, run.tool.close_ms)


def moves_mm(run, lane=0):
    return run.stretches_mm(lane, run.tool.clear_ms, run.tool.close_ms)


def depth_mm(run, buffers=ROW, stretches_mm=reach_mm):
    """How far a blade came into any buffer."""
    overlaps_mm = [
        min(end_mm, high_mm) - max(start_mm, low_mm)
        for lane, low_mm, high_mm in buffers
        for start_mm, end_mm in stretches_mm(run, lane)
    ]
    return max([0, *overlaps_mm])


@pytest.mark.parametrize("clear_ms", [0, 25])
def test_a_blade_starts_in_the_outer_half_of_a_buffer_and_is_out_before_the_next(clear_ms):
    run = hoe(1, clear_ms=clear_ms).drive()
    for (start_mm, end_mm), (before, after) in zip(moves_mm(run)[1:7], itertools.pairwise(ROW), strict=False):
        assert -BUFFER_MM / 2 < start_mm - before[2] < -5
        assert 0 < after[1] - end_mm < 5
    ((start_mm, end_mm),) = reach_mm(run, 1)
    assert (start_mm < 50, end_mm > 2000, run.cancels) == (True, True, 0)


def test_it_stays_out_of_a_gap_that_is_too_short_to_go_in_and_come_out():
    buffers = [(0, 0, 500), (0, 560, 700), (0, 800, 3000)]
    ((start_mm, end_mm),) = reach_mm(hoe(1, buffers).drive())
    assert 700 < start_mm < end_mm < 800
    assert len(reach_mm(hoe(0.5, buffers).drive())) == 2


@pytest.mark.parametrize("m_s2", [-5, 2])
@pytest.mark.parametrize("travel_ms", [40, 120])
def test_a_hard_change_of_speed_at_any_moment_brings_no_blade_to_a_plant(m_s2, travel_ms):
    buffers = [(0, at_mm - 40, at_mm + 40) for at_mm in range(200, 3000, 500)]
    for from_s in np.arange(0.3, 0.8, 0.025):

        def m_s(at_s, from_s=from_s):
            return np.where(at_s > 1.2, 1, np.clip(1 + m_s2 * np.maximum(0, at_s - from_s), 0, 2))

        run = hoe(m_s, buffers, open_ms=travel_ms, close_ms=travel_ms).drive(1100, until_s=1.2)
        assert run.pulses[0]
        assert depth_mm(run, buffers, moves_mm) < BUFFER_MM * 0.75


def test_the_whole_robot_touches_no_crop_in_hard_stops_that_its_picture_is_slow_to_show():
    tables = {"perception": {"mode": "model", "model": "starter"}, "odometry": ENCODER, "board": {"kind": "edgeweed"}}
    config = robot_config(**tables, tool={"kind": "hoe", "open_ms": 40, "close_ms": 40})
    scenario = make_scenario(fps=15, metres=5, speed_m_s=1, spacing_mm=200, stop_every_m=1.3, accel_m_s2=3)
    (score,) = Trial(config, scenario, None).drive().summary()["tools"]
    assert (score["crops"] > 50, score["crops_hit"], score["reachable_worked_percent"] > 60) == (True, 0, True)


def test_a_cancel_at_any_moment_finds_the_blade_able_to_get_out():
    for at_mm in range(430, 680, 20):
        run = hoe(1).drive(at_mm)
        run.cancel()
        assert depth_mm(run.drive(900)) == 0
        assert reach_mm(run)[-1][1] > 820


def test_a_plant_that_is_found_late_takes_back_the_pulse_that_was_sent():
    run, late = hoe(1, []).drive(500), [(0, 550, 650)]
    assert reach_mm(run)[0][1] > 580
    run.mark(run.ground.near_crop, late)
    assert (depth_mm(run.drive(900), late), run.cancels, len(reach_mm(run))) == (0, 1, 2)


def test_a_buffer_that_comes_to_graze_a_lane_does_not_stop_the_whole_board():
    run = hoe(1, []).drive(500)
    run.mark(run.ground.near_crop, [(0, 540, 556)])
    assert run.drive(900).cancels == 0


def test_unseen_ground_and_a_lane_inside_a_tight_turn_are_left():
    run = hoe(1, [], pace=np.array([1.0, 0.1]))
    run.mark(run.ground.unseen, [(0, 500, 800)])
    assert (depth_mm(run.drive(1200), [(0, 500, 800)], moves_mm), len(run.pulses[0]), run.pulses[1]) == (0, 2, [])


def test_on_a_relay_board_each_blade_has_time_to_wait_for_the_others():
    buffers = [(lane, 600, 700) for lane in range(8)]
    run = hoe(1, buffers, lanes=8, board="lcus").drive(800)
    assert max(reach_mm(run, lane)[0][1] for lane in range(8)) < 600 - 7 * run.link.slot_s * 1000


@settings(max_examples=40)
@given(
    st.lists(
        st.builds(
            lambda lane, at, n: (lane, 2 * at, 2 * (at + n)),
            st.integers(0, 2),
            st.integers(50, 500),
            st.integers(1, 80),
        ),
        max_size=12,
    ),
    st.floats(0.5, 3),
    st.integers(0, 150),
    st.integers(0, 150),
    st.floats(0, 1),
    st.sampled_from(["edgeweed", "modbus", "lcus"]),
)
def test_no_row_brings_a_blade_into_a_buffer_or_turns_it_back_half_way(buffers, m_s, in_ms, out_ms, clear, board):
    run = hoe(m_s, buffers, lanes=3, board=board, open_ms=in_ms, close_ms=out_ms, clear_ms=in_ms * clear).drive(1200)
    assert (depth_mm(run, buffers), run.cancels) == (0, 0)
    assert depth_mm(run, buffers, moves_mm) <= BUFFER_MM / 2
    for pulses in run.pulses:
        assert all(off_s - on_s >= in_ms / 1000 - 1e-6 for on_s, off_s in pulses)
        assert all(on_s - off_s >= out_ms / 1000 - 1e-6 for (_, off_s), (on_s, _) in itertools.pairwise(pulses))
