"""A sound rig that stops and starts at 5 m/s², which is as hard as tyres can on soil."""

import numpy as np
import pytest

from edgeweed.control.records import StepRecord
from edgeweed.rigs.sim_robots import ENCODER
from edgeweed.sim.robot import robot_config
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.trial import Trial


@pytest.mark.parametrize("tool", [{}, {"kind": "hoe", "open_ms": 40, "close_ms": 40}], ids=["spray", "hoe"])
def test_no_crop_is_hit_and_the_pose_does_not_jump(tool):
    tables = {"perception": {"mode": "model", "model": "starter"}, "odometry": ENCODER, "board": {"kind": "edgeweed"}}
    scenario = make_scenario(fps=15, metres=8, speed_m_s=1, spacing_mm=200, stop_every_m=1.3, accel_m_s2=5)
    trial, entries = Trial(robot_config(**tables, tool=tool), scenario, None), []
    trial.run.listeners.append(entries.append)
    summary = trial.drive().summary()
    assert (summary["crops"] > 100, summary["crops_hit"], summary["hit_percent"] > 80) == (True, 0, True)
    motions = [each.motion for each in entries if isinstance(each, StepRecord) and each.motion]
    errors_mm = [each.travelled_mm - trial.world.drive.x_mm(each.host_s) for each in motions if each.host_s > 2]
    assert np.abs(np.diff(errors_mm)).max() < 5
    assert min(each.speed_mm_s for each in motions) > -50
