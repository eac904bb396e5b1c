import pytest

import edgeweed
from edgeweed.backends.choose import CPU_BACKENDS
from edgeweed.rigs.photos import BEET, MODEL_NAMES, MODELS, PEANUT, agreement, vegetation_score

pytestmark = pytest.mark.usefixtures("shared")


@pytest.mark.parametrize("backend", CPU_BACKENDS)
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_results_are_those_recorded_from_ultralytics(name, backend):
    figures = agreement(edgeweed.load(MODELS / f"{name}.onnx", backend=backend), name)
    if "sem" not in name:
        assert figures["worst box px"] <= 1
        assert figures["worst score"] <= 0.01
    if name != "yolo11n-peanut":
        assert min(figures["weed IoU"], figures["crop IoU"]) >= 0.95


def test_green_finds_vegetation():
    assert vegetation_score(edgeweed.load(mode="green"), PEANUT).f1 >= 0.83


def test_green_leaves_dark_soil_alone():
    assert vegetation_score(edgeweed.load(mode="green"), BEET).empty_marked_share <= 0.005
