"""What the ends of a boom need of the vehicle's turn: a millionth of a radian a millimetre is 1.6% there."""

import numpy as np
import pytest

from edgeweed.boom.description import section_tables
from edgeweed.boom.turn import TurnBias, TurnPool
from edgeweed.boom.vehicle import VehiclePath
from edgeweed.config.robot import Config
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.settings import validate
from edgeweed.core.vision.frame import Frame
from edgeweed.evaluation.truth import Course
from edgeweed.odometry.estimation.odometer import FixedOdometer
from edgeweed.odometry.fusion.report import NOT_CHECKED, CameraTurn
from edgeweed.odometry.sensors.step_tracker import StepTracker
from edgeweed.rigs.virtual_boom import description, section_world
from edgeweed.sim.drive import Drive, cruising
from edgeweed.sim.field import Field


def test_the_tracker_reads_a_gentle_bend_at_its_true_size():
    config = validate(Config, section_tables(description(2))[0])
    world = section_world(config, Field([]), Drive(cruising(6.0, 0.0), 8, Course([(0, 1e-5), (50_000, 1e-5)], 1500)))
    tracker, times_s = StepTracker(config.camera[0]), 0.1 + np.arange(200) / 30
    flows = [tracker.track(Frame(world.thumbnail(at_s), n, at_s, at_s)) for n, at_s in enumerate(times_s)]
    assert np.mean([flow.step.turn_rad for flow in flows[1:]]) == pytest.approx(200 * 1e-5, rel=0.05)


def test_a_mirrored_camera_and_one_that_lost_its_picture_do_not_move_the_pooled_turn():
    pool = TurnPool()
    for at_s in np.arange(0, 1, 1 / 30):
        sound, lost = CameraTurn(at_s, 0.1 * at_s, 0), CameraTurn(at_s, 7.0 * (at_s > 0.5), int(at_s > 0.5))
        pool.add(1, "run", [sound, sound._replace(turned_rad=-0.1 * at_s), lost, None], 0.0)
        pool.add(2, "run", [sound._replace(exposed_host_s=at_s + 500)], -500.0)
    assert pool.between(0.4, 0.6) == (pytest.approx(0.02), 3)
    assert pool.between(0.9, 1.1) == (0.0, 0)
    assert not pool.has_reached(1.0, now_s=1.1)
    assert pool.has_reached(1.0, now_s=2.0)  # cameras that have gone silent are not waited for


def test_the_course_reveals_a_false_turn_within_its_bound_and_side_slip_is_not_taken_for_one():
    bias, random = TurnBias(), np.random.default_rng(0)
    for fix in range(200):
        curvature = 1e-5 * (40 < fix < 120)
        bias.move(600.0, cameras=36)
        bias.compare(1.0 + 1.5e-6 * 600 * fix + 800 * curvature + random.normal(0, 0.003), 0.003, curvature)
        assert fix < 10 or abs(bias.per_mm - 1.5e-6) < bias.doubt_per_mm
    assert bias.doubt_per_mm < 0.5e-6
    learned = bias.per_mm
    bias.compare(0.0, 0.003, 0.0)
    assert (bias.per_mm, bias.doubt_per_mm) == (learned, None)


class Jittery(FixedOdometer):
    """The leader's own picture, with stamps that jitter, a scale that is 3% out and a false turn."""

    def motion_at(self, host_s):
        travelled_mm = 1030 * host_s + 10 * np.sin(host_s * 77)
        return Motion(host_s, Pose(travelled_mm, 0.0, 0.05 * host_s), travelled_mm, 1030.0)


def test_followers_are_not_told_the_errors_of_the_leaders_own_camera():
    path, knots = VehiclePath(FixedOdometer(1.0, 0.0), Jittery(1.0, 0.0)), []
    for now_s in np.arange(0.1, 2, 0.02):
        path.turns.add(1, "run", [CameraTurn(now_s - 0.1, 0.0, 0)], 0.0)
        assert path.follow(now_s, NOT_CHECKED).travelled_mm == pytest.approx(1000 * now_s, abs=40)
        knots.append((path.measured.travelled_mm - 1000 * path.measured.host_s, path.measured.pose.heading_rad))
    assert path.measured.host_s > 1.8
    assert np.ptp(knots, axis=0) == pytest.approx([0, 0], abs=1e-6)
