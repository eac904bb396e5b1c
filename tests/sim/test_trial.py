"""Short drives with true masks. benchmarks/field.py has the long ones."""

import cv2
import numpy as np
import pytest

from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError
from edgeweed.core.settings import validate
from edgeweed.datasets.open import open_dataset
from edgeweed.rigs.sim_robots import CREEPING, FAST_VALVES, TWO_WHEELS, config_of
from edgeweed.sim.report import describe, describe_sweep
from edgeweed.sim.robot import robot_tables
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.species import CROP, WEED
from edgeweed.sim.sweep import plot_sweep
from edgeweed.sim.trial import Trial
from tests.ground.test_view import calibration

NMEA = {"source": "nmea", "port": "receiver"}
WIDE = {"camera": {"view_width_mm": 1000, "width_px": 640, "height_px": 320}}


def driven(*changes, dataset=None, **options):
    scenario = make_scenario(**{"metres": 3, "speed_m_s": 2, "fps": 15} | options)
    return Trial(config_of(*changes), scenario, None, dataset).drive()


def assert_clean(summary, least_weeds=20):
    assert summary["weeds_hit"] >= max(least_weeds, summary["weeds"] - 1), summary
    assert (summary["crops_hit"], summary["weeds_hit_twice"], summary["fault"]) == (0, 0, None)


def test_a_seed_repeats_its_drive_and_it_can_be_told():
    options = {"metres": 2, "speed_noise_m_s": 0.02, "drop_percent": 20}
    first, again, other = (driven({"odometry": NMEA}, seed=seed, **options).summary() for seed in (1, 1, 2))
    assert first == again
    assert first["placement_mm"] != other["placement_mm"]
    assert f"{first['weeds_hit']} of {first['weeds']}" in describe(first)
    assert len(describe_sweep([first, other]).splitlines()) == 3
    assert plot_sweep([first, other]).startswith(b"\x89PNG")


@pytest.mark.parametrize("odometry", [TWO_WHEELS, NMEA | {"axle_ahead_mm": -300}])
def test_with_a_heading_a_bend_costs_nothing_even_on_bare_ground(odometry):
    trial = Trial(
        config_of(WIDE, {"odometry": odometry}), make_scenario(metres=5, speed_m_s=2, fps=15, turn_radius_m=3), None
    )
    trial.world.thumbnail = lambda at_s, camera: np.full((120, 160, 3), 99, np.uint8)
    summary = trial.drive().summary()
    assert (summary["crops_hit"], summary["hit_percent"] > 94) == (0, True)


def test_a_lane_that_moves_backward_stays_closed():
    camera = {"view_width_mm": 4000, "ahead_mm": 1100, "width_px": 400, "height_px": 200}
    trial = driven(
        {"camera": camera, "tool": {"lanes": 32}, "odometry": TWO_WHEELS},
        turn_radius_m=0.8,
        speed_m_s=0.8,
        metres=1,
        weeds_m2=40,
    )
    course, tool = trial.world.drive.course, trial.world.config.tool
    curvatures = [course.curvature(np.linspace(wet.start_mm, wet.end_mm)) for wet in trial.stretches]
    paces = [
        (1 - bends * tool.lane_left_mm(wet.lane)).min() for wet, bends in zip(trial.stretches, curvatures, strict=True)
    ]
    assert 0 < min(paces) < 0.5
    assert max(paces) > 2


@pytest.mark.parametrize("odometry", [{"source": "can", "port": ""}, NMEA])
def test_ground_is_not_treated_twice_after_backing_beyond_the_map(odometry):
    trial = driven(
        {"odometry": odometry}, CREEPING, metres=4.5, speed_m_s=1.5, stop_every_m=3.5, reverse_m=3.2, accel_m_s2=1.5
    )
    assert trial.run.status.closed_s["reversing"] > 2
    assert trial.run.status.ground_m2["treated before reversing"] > 0.05
    assert (trial.score.hit_twice, trial.score.crops_hit) == ([], [])
    assert len(trial.score.hit) > 10 * len(trial.score.missed)


def test_seams_have_no_gap_and_a_lost_camera_closes_only_its_lanes():
    tables = robot_tables(tool=FAST_VALVES | {"lanes": 64, "lane_width_mm": 40}, board={"kind": "edgeweed"})
    tables["camera"] = [
        {"source": "simulated", "view_width_mm": 700, "ahead_mm": 800 + 60 * index, "left_mm": 960 - 640 * index}
        for index in range(4)
    ]
    scenario = make_scenario(metres=3, speed_m_s=2, fps=10, lose_camera=2)
    trial = Trial(validate(Config, tables), scenario, None).drive()
    lost = [miss for miss in trial.misses() if miss["reason"] == "ground unseen"]
    assert {miss["lane"] for miss in lost} <= set(range(16, 32))
    assert min(miss["at_m"] for miss in lost) > 2.2
    assert len(trial.score.missed) - len(lost) <= 2
    assert {wet.lane for wet in trial.stretches} >= {0, 15, 16, 31, 32, 47, 48, 63}
    assert (trial.score.hit_twice, trial.score.crops_hit) == ([], [])


@pytest.mark.parametrize(
    ("flaw", "late_mm", "reason"),
    [
        ({"valve_lag_ms": 20}, 40, "the shot landed off target"),
        ({"slip_percent": 10}, -83, "not detected, or outvoted"),
        ({"odometry_delay_ms": 20}, 0, None),
    ],
)
def test_what_the_config_does_not_know_moves_the_edges(flaw, late_mm, reason):
    trial = driven(metres=2, **flaw)
    assert np.median(trial.edge_errors_mm()) == pytest.approx(late_mm, abs=7)
    assert next(iter(trial.summary()["miss_reasons"]), None) == reason


@pytest.mark.parametrize(("stated", "hits_crop"), [({}, True), ({"nozzle_width_mm": 200}, False)])
def test_the_buffer_is_kept_around_the_nozzle_that_the_config_states(stated, hits_crop):
    score = driven(WIDE, {"tool": stated}, nozzle_width_mm=200, weeds_m2=60).score
    assert score.hit
    assert bool(score.crops_hit) == hits_crop


def test_a_tilted_wide_lens_misplaces_shots_until_it_is_calibrated():
    assert driven(tilt_deg=25, distortion=-0.2).score.missed
    tables = robot_tables(tool={"lanes": 4}, board={"kind": "edgeweed"})
    tables["camera"] = [{"source": "simulated", "calibration": calibration(), "ahead_mm": 700}]
    assert_clean(Trial(validate(Config, tables), make_scenario(metres=3, fps=15), None).drive().summary(), 10)


def test_tiles_show_their_labels_where_the_score_has_its_plants(tmp_path):
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    for index in range(3):
        mask = np.zeros((240, 320, 3), np.uint8)
        cv2.circle(mask, (60 + 20 * index, 70), 30, (0, 255, 0), cv2.FILLED)
        cv2.circle(mask, (240, 150 + 20 * index), 12, (0, 0, 255), cv2.FILLED)
        cv2.imwrite(str(tmp_path / "masks" / f"{index}.png"), mask)
        cv2.imwrite(str(tmp_path / "images" / f"{index}.png"), mask // 2 + 60)
    changes = WIDE, {"odometry": NMEA}
    trial = driven(*changes, dataset=open_dataset(tmp_path), data=tmp_path, mm_per_px=1, turn_radius_m=3)
    assert_clean(trial.summary(), 15)
    assert trial.score.hit[0].area_mm2 == pytest.approx(np.pi * 12**2, rel=0.1)
    labels, photo = trial.world.labels(3), trial.world.photograph(3)
    assert np.median(photo[labels == WEED], axis=0).tolist() == [60, 60, 187]
    assert np.median(photo[labels == CROP], axis=0).tolist() == [60, 187, 60]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reverse_m": 1}, "add --stop-every-m"),
        ({"lose_camera": 2}, "the config has 1"),
        ({"metres": 2000, "speed_m_s": 0.1}, "over 3600 s"),
        ({"mm_per_px": 1}, "add --data"),
    ],
)
def test_a_drive_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        driven(**options)
