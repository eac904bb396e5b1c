import pytest

from edgeweed.link.nmea import Fix
from edgeweed.odometry.sensors.gnss import GnssOdometer


def driven(speeds, period_s=0.1, odometer=None, start_s=0.0, course=90):
    odometer = odometer or GnssOdometer(0.2)
    for index, speed in enumerate(speeds):
        odometer.add(Fix(start_s + index * period_s, speed, course))
    return odometer


def test_acceleration_is_followed_between_and_past_the_readings():
    odometer = driven([tenth / 10 for tenth in range(11)])
    for at_s in (0.55, 1.0, 1.08):
        assert odometer.motion_at(at_s).travelled_mm == pytest.approx(500 * at_s**2)


def test_the_receivers_own_delay_is_taken_off():
    assert driven([1, 1], odometer=GnssOdometer(0.2, 0.05)).motion_at(0.1).travelled_mm == pytest.approx(150)


def test_speed_expires_after_400_ms_and_the_gap_breaks_the_track():
    odometer = driven([1, 1], odometer=GnssOdometer(0.2, forward_only=True))
    assert odometer.trouble(0.49) is None
    assert "no speed" in odometer.trouble(0.51)
    assert odometer.motion_at(0.51) is None
    epoch = odometer.epoch
    driven([1, 1], odometer=odometer, start_s=3)
    assert odometer.epoch != epoch
    assert odometer.motion_at(2.9) is None
    assert odometer.trouble(3.1) is None


def test_a_void_fix_counts_at_once():
    assert "no fix" in driven([1, 1, None]).trouble(0.2)


def test_a_slow_receiver_is_never_trusted():
    assert "Hz" in driven([1, 1, 1], period_s=1).trouble(2.01)


@pytest.mark.parametrize(("resting", "forgets"), [(0.0, False), (0.03, True)])
def test_noise_at_a_standstill_makes_the_map_doubtful(resting, forgets):
    odometer = driven([1, 1])
    epoch = odometer.epoch
    driven([0.5, *[resting] * 50], odometer=odometer, start_s=0.2)
    assert (odometer.epoch != epoch) == forgets


def test_a_flipped_course_is_reversing_until_the_operator_says_otherwise_at_rest():
    odometer = driven([1, 1], odometer=driven([1, 1], course=350), start_s=0.2, course=20)
    assert odometer.motion_at(0.3).speed_mm_s == 1000
    driven([0, 1, 1], odometer=odometer, start_s=0.4, course=200)
    assert odometer.motion_at(0.6).speed_mm_s == -1000
    odometer.assume_forward()
    assert driven([1, 0], odometer=odometer, start_s=0.7, course=200).motion_at(0.7).speed_mm_s == -1000
    odometer.assume_forward()
    assert driven([1], odometer=odometer, start_s=0.9, course=200).motion_at(0.9).speed_mm_s == 1000
