import random

import pytest

from edgeweed.link.nmea import Fix
from edgeweed.odometry.estimation.rate import Tolerance
from edgeweed.odometry.sensors.gnss import GnssOdometer


def receiving(hz, seconds=5, **tolerance):
    odometer = GnssOdometer(0.2, tolerance=Tolerance(**tolerance))
    for index in range(-seconds * hz, 1):
        odometer.add(Fix(index / hz, 1.0, 90))
    return odometer


@pytest.mark.parametrize(("hz", "expiry_s"), [(5, 0.4), (10, 0.4), (20, 0.2)])
def test_expiry_follows_the_rate(hz, expiry_s):
    odometer = receiving(hz)
    assert odometer.trouble(expiry_s - 0.005) is None
    assert "no speed" in odometer.trouble(expiry_s + 0.001)
    assert odometer.motion_at(expiry_s + 0.001) is None


@pytest.mark.parametrize(("hz", "lost"), [(5, ()), (10, (7, 12, 13)), (20, (7, 12, 13))])
def test_jitter_and_lost_sentences_do_not_break_the_track(hz, lost):
    odometer, jitter = receiving(hz), random.Random(1)
    epoch = odometer.epoch
    for index in (index for index in range(1, 2000) if index % 20 not in lost):
        at_s = (index + jitter.uniform(-0.15, 0.15)) / hz
        assert odometer.trouble(at_s) is None
        odometer.add(Fix(at_s, 1.0, 90))
    assert odometer.epoch == epoch


@pytest.mark.parametrize("hz", [1, 2, 4])
def test_a_slow_rate_is_refused_with_its_mend(hz):
    odometer = receiving(hz)
    for at_s in (0, 0.5 / hz, 1.1 / hz):
        assert odometer.motion_at(at_s) is None
        assert all(words in odometer.trouble(at_s) for words in (f"at {hz} Hz", "10 mm", "5 Hz or more"))


def test_the_margin_and_the_acceleration_set_the_limit():
    assert receiving(1, margin_mm=250).trouble(1.2) is None
    assert receiving(2, max_accel_m_s2=0.05).trouble(0.5) is None
    assert "8 Hz or more" in receiving(5, max_accel_m_s2=1).trouble(0)
    assert receiving(10, margin_mm=0).trouble(0) is None


def test_a_rate_that_falls_closes_at_once_and_one_that_rises_is_trusted_again():
    odometer = receiving(10)
    for second in range(1, 21):
        odometer.add(Fix(second, 1.0, 90))
        assert odometer.trouble(second)
    for tenth in range(201, 211):
        odometer.add(Fix(tenth / 10, 1.0, 90))
    assert odometer.trouble(21) is None
