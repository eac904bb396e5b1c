"""The automatic exposure, from the config's keys through Capture's speed to a simulated sensor's pictures."""

import numpy as np
import pytest

from tests.cameras.sensor import CLOUD, DUSK, GAIN, GAIN_LAWS, SUN, Drive, Sensor, field


def is_good(pictures):
    return pictures.level.min() > 95 and pictures.level.max() < 145 and pictures.clipped.max() < 0.01


@pytest.mark.parametrize("gain_law", GAIN_LAWS)
@pytest.mark.parametrize("delay_frames", [1, 4, 8])
def test_each_change_of_light_is_met_without_oscillation(monkeypatch, gain_law, delay_frames):
    drive = Drive(monkeypatch, Sensor(delay_frames=delay_frames, gain_law=gain_law))
    for light in (CLOUD, SUN, CLOUD, DUSK, SUN):
        assert drive.run(30 if delay_frames <= 4 else 120, light).blur_mm.max() <= 3
        assert is_good(drive.run(30))
        assert drive.run(60).writes <= 2  # one trim of both controls, as the ground itself varies


def test_a_day_from_sun_to_dusk_is_sharp_and_well_lit_from_its_first_picture(monkeypatch):
    day = Drive(monkeypatch, Sensor()).run(900, np.geomspace(SUN, DUSK, 900))
    assert is_good(day)
    assert day.blur_mm.max() <= 3


@pytest.mark.parametrize(("view_width_mm", "most_mm"), [(640, 3), (300, 1.5)])
@pytest.mark.parametrize("gain_law", GAIN_LAWS)
def test_blur_stays_in_bounds_as_the_robot_starts_stops_and_reverses(monkeypatch, gain_law, view_width_mm, most_mm):
    drive = Drive(monkeypatch, Sensor(gain_law=gain_law), view_width_mm)
    drive.run(60, speed_mm_s=0)
    at_2_m_s2 = np.interp(np.arange(240), [0, 45, 90, 135, 160, 175], [0, 3000, 3000, 0, 0, -1000])
    pictures = drive.run(240, speed_mm_s=at_2_m_s2)
    assert pictures.blur_mm.max() <= most_mm
    assert pictures.clipped.max() < 0.05
    assert pictures.level.min() > 65
    assert drive.run(60, speed_mm_s=np.random.default_rng(0).normal(-1000, 30, 60)).writes <= 2


def test_time_is_spent_before_gain(monkeypatch):
    drive = Drive(monkeypatch, Sensor())
    drive.run(60, speed_mm_s=3000)
    assert drive.sensor.gain > 2
    drive.run(60, speed_mm_s=300)
    assert drive.sensor.gain < 1.1


@pytest.mark.parametrize("speed_mm_s", [None, float("nan")])
def test_an_unknown_speed_is_not_taken_for_rest(monkeypatch, speed_mm_s):
    drive = Drive(monkeypatch, Sensor())
    drive.speed_mm_s = speed_mm_s
    drive.run(30, DUSK)
    assert drive.sensor.exposure_ms <= 2


def test_night_stays_dark_and_sharp_and_says_so(monkeypatch):
    drive = Drive(monkeypatch, Sensor())
    assert drive.run(90, DUSK / 20).blur_mm.max() <= 3
    assert "too dark" in drive.camera.controls.shortcomings()[0]
    drive.run(40, SUN)
    assert is_good(drive.run(10))
    assert not drive.camera.controls.shortcomings()


def test_leaves_on_dark_soil_are_not_clipped_even_after_a_gap_in_the_row(monkeypatch):
    sensor = Sensor()
    sensor.ground, sensor.leaves = planted = field(soil=0.05, leaf=0.4)
    drive = Drive(monkeypatch, sensor)
    assert drive.run(30).clipped.max() < 0.01
    sensor.ground, sensor.leaves = field(soil=0.05, leaf=0)[0], np.zeros_like(sensor.leaves)
    drive.run(20)
    sensor.ground, sensor.leaves = planted
    assert drive.run(30).clipped.max() < 0.01


def test_a_white_patch_is_passed_over_and_a_sunlit_one_keeps_its_leaves(monkeypatch):
    drive = Drive(monkeypatch, sensor := Sensor())
    drive.run(10)
    sensor.patch = np.ones((48, 64, 1), np.float32)
    sensor.patch[:12, :16] = 50
    glare = drive.run(60)
    assert (glare.level.min() > 95, glare.writes) == (True, 0)
    sensor.patch[:, :16] = 4
    drive.run(30)
    sunlit = drive.run(60)
    assert (sunlit.level.min() > 65, sunlit.clipped.max() < 0.05, sunlit.writes) == (True, True, 0)


@pytest.mark.parametrize("light", np.geomspace(3, 12, 7))
def test_coarse_steps_of_exposure_in_full_sun_do_not_flicker(monkeypatch, light):
    drive = Drive(monkeypatch, Sensor(lacks=[GAIN]))
    drive.run(30, light)
    pictures = drive.run(60)
    assert (pictures.writes, pictures.clipped.max(), pictures.level.min() > 80) == (0, 0, True)


@pytest.mark.parametrize("keys", [{"exposure_ms": 0.5}, {"gain": 40}])
def test_with_one_fixed_the_other_follows_the_light(monkeypatch, keys):
    drive = Drive(monkeypatch, Sensor(), **keys)
    for light in (CLOUD, 4 * CLOUD):
        drive.run(40, light)
        assert is_good(drive.run(10))
        assert drive.sensor.exposure_ms == 0.5 if "exposure_ms" in keys else drive.sensor.controls[GAIN] == 40
