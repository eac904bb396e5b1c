"""The stuck watch in the daemon's control cycle, in virtual time, and in `edgeweed.Weeder`."""

import numpy as np
import pytest

import edgeweed
from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.vision.band import make_bands
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants
from edgeweed.perception.live import LivePerception
from edgeweed.rigs.library_drive import drive_weeder
from edgeweed.rigs.sim_robots import config_of
from edgeweed.sim.detectors import StandIn
from edgeweed.sim.field import WEED_BGR, Field, rosette
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import Drive, World, swinging

CAMERA = {"view_width_mm": 640, "ahead_mm": 700, "width_px": 320, "height_px": 240}
LEFT_LANE, RIGHT_LANE = 1, 6
WEEDS = [rosette(False, x_mm, y_mm, 15, 5, 0) for x_mm in range(1000, 9000, 250) for y_mm in (200, -200)]


class LeafWorld(World):
    """At 1 m/s, with a leaf over the left of the lens from 2 s to 4.5 s. `green` takes it for weed."""

    def __init__(self, config):
        super().__init__(config, Field(WEEDS), Drive(swinging(1, 1, 5, 0), 10))

    def photograph(self, at_s, camera=0):
        image = super().photograph(at_s, camera)
        if 2 <= at_s < 4.5:
            image[:, :110] = WEED_BGR
        return image


def wet_mm(world, lane, from_mm, to_mm):
    shots = [shot for shot in world.stretches(7) if shot.lane == lane]
    return sum(max(0, min(shot.end_mm, to_mm) - max(shot.start_mm, from_mm)) for shot in shots)


def through_the_cycle(world, until_s=4):
    run = VirtualRun(world, edgeweed.load(mode="green", picture_checks=world.config.perception.picture_checks), fps=15)
    run.run_until(4)
    with_leaf = run.status.as_json()
    run.run_until(until_s)
    return with_leaf, run.status.as_json()


def through_the_library(world, until_s):
    tool = {"lanes": 8, "lane_width_mm": 80, "open_ms": 8, "close_ms": 8}
    (weeder := edgeweed.Weeder({"camera": [CAMERA], "perception": {"mode": "green"}, "tool": tool})).arm()
    steps = []
    last = drive_weeder(weeder, world, until_s, 15, each_step=lambda at_s, step: at_s < 4 or steps.append(step))
    return steps[0].status, last.status


@pytest.mark.parametrize("drive", [through_the_cycle, through_the_library])
def test_a_leaf_closes_its_lanes_and_work_resumes_by_itself(drive):
    with_leaf, after = drive(world := LeafWorld(config_of({"camera": CAMERA})), 7)
    assert [with_leaf["lanes"][lane]["closed_by"] for lane in (LEFT_LANE, RIGHT_LANE)] == ["unseen", None]
    assert any("stuck" in words for words in with_leaf["troubles"].values())
    assert wet_mm(world, LEFT_LANE, 2450, 4400) == 0 < wet_mm(world, RIGHT_LANE, 2900, 4400)
    assert (after["working"], after["troubles"]) == ("all", {})
    assert wet_mm(world, LEFT_LANE, 4600, 6400) == pytest.approx(wet_mm(world, RIGHT_LANE, 4600, 6400), rel=0.2)
    assert 0.3 < after["ground_m2"]["unseen: stuck"] < 0.9


@pytest.mark.parametrize(
    "change", [{"perception": {"picture_checks": "off"}}, {"odometry": {"source": "fixed", "speed_m_s": 1}}], ids=str
)
def test_nothing_is_stuck_with_the_checks_off_or_an_assumed_speed(change):
    status, _ = through_the_cycle(LeafWorld(config_of({"camera": CAMERA}, change)))
    assert (status["working"], status["troubles"]) == ("all", {})


def test_a_doubted_band_is_followed_by_whole_frames_until_the_doubt_ends():
    bands, causes, asked = make_bands(384, 32), iter([None, Doubt.COVERED, Doubt.COVERED, None, None]), []

    class Detector(StandIn):
        def prepare(self, frame):
            return bands

        def detect(self, frame, band):
            asked.append(band)
            return Plants(64, 48, *np.zeros((2, 48, 64), bool), cause=next(causes))

    class LowestBand:
        def choose(self, offered, exposed_host_s):
            return offered[0] if offered else None

    live, frame = LivePerception(Detector(), config_of()), Frame(np.zeros((480, 640, 3), np.uint8), 0, 0.0, 0.0)
    live.prepare(frame)
    for _ in range(5):
        live.perceive(frame, LowestBand(), PerceptionSettings(mode="green"))
    assert asked == [bands[0], bands[0], None, None, bands[0]]
