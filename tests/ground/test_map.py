import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeweed.core.motion import Motion, Pose
from edgeweed.core.vision.plants import Detection, Plants
from edgeweed.ground.lanes import Boom, LaneReader
from edgeweed.ground.map import CROP_EDGE, WEED, GroundMap
from edgeweed.ground.view import View

VIEW = View(640, 480, 700)


def sight(ground, at_mm, weed=None, crop=None, heading=0.0, detections=(), votes=True):
    """`weed` and `crop` index a 640x480 frame, taken `at_mm` along a straight track."""
    rasters = np.zeros((2, 480, 640), bool)
    for raster, index in zip(rasters, (weed, crop), strict=True):
        if index is not None:
            raster[index] = True
    ground.follow(pose(at_mm, heading))
    ground.add(Plants(640, 480, *rasters, detections), VIEW, pose(at_mm, heading), votes)


def pose(at_mm, heading):
    return Pose(at_mm * math.cos(heading), at_mm * math.sin(heading), heading)


def read(ground, at_mm=0.0, heading=0.0):
    return LaneReader(Boom(8, 80, 80, 0, 20), 5).read(ground, Motion(0, pose(at_mm, heading), at_mm, 1000), 0, 1000)


def extent(strip, marked):
    rows, lanes = np.nonzero(marked)
    return strip.at_mm(rows.min()), strip.at_mm(rows.max() + 1), sorted(set(lanes.tolist()))


@given(st.integers(1, 478), st.integers(0, 639), st.floats(-1e7, 1e7))
def test_one_pixel_lands_in_its_lane_at_its_distance(row, column, at_mm):
    ground = GroundMap(5, 1000, 0.4)
    sight(ground, at_mm, weed=(row := min(max(row, 3), 476), column))
    strip = read(ground, at_mm)
    start_mm, end_mm, lanes = extent(strip, strip.weed)
    assert lanes == [column // 80]
    assert start_mm - 1 <= at_mm + 939.5 - row <= end_mm + 1
    assert end_mm - start_mm <= 10


@pytest.mark.parametrize("heading", [0, 0.7, -2.5])
def test_a_weed_stays_put_as_the_map_rolls(heading):
    ground = GroundMap(5, 1000, 0.4)
    sight(ground, 0, weed=np.s_[100:130, 100:130], heading=heading)
    ground.follow(pose(700, heading))
    strip = read(ground, 700, heading)
    start_mm, end_mm, lanes = extent(strip, strip.weed)
    assert (start_mm, end_mm, lanes) == (pytest.approx(810, abs=5), pytest.approx(840, abs=5), [1])


@pytest.mark.parametrize(("votes", "treated"), [(1, False), (3, False), (4, True)])
def test_sightings_vote(votes, treated):
    ground = GroundMap(5, 1000, 0.4)
    for frame in range(10):
        sight(ground, 40 * frame, weed=np.s_[20 + 40 * frame : 50 + 40 * frame, 100:130] if frame < votes else None)
    assert read(ground, 360).weed.any() == treated


def test_a_seedling_keeps_its_votes_when_frames_disagree_on_its_place():
    ground = GroundMap(5, 1000, 0.4)
    for frame, error in enumerate([-8, 6, 0, 9, -4, 3, -9, 7]):
        sight(ground, 40 * frame, weed=(50 + 40 * frame + error, 100))
    assert read(ground, 280).weed.any()


def test_one_sighting_of_crop_holds_with_its_buffer():
    ground = GroundMap(5, 1000, 0.4)
    sight(ground, 0, crop=np.s_[100:130, 100:145])
    for at_mm in range(0, 300, 5):
        sight(ground, at_mm)
    strip = read(ground, 300)
    assert extent(strip, strip.near_crop) == (790, 860, [1, 2])


@pytest.mark.parametrize(
    ("side_mm", "found", "sightings", "spared"),
    [(1, 1, 1, True), (1, 1, 2, True), (1, 1, 3, False), (1, 5, 10, True), (5, 1, 3, True), (10, 1, 6, True)],
)
@pytest.mark.parametrize("first", [True, False])
def test_crop_is_spared_by_its_size_and_its_votes(side_mm, found, sightings, spared, first):
    ground = GroundMap(5, 1000, 0.4)
    for frame in range(sightings):
        top, is_found = 102 + 13 * frame, frame < found if first else frame >= sightings - found
        sight(ground, 13 * frame, crop=np.s_[top : top + side_mm, 102 : 102 + side_mm] if is_found else None)
    assert read(ground, 100).near_crop.any() == spared


def test_a_tiny_crop_seedling_is_spared_when_frames_disagree_on_its_place():
    ground = GroundMap(5, 1000, 0.4)
    for frame, error in enumerate([-8, 6, 0, 9, -4, 3, -9, 7]):
        sight(ground, 40 * frame, crop=(50 + 40 * frame + error, 100))
    strip = read(ground, 280)
    assert extent(strip, strip.near_crop)[:2] == pytest.approx((860, 920), abs=2)


def test_stray_pixels_do_not_add_up_at_a_standstill_but_a_plant_counts():
    ground = GroundMap(5, 1000, 0.4)
    for frame in range(50):
        sight(ground, 0, crop=(100, 100) if frame > 5 else None, votes=frame < 5)
    assert not read(ground).near_crop.any()
    sight(ground, 0, crop=np.s_[100:130, 100:130], votes=False)
    assert read(ground).near_crop.any()


@pytest.mark.parametrize(("scores", "spared"), [([0.3], False), ([0.6], True), ([0.6, 0.3], True)])
def test_one_faint_detection_of_crop_is_outvoted(scores, spared):
    ground, found = GroundMap(5, 1000, 0.4), [Detection("soy", "crop", score, (100, 100, 130, 130)) for score in scores]
    sight(ground, 0, crop=np.s_[100:130, 100:130], detections=found)
    for frame in range(1, 10):
        sight(ground, 20 * frame)
    assert read(ground, 200).near_crop.any() == spared


@pytest.mark.parametrize("heading", [0, 0.7])
@pytest.mark.parametrize(("doubted", "lanes"), [(0, [1, 2, 3, 4, 5, 6]), (155, [3, 4, 5, 6]), (135, [2, 3, 4, 5, 6])])
def test_ground_beside_the_view_or_beside_a_doubted_part_has_the_buffer(heading, doubted, lanes):
    ground, blank, seen = GroundMap(5, 1000, 0.4), np.zeros((480, 640), bool), np.ones((480, 640), bool)
    seen[:, :doubted] = False
    ground.add(Plants(640, 480, blank, blank, seen=seen), VIEW, pose(0, heading))
    strip = LaneReader(Boom(8, 80, 80, 0, 20), 5, 20).read(ground, Motion(0, pose(0, heading), 0, 1000), 0, 1000)
    assert extent(strip, ~strip.unseen)[2] == lanes


def test_ground_within_the_buffer_of_unseen_ground_is_unseen():
    ground = GroundMap(5, 1000, 0.4)
    sight(ground, 0)
    strip = read(ground)
    assert extent(strip, ~strip.unseen) == (480, 920, list(range(8)))


@settings(max_examples=60)
@given(
    st.floats(-math.pi, math.pi),
    st.sampled_from([0, 1 / 3000, -1 / 3000, 1 / 1500]),
    st.sampled_from([0, 800, -500]),
    st.sampled_from([(80, 0), (120, 0), (50, 30)]),
    st.integers(100, 400),
    st.integers(0, 600),
)
def test_the_buffer_follows_each_nozzle_through_a_turn(heading, curvature, axle_mm, footprint_mm, row, column):
    """Against the distance from each nozzle's rectangle to the crop, worked out pose by pose."""
    ground = GroundMap(5, 1000, 0.4)
    sight(ground, 0, crop=np.s_[row : row + 25, column : column + 40], heading=heading)
    motion = Motion(0, pose(0, heading), 0, 1000, 0, curvature, axle_mm)
    strip = LaneReader(Boom(8, 80, *footprint_mm, 20), 5).read(ground, motion, 0, 1000)
    ahead, left = np.meshgrid(940 - row - np.linspace(0, 25, 11), 320 - column - np.linspace(0, 40, 17))
    crop = pose(0, heading).ground_from_robot() @ [ahead.ravel(), left.ravel(), np.ones(ahead.size)]
    for at_mm in range(300, 1000, 7):
        ahead, left, _ = np.linalg.inv(motion.pose_at(at_mm + 0.5).ground_from_robot()) @ crop
        across = (np.abs(left - (280 - 80 * np.arange(8))[:, None]) - footprint_mm[0] / 2).clip(0)
        gaps_mm = np.hypot(across, (np.abs(ahead) - footprint_mm[1] / 2).clip(0)).min(axis=1)
        assert strip.near_crop[at_mm][gaps_mm < 19.3].all()
        assert not strip.near_crop[at_mm][gaps_mm > (22 if not footprint_mm[1] else 35)].any()


def test_overlapping_cameras_add_their_votes():
    ground, weed = GroundMap(5, 1000, 0.4), np.s_[100:130, 100:130]
    sight(ground, 0, weed=weed)
    sight(ground, 0)
    assert read(ground).weed.any()
    sight(ground, 0)
    assert not read(ground).weed.any()


def test_a_band_shows_only_its_own_ground():
    ground, blank = GroundMap(5, 1000, 0.4), np.zeros((60, 320), bool)
    ground.add(Plants(640, 480, blank, blank, rows=(0.25, 0.5)), VIEW, Pose(0))
    strip = read(ground)
    assert extent(strip, ~strip.unseen) == (720, 800, list(range(8)))


def test_one_pixel_of_a_4k_mask_lands_in_its_square():
    weed, crop = np.zeros((2, 2161, 3840), bool)
    weed[1017, 2999] = crop[2160, 7] = True
    ground, view = GroundMap(5, 1500, 0.4), View(640, 360.2, 700, 0, 3840, 2161)
    ground.add(Plants(3840, 2161, weed, crop), view, Pose(2.0, 2.0))
    for flag, pixel in ((WEED, (2999, 1017)), (CROP_EDGE, (7, 2160))):
        square = (view.robot_from_pixels(pixel) + 2) // 5 % len(ground.flags)
        assert np.argwhere(ground.flags & flag).tolist() == [square.tolist()]
