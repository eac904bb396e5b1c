import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweed.core.latency import Histogram
from edgeweed.core.mailbox import LatestMailbox
from edgeweed.core.masks.cells import coverage, touched_cells
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.vision.plants import Plants


@given(st.integers(12, 90), st.integers(12, 90), st.integers(1, 12), st.integers(1, 12), st.data())
def test_a_pixel_lies_in_exactly_the_cell_of_the_published_formula(height, width, rows, columns, data):
    y, x = data.draw(st.integers(0, height - 1)), data.draw(st.integers(0, width - 1))
    mask = np.zeros((height, width), bool)
    mask[y, x] = True
    assert np.argwhere(coverage(mask, rows, columns)).tolist() == [[rows * y // height, columns * x // width]]
    assert np.array_equal(touched_cells(mask, rows, columns), coverage(mask, rows, columns) > 0)


def test_a_grid_finer_than_the_raster_has_no_holes():
    assert (coverage(np.ones((3, 3), bool), 10, 10) == 1).all()
    assert touched_cells(np.ones((3, 3), bool), 10, 10).all()


def test_area_marks_every_cell_and_centroid_marks_one():
    weed = np.zeros((60, 80), bool)
    weed[12:18, 12:39] = True
    plants = Plants(640, 480, weed, ~weed)
    assert np.argwhere(plants.weed_cells(6, 8)).tolist() == [[1, 1], [1, 2], [1, 3]]
    assert np.argwhere(plants.weed_cells(6, 8, "centroid")).tolist() == [[1, 2]]
    assert plants.weed_mask.dtype == bool
    assert plants.weed_mask.shape == (480, 640)
    assert plants.weed_mask.sum() == weed.sum() * 64


def test_percentiles_are_within_one_percent():
    histogram = Histogram()
    for ms in range(1, 1001):
        histogram.add(ms / 1000)
    assert histogram.summary_ms() == pytest.approx(
        {"p50": 500, "p95": 950, "p99": 990, "max": 1000, "count": 1000}, 0.01
    )


def test_the_newest_value_wins():
    box = LatestMailbox()
    box.put("old")
    box.put("new")
    assert [box.take(0), box.take(0)] == ["new", None]


def test_a_braking_robot_stops_and_never_reaches_ground_beyond():
    motion = Motion(10.0, Pose(0), 0, speed_mm_s=1000, accel_mm_s2=-1000)
    assert motion.advance_mm(5) == 500
    assert motion.reaches_host_s(375) == pytest.approx(10.5)
    assert motion.reaches_host_s(501) == math.inf
