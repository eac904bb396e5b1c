"""Short drives with a rig that differs from its config. benchmarks/self_check.py has the long ones."""

import math
from dataclasses import replace

import numpy as np
import pytest

from edgeweed.core.errors import InputError
from edgeweed.rigs.flawed_rigs import ENCODER, ROWS, STATED_STREAM, STREAM, FlawedRig
from edgeweed.sim.report import describe

QUICK = {"speed_m_s": 1.5, "accel_m_s2": 1.5, "fps": 15}


def trial_of(rig, metres=2.5, **options):
    rig = ROWS[rig] if isinstance(rig, str) else rig
    return replace(rig, options=rig.options | QUICK | options).trial(metres)


def driven(rig, metres=2.5, **options):
    return trial_of(rig, metres, **options).drive().summary()


def assert_on_target(summary, within_mm=20):
    assert summary["crops_hit"] == 0
    assert summary["hit_percent"] >= 75
    assert summary["placement_mm"]["p99"] <= within_mm


def test_a_late_camera_is_found_at_the_first_start():
    summary = driven("camera 100 ms late")
    assert_on_target(summary)
    assert summary["self_check"]["cameras"][0]["late_ms"] == pytest.approx(100, abs=10)


def test_camera_ms_is_a_delay_that_the_robot_is_not_told_of():
    trial = trial_of("camera 100 ms late")
    trial.run.cycle.self_check, trial.run.weeder.odometer = None, trial.run.speed.odometer
    assert trial.drive().score.crops_hit


def test_a_delay_that_an_unstated_stream_shares_with_the_speed_is_guarded_and_named():
    summary = driven("unstated stream and speed both 100 ms late")
    assert (summary["crops_hit"], summary["self_check"]["corrections"]) == (0, [])
    assert summary["hit_percent"] >= 40
    assert "edgeweed calibrate delay" in describe(summary)


def test_an_encoder_shows_the_whole_of_a_streams_delay():
    check = driven(FlawedRig({"camera_ms": 80}, STREAM, ENCODER), 1)["self_check"]
    (found,) = check["corrections"]
    assert (found["key"], found["measured"]) == ("latency_ms", pytest.approx(80, abs=10))
    assert check["buffer_growth_mm"]["before"] < 30


def test_a_smoothed_speed_is_taken_for_a_late_one():
    summary = driven(FlawedRig({"smoothing_s": 0.5, "swing_percent": 40}), 4, accel_m_s2=1)
    assert_on_target(summary)
    assert summary["self_check"]["speed_late_ms"] == pytest.approx(250, abs=40)


def test_frames_that_are_held_up_do_not_move_a_shot():
    assert_on_target(driven("stream held up 110 ms", 5, fps=30, jitter_ms=0))


def test_frames_that_a_stream_loses_at_the_start_do_not_spoil_its_delay():
    trial = trial_of(FlawedRig({"camera_ms": 120}, STATED_STREAM), 3, fps=30)
    trial.run.run_until(1.15)
    flaws, trial.world.flaws = trial.world.flaws, replace(trial.world.flaws, dropped_frames=1)
    trial.run.run_until(1.22)
    trial.world.flaws = flaws
    summary = trial.drive().summary()
    assert summary["self_check"]["cameras"][0]["late_ms"] == pytest.approx(100, abs=10)
    assert not summary["crops_hit"]


def test_the_scale_follows_a_wrong_view_a_swinging_boom_and_a_new_mode():
    trial = trial_of(FlawedRig({"view_error_percent": 35, "boom_swing_mm": 100, "cropped_mode_percent": 15}), 6)
    summary = trial.drive().summary()
    assert_on_target(summary)
    true_mm = 700 * 1.35 * 0.85 * (1 + 50 / 700 * math.sin(math.tau * (trial.until_s - 0.04) / 2.3))
    assert summary["self_check"]["cameras"][0]["view_width_mm"] == pytest.approx(true_mm, rel=0.02)


def test_a_bend_shows_the_axle_with_no_heading():
    summary = driven("bends, no heading, wide view", axle_error_mm=1500)
    assert_on_target(summary)
    assert summary["self_check"]["axle_ahead_mm"] == pytest.approx(1500, abs=150)


def test_side_slip_is_measured():
    trial = trial_of("side slip of 3 degrees").drive()
    assert_on_target(summary := trial.summary())
    assert 0.5 < summary["self_check"]["side_slip_deg"] < 3.5


def test_no_valve_opens_in_reverse_though_the_course_hides_it():
    trial = trial_of("reversing, course heading", 3, stop_every_m=1.5).drive()
    drive = trial.world.drive
    assert min(drive.speed_m_s(at_s) for at_s, _, on in trial.world.board.switches if on) > 0
    assert trial.run.status.closed_s["reversing"] > 1
    assert_on_target(trial.summary())


@pytest.mark.parametrize(
    ("row", "reason", "lanes"),
    [
        ("upside down", "camera upside down", 8),
        ("turned 90 degrees", "camera turned", 8),
        ("swapped", "cameras swapped", 16),
        ("mirrored, beside another", "camera mirrored", 8),
    ],
)
def test_a_wrongly_mounted_camera_closes_its_lanes_and_is_named(row, reason, lanes):
    trial = trial_of(row, 1).drive()
    assert trial.run.status.closed_by.count(reason) == lanes
    assert not trial.score.crops_hit
    assert all(wet.lane >= lanes for wet in trial.stretches)


def test_a_mirrored_camera_shows_in_a_bend():
    assert set(trial_of("mirrored, bends", turn_radius_m=3).drive().run.status.closed_by) == {"camera mirrored"}


def test_a_picture_that_stands_still_under_a_moving_robot_closes_the_lanes():
    trial = trial_of(FlawedRig(), 1)
    thumbnail, trial.world.thumbnail = trial.world.thumbnail, lambda at_s, camera: thumbnail(0, camera)
    assert "disagree on the speed" in trial.drive().troubles["self-check"]
    assert not trial.stretches


def test_bare_ground_is_worked_by_the_speed_source_with_a_wider_buffer():
    trial = trial_of(FlawedRig(), 4)
    thumbnail = trial.world.thumbnail
    trial.world.thumbnail = lambda at_s, camera: (
        thumbnail(at_s, camera) if at_s < 2 else np.full((120, 160, 3), 99, "u1")
    )
    summary = trial.drive().summary()
    assert_on_target(summary)
    assert summary["self_check"]["motion_from"] == "speed source"
    assert 5 < summary["self_check"]["buffer_growth_mm"]["before"] < 20
    assert "cannot be followed" in summary["troubles"]["self-check"]


def test_a_sound_rig_says_nothing_and_keeps_its_buffer():
    summary = driven(FlawedRig(), 4)
    assert (summary["troubles"], summary["self_check"]["corrections"]) == ({}, [])
    assert max(summary["self_check"]["buffer_growth_mm"].values()) < 3


@pytest.mark.parametrize(
    ("rig", "words"),
    [
        (FlawedRig({"swap_cameras": True}), "two cameras or more"),
        (FlawedRig({"gga": True}, odometry=ENCODER), "the config has none"),
        (FlawedRig({"axle_error_mm": 500}), "add --turn-radius-m"),
    ],
)
def test_a_flaw_that_the_robot_cannot_have_is_refused(rig, words):
    with pytest.raises(InputError, match=words):
        trial_of(rig)
