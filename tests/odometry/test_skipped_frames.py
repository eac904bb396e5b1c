import numpy as np
import pytest

from edgeweed.core.vision.frame import Frame
from edgeweed.odometry.sensors.step_tracker import StepTracker
from edgeweed.rigs.agopengps import weed_in_every_lane
from edgeweed.sim.drive import Drive, swinging
from edgeweed.sim.field import Field
from edgeweed.sim.robot import robot_config
from edgeweed.sim.world import World


@pytest.mark.parametrize("is_counted", [True, False])
def test_long_leaves_do_not_hide_the_ground_that_passed_in_a_skipped_frame(is_counted):
    config = robot_config()
    world = World(config, Field(weed_in_every_lane(config.tool, 3000)), Drive(swinging(0.7, 1.1, 8, 0.1), 3))
    tracker, numbers = StepTracker(config.camera[0]), [*range(40), 41, 42, 43, 45, 47, 49, 50, 51, 54, 55, 56]
    flows = [
        tracker.track(Frame(world.photograph(number / 30), number if is_counted else index, number / 30, number / 30))
        for index, number in enumerate(numbers)
    ]
    steps_mm = np.diff([world.drive.x_mm(number / 30) for number in numbers])
    assert [flow.step.ahead_mm for flow in flows[1:]] == pytest.approx(steps_mm, abs=2)
