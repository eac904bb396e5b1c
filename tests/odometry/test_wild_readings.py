import pytest

from edgeweed.link.nmea import Fix
from edgeweed.odometry.sensors.gnss import GnssOdometer


def after(speeds_m_s):
    odometer = GnssOdometer(0.2)
    for index, m_s in enumerate(speeds_m_s):
        odometer.add(Fix(index / 10, m_s))
    return odometer.motion_at((len(speeds_m_s) - 1) / 10)


@pytest.mark.parametrize("wild_m_s", [1.6, 0.4, 15])
def test_one_wild_fix_is_passed_over(wild_m_s):
    assert after([1] * 5 + [wild_m_s]).speed_mm_s == pytest.approx(1000)
    assert after([1] * 5 + [wild_m_s] + [1] * 5).travelled_mm == pytest.approx(1000)


def test_a_second_in_a_row_is_believed():
    assert after([2] * 5 + [0.5, 0.5]).speed_mm_s == pytest.approx(500)


def test_hard_braking_is_believed():
    assert after([2] * 5 + [1.7]).speed_mm_s == pytest.approx(1700)


@pytest.mark.parametrize(("knots", "step_mm_s"), [([0.1, 0.3, 0.4, 0.4], 51.4), ([0.1, 0.3, 0.437, 0.4], 0)])
def test_a_speed_in_coarse_steps_is_noticed(knots, step_mm_s):
    assert after([each * 1852 / 3600 for each in knots]).speed_step_mm_s == pytest.approx(step_mm_s, abs=0.1)


def test_braking_that_is_under_way_may_grow_harder():
    assert after([1] * 5 + [0.7, 0.2]).speed_mm_s == pytest.approx(200)
    assert after([1] * 5 + [0.7, 1.3]).speed_mm_s < 700
