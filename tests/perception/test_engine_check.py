"""An engine that is wrong must be refused. ONNX Runtime on the CPU stands in for it, with its outputs spoilt."""

import numpy as np
import pytest

import edgeweed
from edgeweed.core.errors import ModelOutputError
from edgeweed.perception import engine_check
from edgeweed.perception.reference import drawn_plants
from edgeweed.rigs.outside import wait_for
from edgeweed.rigs.photos import MODELS, PEANUT, photos
from tests.perception.test_gpu_path import engine  # noqa: F401
from tests.support import soil

DETECTOR = MODELS / "yolo11n-peanut.onnx"
FIELD = drawn_plants(9, 480, 640)


# Each changes only the class map or the boxes, and leaves every other output right.
def mirror(result, size):
    if result.dtype == np.uint8:
        result[:] = result[:, ::-1].copy()
    else:
        result[:, [0, 2]] = size[1] - result[:, [2, 0]]


def shift_right(result, size):
    if result.dtype == np.uint8:
        result[:] = np.roll(result, round(0.02 * result.shape[1]), 1)
    else:
        result[:, [0, 2]] += 0.02 * size[1]


def shift_down(result, size):
    if result.dtype == np.uint8:
        result[:] = np.roll(result, round(0.02 * result.shape[0]), 0)
    else:
        result[:, [1, 3]] += 0.02 * size[0]


def remove_weeds(result, size):
    if result.dtype == np.uint8:
        result[result == 2] = 0
    else:
        result[result[:, 5] == 1, 4] = 0


@pytest.mark.parametrize("spoil", [mirror, shift_right, shift_down, remove_weeds])
@pytest.mark.parametrize("model", ["starter", "starter-int8", DETECTOR], ids=["fp16", "int8", "detector"])
def test_a_wrong_engine_is_refused_and_thrown_away(request, engine, model, spoil):  # noqa: F811
    if model == DETECTOR:
        request.getfixturevalue("shared")
    engine.spoil = spoil
    with pytest.raises(ModelOutputError, match=r"differs from the CPU on drawn plants, by \d+% in where"):
        edgeweed.load(model, backend="tensorrt")
    assert engine.discarded


def test_an_engine_that_is_wrong_only_on_real_frames_never_answers_one(engine):  # noqa: F811
    see = edgeweed.load("starter", backend="tensorrt")
    see.prepare_live(1)
    engine.spoil = remove_weeds
    for _ in range(2):
        with pytest.raises(ModelOutputError, match="on real frames"):
            see(FIELD)
        engine.spoil = None
    assert engine.discarded


def test_a_robot_that_starts_on_bare_ground_is_checked_once_it_meets_plants(engine, monkeypatch):  # noqa: F811
    monkeypatch.setattr(engine_check, "_THEN_ONE_IN", 4)
    see = edgeweed.load("starter", backend="tensorrt")
    see.prepare_live(1)
    engine.spoil = remove_weeds
    for _ in range(20):
        see(soil())
    with pytest.raises(ModelOutputError, match="where weed is"):
        wait_for(lambda: not see(FIELD))


def test_the_cpu_is_let_go_once_crop_and_weed_have_agreed(engine, monkeypatch):  # noqa: F811
    see = edgeweed.load("starter", backend="tensorrt")
    for _ in range(3):
        see(FIELD)
    monkeypatch.setattr(engine_check.Comparison, "add", None)
    assert all(see(FIELD).weed.any() for _ in range(3))


def test_starter_runs_in_fp16_on_a_gpu_and_finds_the_same(shared, engine):  # noqa: F811
    half, full = edgeweed.load("starter", backend="tensorrt"), edgeweed.load("starter-fp32", backend="onnxruntime")
    assert (half.precision, full.precision) == ("fp16", "fp32")
    pairs = [(half(image).weed, full(image).weed) for _, image in list(photos(PEANUT))[::4]]
    assert sum((a & b).sum() for a, b in pairs) >= 0.99 * sum((a | b).sum() for a, b in pairs) > 0
