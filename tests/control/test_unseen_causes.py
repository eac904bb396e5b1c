"""Unseen ground is counted under its cause, and under none if a good picture would not have shown it either."""

import numpy as np
import pytest

from edgeweed.config.robot import Config
from edgeweed.core.settings import validate
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.plants import Plants
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.field import Field
from edgeweed.sim.robot import robot_tables
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import Drive, World, swinging

BARE = Plants(64, 48, *np.zeros((2, 48, 64), bool))
LANE_M = 0.08


class Doubter(TrueMasks):
    def __init__(self, causes):
        self.causes = causes

    def prepare(self, frame):
        return ()

    def detect(self, frame, band):
        cause = self.causes[frame.camera]
        return BARE.doubting(True, cause) if cause else BARE


def accounts(*causes, **tables):
    """5 m. Each camera has four lanes, and lanes 8 and 9 have none. The second is lost for a metre on the way."""
    cameras = [{"source": "simulated", "view_width_mm": 320, "ahead_mm": 500, "left_mm": mm} for mm in (240, -80)]
    config = validate(Config, robot_tables(tool={"lanes": 10}, **tables) | {"camera": cameras})
    run = VirtualRun(World(config, Field([]), Drive(swinging(1, 1, 5, 0), 10)), Doubter(causes), fps=10)
    for until_s, lost in ((2, set()), (3, {1}), (5, set())):
        run.lost_cameras = lost
        run.run_until(until_s)
    return run.status


@pytest.fixture(scope="module")
def in_good_light():
    return accounts(None, None).ground_m2


def test_each_cameras_lanes_have_its_cause_and_plain_unseen_ground_is_no_less(in_good_light):
    status = accounts(Doubt.TOO_DARK, Doubt.BLURRED)
    ground_m2 = status.ground_m2
    assert set(ground_m2) == {"unseen", "unseen: too dark", "unseen: blurred"}
    assert in_good_light["unseen"] - 1e-9 <= ground_m2["unseen"] < in_good_light["unseen"] + 0.05
    assert sum(ground_m2.values()) == pytest.approx(sum(in_good_light.values()))
    assert ground_m2["unseen: too dark"] - ground_m2["unseen: blurred"] == pytest.approx(4 * LANE_M * 0.9, abs=0.05)
    assert status.saved_share is None


def test_a_good_camera_works_beside_a_doubted_one(in_good_light):
    ground_m2 = accounts(None, Doubt.COVERED).ground_m2
    assert ground_m2["unseen: covered"] + ground_m2["no weed"] == pytest.approx(in_good_light["no weed"], abs=0.05)
    assert ground_m2["no weed"] > ground_m2["unseen: covered"] > 1


def test_indirect_mode_sees_nothing_without_crop_whatever_the_light():
    status = accounts(Doubt.TOO_DARK, None, perception={"mode": "indirect", "model": "starter"})
    assert set(status.ground_m2) == {"unseen"}
