"""The scheduler and each board's driver together, judged by the ground that gets wet."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweed.control.planning.scheduler import Scheduler
from edgeweed.control.planning.timetable import EdgeTimetable
from edgeweed.core.motion import Motion, Pose
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.rigs.link_run import LinkRun
from edgeweed.sim.field import Field
from edgeweed.sim.robot import robot_config
from edgeweed.sim.world import Drive, World

ROWS = 500
KINDS = ["edgeweed", "modbus", "lcus"]


def spray(weeds, crops=(), m_s=1.0, known_at_mm=0, kind="lcus", **tool):
    """Weeds and crop buffers are (lane, start_mm, end_mm)."""
    config = robot_config(tool=tool, board={"kind": kind})
    layers = np.zeros((4, ROWS, 8), bool)
    for layer, stretches in enumerate((weeds, crops)):
        for lane, start_mm, end_mm in stretches:
            layers[layer, start_mm // 5 : end_mm // 5, lane] = True
    strip = LaneLookahead(0, 5, *layers, pace=np.ones(8))
    end_s = ROWS * 5 / 1000 / m_s + 0.3
    world = World(config, Field([]), Drive(lambda at_s: np.full_like(at_s, m_s), end_s + 1))
    scheduler, run = (
        Scheduler(config.tool, config.board.link(8)),
        LinkRun(world.board, kind=kind, now_s=-1.2, min_on_s=config.tool.min_on_ms / 1000),
    )
    run.arm().run(-run.now_s)
    while run.now_s < end_s:
        if (at_mm := run.now_s * m_s * 1000) >= known_at_mm:
            for pulse in scheduler.plan(Motion(run.now_s, Pose(at_mm), at_mm, m_s * 1000), strip):
                run.driver.add(pulse)
        run.run(0.01)
    assert not world.board.open_lanes
    return world, [(s.lane, round(s.start_mm, 1), round(s.end_mm, 1)) for s in world.stretches(end_s)]


@pytest.mark.parametrize("m_s", [0.3, 1, 1.5])
@pytest.mark.parametrize(("open_ms", "close_ms"), [(20, 10), (0, 0), (60, 150), (120, 15)])
@pytest.mark.parametrize("kind", KINDS)
def test_lags_and_wire_time_do_not_move_a_shot(m_s, open_ms, close_ms, kind):
    (shot,) = spray([(2, 800, 1000)], m_s=m_s, kind=kind, open_ms=open_ms, close_ms=close_ms)[1]
    assert shot == pytest.approx((2, 790, 1010), abs=0.11)


@pytest.mark.parametrize("kind", ["edgeweed", "modbus"])
def test_a_link_that_can_switch_all_lanes_at_once_moves_none_of_their_edges(kind):
    wet = spray([(lane, 800, 900) for lane in range(8)], m_s=2.2, kind=kind)[1]
    assert wet == [pytest.approx((lane, 790, 910), abs=0.11) for lane in range(8)]


def test_a_busy_lane_gives_the_next_weed_its_own_pulse():
    assert spray([(0, 800, 830), (0, 880, 910)])[1] == [(0, 790, 840), (0, 870, 920)]


def test_a_pulse_beside_crop_never_overtakes_an_earlier_weed_in_its_lane():
    wet = spray([(0, 800, 810), (0, 850, 900)], [(0, 900, 950)], m_s=2.5, min_on_ms=10, min_off_ms=0)[1]
    assert wet[0][1] <= 800


def test_a_pause_that_the_valve_cannot_make_is_bridged_but_never_across_crop():
    weeds = [(0, 800, 830), (0, 870, 950)]
    assert spray(weeds, min_off_ms=40)[1] == [(0, 790, 960)]
    assert spray(weeds, [(0, 845, 855)], min_off_ms=40)[1] == [(0, 790, 840), (0, 890, 960)]


def test_the_shortest_pulse_is_centred_then_moved_off_crop_then_given_up():
    weed, valve = [(0, 800, 810)], {"min_on_ms": 100, "close_ms": 20}
    assert spray(weed, **valve)[1] == [(0, 755, 855)]
    assert spray(weed, [(0, 820, 900)], **valve)[1] == [(0, 719, 819)]
    assert spray(weed, [(0, 700, 780), (0, 820, 900)], **valve)[1] == []


def test_late_is_trimmed_or_dropped_and_never_shifted():
    ((_, start_mm, end_mm),) = spray([(0, 800, 900), (1, 770, 800)], known_at_mm=800)[1]
    assert 820 < start_mm < 840
    assert end_mm == 910


def test_a_row_of_weeds_across_all_lanes_is_hit_despite_the_slow_wire():
    wet = spray([(lane, 800, 830) for lane in range(8)], m_s=2.2)[1]
    assert [lane for lane, start_mm, end_mm in wet if start_mm < 815 < end_mm] == list(range(8))


def test_all_lanes_close_before_a_row_of_crop():
    wet = spray([(lane, 500, 1500) for lane in range(8)], [(lane, 1200, 1600) for lane in range(8)], m_s=2.2)[1]
    assert [lane for lane, _, end_mm in wet if 1120 < end_mm <= 1200] == list(range(8))
    assert len(wet) == 8


@pytest.mark.parametrize("kind", ["lcus", "modbus"])
def test_tools_that_share_a_link_never_want_the_wire_at_once(kind):
    config = robot_config(tool={"lanes": 4}, board={"kind": kind})
    link, layers = config.board.link(8), np.zeros((4, ROWS, 4), bool)
    layers[0, 160:180] = True
    strip, timetable = LaneLookahead(0, 5, *layers, pace=np.ones(4)), EdgeTimetable.of(link)
    schedulers = [Scheduler(config.tool.model_copy(update={"open_ms": ms}), link, timetable) for ms in (20, 22)]
    pulses = [[], []]
    for at_mm, (tool, scheduler) in itertools.product(range(0, 1200, 10), enumerate(schedulers)):
        pulses[tool] += scheduler.plan(Motion(at_mm / 1000, Pose(at_mm), at_mm, 1000), strip)
    edges_s = []
    for of_tool, lane in itertools.product(pulses, range(4)):
        pieces = [pulse for pulse in of_tool if pulse.lane == lane]
        edges_s += [pieces[0].start_host_s, pieces[-1].end_host_s]
        assert edges_s[-2] + 0.02 < 0.85 < edges_s[-1] + 0.01
    assert np.diff(sorted(set(edges_s) if link.shares_commands else edges_s)).min() >= link.slot_s - 1e-6


STRETCHES = st.lists(
    st.builds(
        lambda lane, at, n: (lane, 5 * at, 5 * (at + n)), st.integers(0, 7), st.integers(100, 300), st.integers(1, 60)
    ),
    max_size=25,
)


@given(
    STRETCHES,
    STRETCHES,
    st.floats(0.8, 4),
    st.integers(0, 60),
    st.integers(0, 60),
    st.integers(5, 60),
    st.integers(0, 40),
    st.sampled_from(KINDS),
)
def test_no_field_makes_it_touch_a_buffer_or_hurry_the_valve(weeds, crops, m_s, open_ms, close_ms, on_ms, off_ms, kind):
    world, wet = spray(
        weeds, crops, m_s, kind=kind, open_ms=open_ms, close_ms=close_ms, min_on_ms=on_ms, min_off_ms=off_ms
    )
    for (lane, start_mm, end_mm), (crop_lane, low_mm, high_mm) in itertools.product(wet, crops):
        assert lane != crop_lane or end_mm <= low_mm or start_mm >= high_mm
    for lane in range(8):
        switches = [switch for switch in world.board.switches if switch[1] == lane]
        for (at_s, _, on), (next_s, _, _) in itertools.pairwise(switches):
            assert (next_s - at_s) * 1000 >= (on_ms if on else off_ms) - 0.01
