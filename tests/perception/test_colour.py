import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import edgeweed
from edgeweed.core.errors import InputError
from edgeweed.core.masks.bits import Bits
from edgeweed.core.masks.regions import Regions
from edgeweed.perception.colour import (
    LEVELS_PER_EXG,
    _count_levels,
    _otsu,
    _write_green,
    exg_levels,
    vegetation_outside,
)
from edgeweed.rigs.photos import MODELS, PEANUT, photos
from edgeweed.rigs.plain_colour import plain_cells
from tests.support import constant_model, raw, soil

GREEN = (40, 120, 60)


@pytest.mark.parametrize(
    ("rgb", "exg"), [((60, 120, 40), 0.6364), ((120, 100, 80), 0), ((0, 255, 0), 2), ((0, 0, 0), 0)]
)
def test_published_values(rgb, exg):
    assert exg_levels(np.array([[rgb[::-1]]], np.uint8))[0, 0] == np.ceil(exg * LEVELS_PER_EXG)


def test_levels_agree_with_exact_arithmetic():
    image = np.random.default_rng(0).integers(0, 256, (400, 399, 3), np.uint8)
    b, g, r = image.astype(int).transpose(2, 0, 1)
    exact = np.where((g < r) | (g < b), 0, -(-LEVELS_PER_EXG * (2 * g - r - b) // np.maximum(r + g + b, 1)))
    spared = np.zeros((400, 399), bool)
    spared[50:90], spared[200:, 100:370] = True, True
    levels = exg_levels(image, spared)
    assert np.array_equal(levels, exact * ~spared)
    assert np.array_equal(_count_levels(levels.ravel()[3:]).sum(axis=0), np.bincount(levels.ravel()[3:], minlength=256))


def test_otsu_agrees_with_opencv():
    random = np.random.default_rng(0)
    levels = np.concatenate([random.normal(40, 15, 9000), random.normal(110, 25, 2000)]).clip(0, 255).astype(np.uint8)
    assert _otsu(np.bincount(levels, minlength=256)) == cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0]


@pytest.fixture
def indirect(tmp_path):
    """Crop at x, y 100 to 200, and a class with no role at 400 to 500, of a 640 px square."""
    output = raw(6, (15, 15, 10, 10, 0.9, 0), (45, 45, 10, 10, 0, 0.9))
    model = constant_model(tmp_path / "m.onnx", [output], names="['lettuce', 'marker']")
    return edgeweed.load(model, mode="indirect", crop=["lettuce"], backend="onnxruntime")


def test_indirect_spares_the_crop_its_margin_and_classes_with_no_role(indirect):
    image = soil(640, 640)
    image[100:200, 100:260] = image[400:500, 400:500] = GREEN
    expected = np.zeros((640, 640), bool)
    expected[100:200, 215:260] = True
    assert np.array_equal(indirect(image).weed_mask, expected)


def test_indirect_keeps_exactly_150_pixels(indirect):
    image = soil(640, 640)
    image[10:20, 300:315] = image[300:310, 20:35] = GREEN
    image[300, 20] = image[0, 0]
    assert np.argwhere(indirect(image).weed_cells(6, 8, "centroid")).tolist() == [[0, 3]]


def test_faintly_green_soil_is_under_the_floor(indirect):
    image = np.full((640, 640, 3), 100, np.uint8)
    image[:, 320:, 1] = 106
    assert not indirect(image).weed_mask.any()


def test_indirect_needs_a_crop_class(tmp_path):
    with pytest.raises(InputError, match="needs a crop class"):
        edgeweed.load(constant_model(tmp_path / "m.onnx", [raw(5)], names="['lettuce']"), mode="indirect")


def test_green_finds_a_plant_in_any_light_and_nothing_in_dark_noise():
    see, image = edgeweed.load(mode="green"), soil()
    image[100:130, 100:130] = GREEN
    for lit in (image, image // 4, image[:, ::-1]):
        assert see(lit).weed_mask.sum() == 900
    noise = cv2.resize(np.random.default_rng(0).integers(0, 7, (30, 40, 3), np.uint8), (640, 480))
    assert not see(noise).weed_mask.any()


@pytest.mark.parametrize(
    "frame", [None, np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)]
)
def test_a_wrong_frame_is_named(frame):
    with pytest.raises(InputError, match="uint8"):
        edgeweed.load(mode="green")(frame)


def test_the_quick_test_of_each_pixel_agrees_with_its_level():
    image = np.random.default_rng(1).integers(0, 256, (300, 300, 3), np.uint8)
    excess = image.astype(int) @ (-1, 2, -1)
    for level in (0, 12, 85, 86, 150, 239):
        green = np.empty(image.shape[:2], np.uint8)
        _write_green(image.ravel(), level, 14, green.ravel())
        assert np.array_equal(green, (exg_levels(image) > level) & (excess >= 14))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(1, 30), st.sampled_from([1, 7, 63, 64, 65, 128, 150]), st.floats(0, 1), st.integers(0, 99))
def test_regions_opening_and_closing_agree_with_opencv(height, width, share, seed):
    mask = np.random.default_rng(seed).random((height, width)) < share
    _, labels, stats, centroids = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)
    areas, regions = stats[:, cv2.CC_STAT_AREA], Regions(Bits.of(mask))
    found = sorted(zip(regions.areas_px, *np.round(regions.centroids(), 6), strict=True))
    assert found == sorted(zip(areas[1:], *np.round(centroids[1:].T, 6), strict=True))
    assert np.array_equal(regions.paint(regions.areas_px >= 4, ~mask), mask & (areas >= 4)[labels])
    expected = mask.view(np.uint8)
    for operation in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE):
        expected = cv2.morphologyEx(expected, operation, np.ones((3, 3), np.uint8))
    (bits := Bits.of(mask)).open_and_close()
    assert np.array_equal(bits.words, Bits.of(expected).words)


def test_the_published_rule_gives_the_cells_of_plain_numpy(shared):
    see = edgeweed.load(
        MODELS / "yolo11n-peanut.onnx", mode="indirect", exg_threshold="otsu", backend="onnxruntime", threads=1
    )
    marked = 0
    for _, photo in itertools.islice(photos(PEANUT), 0, 3):
        plants = see(image := cv2.resize(photo, (897, 671)))
        expected = plain_cells(image, [found.box for found in plants.detections if found.role == "crop"])
        assert np.array_equal(plants.weed_cells(6, 8, "centroid"), expected)
        marked += expected.sum()
    assert marked > 5


def test_deep_shade_hides_a_pale_weed_only_from_the_published_rule():
    image, spared = soil(), np.zeros((480, 640), bool)
    image[:100], image[300:330, 300:330] = (1, 5, 1), (110, 150, 125)
    assert np.argwhere(vegetation_outside(image, spared, None, 150))[[0, -1]].tolist() == [[300, 300], [329, 329]]
    assert not vegetation_outside(image, spared, "otsu", 150)[100:].any()


@pytest.mark.parametrize(
    ("rule", "words"), [("otsu", "give a number"), ("Otsu", "exg_threshold = 'Otsu'"), (3, "than 2")]
)
def test_a_threshold_that_green_cannot_use(rule, words):
    with pytest.raises(InputError, match=words):
        edgeweed.load(mode="green", exg_threshold=rule)
