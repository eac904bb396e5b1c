import math
import random

import pytest

from edgeweed.odometry.sensors.encoder import EncoderOdometer


def drive(odometer, count_at, start_s, end_s):
    """Yields the time after each report."""
    for tick in range(round(start_s * 100), round(end_s * 100)):
        odometer.add(tick / 100, (math.floor(count_at(tick / 100)) + 2**31) % 2**32 - 2**31)
        yield tick / 100


def history(counts_per_m, count_at, seconds=2):
    odometer = EncoderOdometer(counts_per_m)
    return [(odometer.motion_at(at_s), odometer.epoch) for at_s in drive(odometer, count_at, 0, seconds)]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_wrap_has_no_effect(sign):
    plain = history(1000, lambda s: round(sign * 1500 * s))
    assert history(1000, lambda s: sign * (2**31 - 1000) + round(sign * 1500 * s)) == plain
    assert plain[-1][0].speed_mm_s == pytest.approx(sign * 1500)


def test_an_encoder_wired_backwards_takes_a_negative_scale():
    assert history(-2000, lambda s: -2000 * s)[-1][0].speed_mm_s == pytest.approx(1000, abs=5)


@pytest.mark.parametrize(("counts_per_m", "within_mm"), [(130, 12), (4000, 2)])
def test_driving_there_and_back_is_followed_and_predicted(counts_per_m, within_mm):
    odometer = EncoderOdometer(counts_per_m)
    for at_s in drive(odometer, lambda s: counts_per_m * (1 - math.cos(s)), 0, 6):
        if at_s > 0.3:
            motion = odometer.motion_at(at_s + 0.03)
            assert motion.travelled_mm == pytest.approx(1000 * (1 - math.cos(at_s + 0.03)), abs=within_mm)
            true_mm_s = 1000 * math.sin(at_s + 0.03)
            if motion.speed_mm_s or abs(true_mm_s) > 200:  # at a turn-round it says 0 until the counts show the way
                assert motion.speed_mm_s == pytest.approx(true_mm_s, abs=12 * within_mm)
    assert odometer.epoch == 1


@pytest.mark.parametrize("speed", [0, 1000])
@pytest.mark.parametrize("jump", [40, -40, -50_000, 2**31])
@pytest.mark.parametrize("jump_s", [0.01, 0.03, 1])
def test_a_reset_or_a_jump_is_a_break_and_never_motion(speed, jump, jump_s):
    steps = history(1000, lambda s: 50_000 + round(speed * s) + jump * (s >= jump_s))
    assert all(motion.speed_mm_s == pytest.approx(speed, abs=1) for motion, _ in steps if motion)
    assert steps[-1][1] > steps[0][1]
    assert steps[-1][0].travelled_mm == pytest.approx(speed * 2, abs=80)  # breaks lose a few reports


def test_uneven_reports_with_jitter_do_not_break_the_track():
    odometer, chance, at_s = EncoderOdometer(1000), random.Random(1), 0.0
    for index in range(1000):
        at_s += chance.choice([0.002, 0.01, 0.02, 0.02, 0.04])
        odometer.add(at_s + chance.uniform(0, 0.005), round(3000 * at_s))
        if index == 10:  # until there is a trend, jitter may be taken for a jump
            epoch = odometer.epoch
    assert odometer.epoch == epoch
    assert odometer.motion_at(at_s).travelled_mm == pytest.approx(3000 * at_s, rel=0.003)


def test_a_stop_is_zero_and_silence_expires():
    odometer = EncoderOdometer(1000)
    for at_s in drive(odometer, lambda s: 1000 * (1 - (1 - min(s, 1)) ** 2), 0, 1.2):
        assert at_s < 0.1 or odometer.motion_at(at_s).speed_mm_s >= 0
    assert odometer.motion_at(1.3).speed_mm_s == 0
    assert "no encoder counts" in odometer.trouble(1.4)
    assert odometer.motion_at(1.4) is None
