"""The duty cycle, judged by the liquid that lands on each lane's ground."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeweed.control.planning.duty import dose_trouble, rate_speed_m_s
from edgeweed.control.planning.weed_middles import WeedMiddles
from edgeweed.core.motion import Motion, Pose
from edgeweed.ground.map import WEED, GroundMap
from edgeweed.sim.robot import robot_config
from tests.control.lanes import LaneRun
from tests.control.strip import spraying

RATE = {"flow_l_min": 0.3, "rate_l_ha": 200}  # on a lane of 80 mm, an open nozzle gives that at 3.125 m/s
CARPET = [(lane, 200, 3400) for lane in range(8)]


def spray(m_s, weeds=CARPET, **keys):
    return LaneRun(m_s, weeds=weeds, **RATE | keys).drive()


def wet_mm(run, lane):
    return run.stretches_mm(lane, run.tool.open_ms, run.tool.close_ms)


def dose_l_ha(run, lane, m_s, low_mm=300, high_mm=1900):
    wet_m = sum(max(0, min(end_mm, high_mm) - max(start_mm, low_mm)) for start_mm, end_mm in wet_mm(run, lane)) / 1000
    area_ha = (high_mm - low_mm) * run.ground.pace[lane] * run.tool.lane_width_mm / 1e10
    return run.tool.flow_l_min / 60 * wet_m / m_s / area_ha


@pytest.mark.parametrize(
    ("board", "m_s"), [*itertools.product(["edgeweed", "modbus", "lcus"], [1, 2, 3]), ("edgeweed", 0.3), ("text", 2.8)]
)
def test_the_rate_is_held_in_every_lane_and_the_status_says_so(board, m_s):
    run = spray(m_s, board=board)
    assert [dose_l_ha(run, lane, m_s) for lane in range(8)] == [pytest.approx(200, rel=0.1)] * 8
    dose = run.scheduler.dose(run.motion, run.ground)
    assert (dose.l_ha, dose.rate_held, rate_speed_m_s(run.tool)) == (
        pytest.approx(200, rel=0.05),
        True,
        pytest.approx(3.125),
    )


def test_each_lane_of_a_bend_has_its_own_duty():
    run = spray(1.5, pace=np.linspace(0.5, 1.5, 8))
    assert [dose_l_ha(run, lane, 1.5) for lane in range(8)] == [pytest.approx(200, rel=0.05)] * 8


def test_neighbours_take_turns():
    run = spray(1.2)
    pairs = itertools.product(wet_mm(run, 0), wet_mm(run, 1))
    assert sum(max(0, min(one[1], other[1]) - max(one[0], other[0])) for one, other in pairs) < 20


@pytest.mark.parametrize(("m_s", "keys"), [(4.5, {}), (0.5, {"min_on_ms": 120}), (2, {"min_off_ms": 200})])
def test_where_the_rate_cannot_be_held_the_true_dose_is_given(m_s, keys):
    run = spray(m_s, **keys)
    dose = run.scheduler.dose(run.motion, run.ground)
    assert (dose.rate_held, dose.l_ha) == (False, pytest.approx(dose_l_ha(run, 0, m_s), rel=0.1))


@pytest.mark.parametrize(
    ("m_s", "keys", "l_ha"), [(1, {}, 625), (2, {}, 312), (3, {}, 208), (1, {"nozzle_length_mm": 100}, 200)]
)
def test_the_status_has_the_dose_that_lone_seedlings_get(m_s, keys, l_ha):
    run = spray(m_s, [(lane, at_mm, at_mm + 12) for lane in range(8) for at_mm in range(300, 3000, 400)], **keys)
    dose = run.scheduler.dose(run.motion, run.ground)
    assert (dose.l_ha, dose.rate_held) == (pytest.approx(l_ha, rel=0.05), l_ha < 230)
    assert dose.rate_held or "the dose on small weeds" in dose_trouble(run.tool, dose)


def test_a_lone_seedling_gets_no_more_than_the_rate_from_a_pattern_that_is_as_long_as_a_cycle():
    run = spray(1, [(0, 500, 512)], nozzle_length_mm=40, lanes=2)
    (pulse_mm,) = wet_mm(run, 0)
    assert pulse_mm[0] <= 506 <= pulse_mm[1]
    assert 625 * np.ptp(pulse_mm) / 40 < 230


def test_a_flow_without_a_rate_only_tells_the_dose():
    run = spray(1, rate_l_ha=None)
    dose = run.scheduler.dose(run.motion, run.ground)
    assert (len(run.pulses[0]), dose.l_ha, dose.rate_held) == (1, pytest.approx(625), None)


def test_the_gaps_count_as_treated_ground():
    run = spray(1, [(0, 500, 1100)])
    assert run.scheduler.treated_between(0, 2000) == [(0, pytest.approx(490, abs=2), pytest.approx(1110, abs=2))]


@pytest.mark.parametrize("curvature_per_mm", [0, 1 / 1500])
def test_a_seedling_beside_a_long_weed_is_found_in_its_lane(curvature_per_mm):
    tool, ground = robot_config(tool=RATE).tool, GroundMap(5, 1000, 0.4)
    motion = Motion(0, Pose(100, 200, 0.7), 5000, 1000, curvature_per_mm=curvature_per_mm, axle_ahead_mm=300)
    lane_mm = tool.lane_left_mm(2)
    for at_mm, left_mm in [
        *itertools.product(range(5246, 5255, 2), lane_mm + np.arange(20, 30, 2)),
        *((at_mm, lane_mm - 25) for at_mm in range(5100, 5400, 2)),
    ]:
        x_mm, y_mm, _ = motion.pose_at(at_mm).ground_from_robot() @ (0, left_mm, 1)
        ground.flags[int(x_mm // 5), int(y_mm // 5)] = WEED
    assert WeedMiddles(tool).find(ground, motion, 400) == {2: [pytest.approx(5250, abs=5)]}


def test_the_operator_is_told_the_dose_and_the_speed_to_drive_at():
    run = spraying(tool=RATE | {"rate_l_ha": 1000})
    run.run_until(3)
    status = json.loads(json.dumps(run.status.as_json()))
    shown = [status["tools"][0][key] for key in ("dose_l_ha", "rate_held", "rate_speed_m_s")]
    assert shown == [pytest.approx(625, rel=0.02), False, pytest.approx(0.625, abs=0.01)]
    assert "under the rate of 1000 L/ha; drive at 0.6" in status["troubles"]["dose"]


STRETCHES = st.lists(
    st.builds(
        lambda lane, at, n: (lane, 2 * at, 2 * (at + n)), st.integers(0, 1), st.integers(200, 600), st.integers(1, 100)
    ),
    max_size=10,
)
VALVES = st.fixed_dictionaries(
    {
        "open_ms": st.integers(0, 30),
        "close_ms": st.integers(0, 30),
        "min_on_ms": st.integers(3, 40),
        "min_off_ms": st.integers(0, 30),
    }
)


@settings(max_examples=40)
@given(STRETCHES, st.floats(0.6, 3.2), VALVES)
def test_no_weed_has_its_middle_in_a_gap_even_beside_a_longer_one(weeds, m_s, valve):
    middles = {lane: sorted((low + high) / 2 for at, low, high in weeds if at == lane) for lane in range(2)}
    run = spray(m_s, weeds, lanes=2, middles=middles, length_mm=1500, **valve)
    for lane, middles_mm in middles.items():
        for at_mm in middles_mm:
            assert any(start_mm <= at_mm - 2 and at_mm + 2 <= end_mm for start_mm, end_mm in wet_mm(run, lane))


@settings(max_examples=40)
@given(STRETCHES, STRETCHES, st.floats(0.6, 3.2), VALVES, st.sampled_from(["edgeweed", "modbus", "lcus"]))
def test_no_pulse_leaves_its_room_or_hurries_the_valve(weeds, buffers, m_s, valve, board):
    run = spray(m_s, weeds, buffers=buffers, lanes=2, board=board, length_mm=1500, **valve)
    for lane, low_mm, high_mm in buffers:
        assert all(end_mm <= low_mm or start_mm >= high_mm for start_mm, end_mm in wet_mm(run, lane))
    for pulses in run.pulses:
        lengths_ms = np.diff(np.ravel(pulses)) * 1000 + 0.01
        assert (lengths_ms[::2] >= valve["min_on_ms"]).all()
        assert (lengths_ms[1::2] >= valve["min_off_ms"]).all()
