import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweed.core.plants import Plants
from edgeweed.core.pose import Motion, Pose
from edgeweed.ground.lanes import LaneReader
from edgeweed.ground.map import GroundMap, project
from edgeweed.ground.view import View

VIEW = View(640, 480, 700)


def sight(ground, at_mm, weed=None, crop=None, heading=0.0):
    """`weed` and `crop` index a 640x480 frame, taken `at_mm` along a straight track."""
    rasters = np.zeros((2, 480, 640), bool)
    for raster, index in zip(rasters, (weed, crop), strict=True):
        if index is not None:
            raster[index] = True
    ground.follow(pose(at_mm, heading))
    ground.add(project(Plants(640, 480, *rasters), VIEW, pose(at_mm, heading), at_mm, 5))


def pose(at_mm, heading):
    return Pose(at_mm * math.cos(heading), at_mm * math.sin(heading), heading)


def read(ground, at_mm=0.0, heading=0.0):
    return LaneReader(8, 80, 20, 0.4, 5).read(ground, Motion(0, pose(at_mm, heading), at_mm, 1000), 0, 1000)


def extent(strip, marked):
    rows, lanes = np.nonzero(marked)
    return strip.at_mm(rows.min()), strip.at_mm(rows.max() + 1), sorted(set(lanes.tolist()))


@given(st.integers(1, 478), st.integers(0, 639), st.floats(-1e7, 1e7))
def test_one_pixel_lands_in_its_lane_at_its_distance(row, column, at_mm):
    ground = GroundMap(5, 1000)
    sight(ground, at_mm, weed=(row := min(max(row, 3), 476), column))
    strip = read(ground, at_mm)
    start_mm, end_mm, lanes = extent(strip, strip.weed)
    assert lanes == [column // 80]
    assert start_mm - 1 <= at_mm + 939.5 - row <= end_mm + 1
    assert end_mm - start_mm <= 10


@pytest.mark.parametrize("heading", [0, 0.7, -2.5])
def test_a_weed_stays_put_as_the_map_rolls(heading):
    ground = GroundMap(5, 1000)
    sight(ground, 0, weed=np.s_[100:130, 100:130], heading=heading)
    ground.follow(pose(700, heading))
    strip = read(ground, 700, heading)
    start_mm, end_mm, lanes = extent(strip, strip.weed)
    assert (start_mm, end_mm, lanes) == (pytest.approx(810, abs=5), pytest.approx(840, abs=5), [1])


@pytest.mark.parametrize(("votes", "treated"), [(1, False), (3, False), (4, True)])
def test_sightings_vote(votes, treated):
    ground = GroundMap(5, 1000)
    for frame in range(10):
        sight(ground, 40 * frame, weed=np.s_[20 + 40 * frame : 50 + 40 * frame, 100:130] if frame < votes else None)
    assert read(ground, 360).weed.any() == treated


def test_a_seedling_keeps_its_votes_when_frames_disagree_on_its_place():
    ground = GroundMap(5, 1000)
    for frame, error in enumerate([-8, 6, 0, 9, -4, 3, -9, 7]):
        sight(ground, 40 * frame, weed=(50 + 40 * frame + error, 100))
    assert read(ground, 280).weed.any()


def test_one_sighting_of_crop_holds_with_its_buffer():
    ground = GroundMap(5, 1000)
    sight(ground, 0, crop=np.s_[100:130, 100:145])
    for at_mm in range(0, 300, 5):
        sight(ground, at_mm)
    strip = read(ground, 300)
    assert extent(strip, strip.near_crop) == (790, 860, [1, 2])


def test_ground_within_the_buffer_of_unseen_ground_is_unseen():
    ground = GroundMap(5, 1000)
    sight(ground, 0)
    strip = read(ground)
    assert extent(strip, ~strip.unseen) == (480, 920, list(range(8)))
