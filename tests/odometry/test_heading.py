import math

import numpy as np
import pytest

from edgeweed.config.odometry import OdometrySettings
from edgeweed.core.errors import InputError
from edgeweed.core.settings import validate
from edgeweed.link.nmea import Fix
from edgeweed.odometry.sensors.encoder import TwoWheelOdometer
from edgeweed.odometry.sources.kinds import make_source
from edgeweed.sim.robot import robot_config

NMEA = {"source": "nmea", "port": "receiver"}
ENCODER = {"source": "encoder", "counts_per_m": 2000}
WHEELS = ENCODER | {"right_port": "right", "right_counts_per_m": -1000, "track_mm": 1200}
RECEIVER = ENCODER | {"heading_port": "receiver"}


def source_of(keys):
    settings = validate(OdometrySettings, keys)
    return make_source(settings, min_speed_m_s=0.2, margin_mm=10, view_width_mm=320, start_host_s=0)


def drive(source, seconds, radius_mm=math.inf, noise_deg=0.0, fixes_until_s=math.inf):
    """At 1 m/s, from a course of 10 degrees, so that a left turn crosses north. Yields each moment."""
    random = np.random.default_rng(0)
    for step in range(round(seconds * 50) + 1):
        at_s, turn_rad = step / 50, 20 * step / radius_mm
        aside_mm = 600 if isinstance(source.odometer, TwoWheelOdometer) else 0
        source.push_count(at_s, round(2 * (20 * step - aside_mm * turn_rad)))
        if aside_mm:
            source.push_count(at_s, -round(20 * step + 600 * turn_rad), wheel=1)
        if step % 5 == 0 and at_s <= fixes_until_s:
            source.push_message(Fix(at_s, 1.0, (10 - math.degrees(turn_rad) + random.normal(0, noise_deg)) % 360))
        source.poll()
        yield at_s


@pytest.mark.parametrize("keys", [NMEA, WHEELS, RECEIVER])
@pytest.mark.parametrize("radius_mm", [3000, -3000])
def test_a_tool_behind_the_axle_swings_out_in_a_turn(keys, radius_mm):
    source = source_of(keys | {"axle_ahead_mm": 900})
    list(drive(source, 4, radius_mm))
    before, after = source.odometer.motion_at(3), source.odometer.motion_at(4.05)
    ahead_mm, left_mm, _ = np.linalg.inv(before.pose.ground_from_robot()) @ [after.pose.x_mm, after.pose.y_mm, 1]
    sin, cos = math.sin(1050 / radius_mm), math.cos(1050 / radius_mm)
    expected = 900 + radius_mm * sin - 900 * cos, radius_mm * (1 - cos) - 900 * sin
    assert (ahead_mm, left_mm) == pytest.approx(expected, abs=2)
    assert 1 / after.curvature_per_mm == pytest.approx(radius_mm, rel=0.02)


def test_a_noisy_course_does_not_shake_a_straight_path():
    source = source_of(NMEA)
    motions = [source.odometer.motion_at(at_s) for at_s in drive(source, 30, noise_deg=1.5)]
    assert np.degrees(np.std([motion.pose.heading_rad for motion in motions[100:]])) < 0.4


def test_the_course_can_be_left_out():
    source = source_of(NMEA | {"use_course": False})
    list(drive(source, 2, 3000))
    assert source.odometer.motion_at(2).pose.heading_rad == 0


def test_a_lost_heading_is_trouble_though_the_speed_is_known():
    source = source_of(RECEIVER)
    troubles = {at_s: source.odometer.trouble(at_s) for at_s in drive(source, 2, fixes_until_s=1)}
    assert troubles[1.4] is None
    assert "heading_port" in troubles[1.6]


def test_the_slow_start_of_reversing_is_counted_backward_once_the_course_shows_it():
    source = source_of(NMEA)
    for index, speed_m_s in enumerate([0.4, 0.3, 0.2, 0.1, 0, -0.1, -0.15, -0.3]):
        source.push_message(Fix(index / 10, abs(speed_m_s), 90 if speed_m_s > 0 else 270))
    source.poll()
    motion = source.odometer.motion_at(0.7)
    assert (motion.speed_mm_s, motion.pose.x_mm, motion.pose.y_mm) == pytest.approx((-300, 80 - 40, 0))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (ENCODER | {"right_port": "right"}, "needs right_counts_per_m and track_mm"),
        (NMEA | {"track_mm": 900}, 'needs source = "encoder"'),
        (WHEELS | {"heading_port": "gnss"}, "two sources of heading"),
        (WHEELS | {"right_port": "board"}, r"right_port and \[board\] port are both"),
    ],
)
def test_half_a_heading_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        robot_config(odometry={"port": ""} | keys, board={"kind": "edgeweed"})
