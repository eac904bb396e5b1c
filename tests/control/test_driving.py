"""Whole drives in virtual time, from drawn pixels and NMEA text to wet ground. The twin of benchmarks/live.py."""

import numpy as np
import pytest

import edgeweed
from edgeweed.core.vision.plants import Plants
from edgeweed.rigs.course import (
    SCALE_FOUND_MM,
    STRIP_END_MM,
    STRIP_LANE,
    STRIP_START_MM,
    SWING,
    round_plant,
    scattered_weeds,
    weed_strip,
)
from edgeweed.sim.field import Field, row_crop
from edgeweed.sim.robot import robot_config
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import Drive, World, swinging

TOOL = robot_config().tool
INDIRECT = {"perception": {"mode": "indirect", "model": "unused.onnx"}}


def steady(m_s):
    return lambda at_s: np.full_like(at_s, m_s)


def through(*points):
    return lambda at_s: np.interp(at_s, *zip(*points, strict=True))


def by_colour(image):
    """Stands in for a perfect model of the drawn field."""
    blue, green, red = image[::2, ::2].transpose(2, 0, 1)
    return Plants(640, 480, (green > red) & (red > blue), (green > red) & (red <= blue))


def start(plants, profile, see=by_colour, fps=30, latency_s=0.03, **tables):
    return VirtualRun(World(robot_config(**tables), Field(plants), Drive(profile, 40)), see, fps, latency_s)


def scored(run, seconds, from_mm=0):
    run.run_until(seconds)
    return run.world.score(seconds, from_mm).summary()


def test_aim_from_rest_at_a_swinging_speed():
    score = scored(start(scattered_weeds(26_000, TOOL, seed=2), SWING, edgeweed.load(mode="green")), 20)
    assert score["weeds"] > 200
    assert score["weeds_hit"] >= 0.98 * score["weeds"]
    assert score["centring_p95_mm"] <= 20
    assert score["area_vs_ideal"] <= 1.5


@pytest.mark.parametrize("kind", ["edgeweed", "lcus"])
def test_the_demo_field(kind):
    see = edgeweed.load("starter")
    tables = {"perception": {"mode": "model", "model": "starter"}, "board": {"kind": kind}}
    run = start(row_crop(600, 20_000, 640, seed=0), swinging(0.9, 1.5, 7, 1.1), see, **tables)
    score = scored(run, 15, SCALE_FOUND_MM)
    assert score["weeds_hit"] >= 0.98 * score["weeds"] > 130
    assert score["crops_hit"] == 0
    ledger = run.status.ground_m2
    assert sum(ledger.values()) == pytest.approx(run.world.drive.x_mm(15) * 640e-6, rel=0.01)
    assert ledger["treated"] == pytest.approx(run.world.score(15).treated_mm2 / 1e6, rel=0.03)
    assert ledger["weed in crop buffer"] > 0


def test_a_strip_is_one_pulse():
    run = start(weed_strip(TOOL), SWING)
    run.run_until(8)
    (pulse,) = run.world.stretches(8)
    assert (pulse.start_mm, pulse.end_mm) == pytest.approx((STRIP_START_MM - 10, STRIP_END_MM + 10), abs=15)


@pytest.mark.parametrize(("fault", "limit_s"), [("control_frozen", 0.25), ("receiver_silent", 0.5)])
def test_a_fault_in_mid_strip_closes_the_valve(fault, limit_s):
    run = start(weed_strip(TOOL), SWING)
    run.run_until(3.531)
    assert run.world.board.open_lanes == {STRIP_LANE}
    setattr(run, fault, True)
    run.run_until(4.5)
    assert not run.world.board.open_lanes
    assert run.world.board.switches[-1][0] <= 3.531 + limit_s


@pytest.mark.parametrize("fault", ["camera_lost", "receiver_silent", "control_frozen"])
def test_a_lost_input_hits_no_crop_and_only_a_freeze_latches(fault):
    run = start(row_crop(600, 10_000, 640, seed=1), SWING)
    run.run_until(3)
    setattr(run, fault, True)
    run.run_until(4)
    setattr(run, fault, False)
    assert scored(run, 7)["crops_hit"] == 0
    resumed = run.world.board.switches[-1][0] > 5
    assert resumed == (run.status.fault is None) == (fault != "control_frozen")
    if fault == "receiver_silent":
        assert run.status.closed_s["speed unknown"] == pytest.approx(0.8, abs=0.1)
    else:
        assert run.status.ground_m2["unseen"] > 0.5


def test_latency_does_not_move_a_shot():
    runs = [start([round_plant(2000, 40)], steady(1.5), latency_s=latency_s) for latency_s in (0.01, 0.3)]
    assert [scored(run, 2)["centring_p95_mm"] for run in runs] == pytest.approx([0, 0], abs=4)


@pytest.mark.parametrize(("fps", "latency_s"), [(30, 0.15), (4, 0.02)])
def test_the_stated_top_speed_is_near_the_true_one(fps, latency_s):
    weeds = [round_plant(x_mm, 280 - 80 * (x_mm // 130 % 8)) for x_mm in range(3000, 12_000, 130)]
    probe = start(weeds, steady(1), fps=fps, latency_s=latency_s)
    probe.run_until(1)
    top_m_s = probe.weeder.top_speed(latency_s, 1 / fps).m_s
    at_top, over = (
        scored(start(weeds, steady(m_s), fps=fps, latency_s=latency_s), 12 / m_s) for m_s in (top_m_s, 1.6 * top_m_s)
    )
    assert at_top["weeds_hit"] == at_top["weeds"] > 60
    assert over["weeds_hit"] < 0.9 * over["weeds"]


def test_closed_below_the_minimum_speed():
    run = start([round_plant(600, 40)], steady(0.19))
    assert scored(run, 4)["weeds"] == 1
    assert run.world.board.switches == []
    assert run.status.ground_m2["weed while too slow"] > 0


def test_a_stop_closes_the_valve_and_ground_is_treated_once():
    run = start(weed_strip(TOOL), through((2, 1), (3, 0), (5, 0), (6, 1)))
    run.run_until(4)
    assert not run.world.board.open_lanes
    run.run_until(7)
    before, after = run.world.stretches(7)
    assert 0 < after.start_mm - before.end_mm < 60


def test_reversing_stays_closed():
    run = start(weed_strip(TOOL), through((2, 1), (3, 0), (3.5, 0), (4.5, -1)))
    run.run_until(6)
    assert run.status.held == "reversing"
    assert run.world.board.switches[-1][0] < 3


def test_indirect_treats_nothing_before_crop_and_faults_3_m_after_the_last():
    weeds = [round_plant(x_mm, 200) for x_mm in range(800, 9000, 300)]
    crop = [round_plant(2500, y_mm, 60, is_crop=True) for y_mm in (-200, -100)]
    run = start([*weeds, *crop], steady(1), **INDIRECT)
    run.run_until(4.9)
    assert run.status.fault is None
    assert run.world.stretches(4.9)[0].start_mm > 2000
    run.run_until(8)
    assert "no crop seen for 3 m" in str(run.status.fault)
    assert run.world.board.switches[-1][0] < 5.2


def test_a_detector_that_is_blind_from_the_start_never_fires():
    run = start([round_plant(x_mm, 200) for x_mm in range(800, 9000, 300)], steady(1), **INDIRECT)
    run.run_until(4)
    assert run.status.fault
    assert run.world.board.switches == []


def test_a_camera_with_no_noise_arms_at_rest_though_its_first_frame_went_to_preparing_bands():
    run = start([], lambda at_s: np.zeros_like(at_s), edgeweed.load("starter"))
    run.run_until(2)
    assert run.status.state == "armed"
