"""Each key of [perception] works in the chosen mode, or is refused."""

import cv2
import numpy as np
import pytest

import edgeweed
from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.errors import InputError
from tests.perception.test_picture_checks import CROP_ROW, WEED_ROW, detector
from tests.support import soil

# The frame is 640 mm wide, and ten times the model's input. The weed's box is 360 by 400 mm, 40 mm from the crop's.
SCALE = {"view_width_mm": 640}


@pytest.mark.parametrize(
    ("keys", "weed_mm2"),
    [
        ({}, 144_000),
        ({"min_weed_mm2": 140_000}, 144_000),
        ({"min_weed_mm2": 150_000}, 0),
        ({"crop_margin_mm": 30}, 144_000),
        ({"crop_margin_mm": 140}, 144_000 - 100 * 300),
        ({"exg_threshold": 0.1}, 100 * 100),
        ({"exg_threshold": "otsu"}, 100 * 100),
    ],
)
def test_the_colour_modes_keys_take_weed_from_a_model(tmp_path, keys, weed_mm2):
    frame = cv2.rectangle(soil(), (400, 200), (499, 299), (40, 170, 60), cv2.FILLED)
    plants = detector(tmp_path, CROP_ROW, WEED_ROW, **SCALE, **keys)(frame)
    assert plants.weed_mask.sum() == pytest.approx(weed_mm2, rel=0.01)
    assert np.array_equal(plants.class_mask("weed"), plants.weed_mask)


def test_a_survey_keeps_the_weed_that_weed_conf_keeps(tmp_path):
    see = detector(tmp_path, (*WEED_ROW[:4], 0.15, 1), weed_conf=0.1)
    assert see.survey(soil()).plants(0.25).weed_mask.sum() == see(soil()).weed_mask.sum() > 0


@pytest.mark.parametrize(
    "keys", [{"conf": 0.5}, {"weed": ["dock"]}, {"crop_margin_mm": 20}, {"backend": "tensorrt"}, {"layout": "raw"}]
)
def test_green_refuses_a_models_keys_but_its_recordings_open(keys):
    PerceptionSettings(mode="green", **keys)
    with pytest.raises(InputError, match=f'{next(iter(keys))} has no effect in mode "green"; remove'):
        edgeweed.load(mode="green", **keys)


def test_indirect_refuses_weed_conf(tmp_path):
    with pytest.raises(InputError, match="weed_conf has no effect"):
        detector(tmp_path, CROP_ROW, mode="indirect", weed_conf=0.5)


def test_the_defaults_that_a_recording_stores_are_not_refused():
    stored = {"weed": [], "backend": "auto", "conf": 0.25, "iou": 0.7, "min_weed_mm2": 10.8, "crop_margin_mm": 4.0}
    assert edgeweed.load(mode="green", **stored)(soil()).doubt is None
