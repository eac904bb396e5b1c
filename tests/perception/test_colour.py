import cv2
import numpy as np
import pytest

import edgeweed
from edgeweed.core.errors import InputError
from edgeweed.perception.colour import LEVELS_PER_EXG, _otsu, exg_levels
from tests.support import constant_model, raw, soil

GREEN = (40, 120, 60)


@pytest.mark.parametrize(
    ("rgb", "exg"), [((60, 120, 40), 0.6364), ((120, 100, 80), 0), ((0, 255, 0), 2), ((0, 0, 0), 0)]
)
def test_published_values(rgb, exg):
    assert exg_levels(np.array([[rgb[::-1]]], np.uint8))[0, 0] == np.ceil(exg * LEVELS_PER_EXG)


def test_levels_agree_with_exact_arithmetic():
    image = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)
    b, g, r = image.astype(int).transpose(2, 0, 1)
    exact = np.where((g < r) | (g < b), 0, -(-LEVELS_PER_EXG * (2 * g - r - b) // np.maximum(r + g + b, 1)))
    assert np.array_equal(exg_levels(image), exact)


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
