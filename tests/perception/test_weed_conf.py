import numpy as np
import onnx
import pytest

import edgeweed
from edgeweed.backends.choose import CPU_BACKENDS
from edgeweed.config.tuning import knobs
from edgeweed.core.errors import InputError
from edgeweed.perception.starter import FLOAT_FILE, INT8_FILE
from edgeweed.sim.robot import robot_config
from tests.support import SIDE, constant_model, soil

# Soil, crop and weed in four stripes: weeds that are less and less sure, and then crop.
STRIPES = [(0.4, 0.02, 0.58), (0.3, 0.15, 0.55), (0.05, 0.4, 0.55), (0.05, 0.55, 0.4)]


def striped_model(tmp_path, other_weeds=0):
    shares = np.pad(np.float32(STRIPES), ((0, 0), (0, other_weeds)), constant_values=1e-6)
    logits = np.log(shares).T.repeat(SIDE // 4, axis=1)[None, :, None].repeat(SIDE, axis=2)
    names = ["soil", "crop", "weed", *(f"w{index}" for index in range(other_weeds))]
    return constant_model(tmp_path / "m.onnx", [logits], task="semantic", names=str(names))


@pytest.mark.parametrize("backend", CPU_BACKENDS)
@pytest.mark.parametrize("other_weeds", [0, 7])
def test_a_weed_needs_crop_to_be_improbable_and_crop_is_found_as_before(tmp_path, backend, other_weeds):
    see = edgeweed.load(striped_model(tmp_path, other_weeds), backend=backend)
    for weed_conf, weeds in ((None, 3), (0.5, 3), (0.8, 2), (0.9, 1), (0.99, 0)):
        see.settings = see.settings.model_copy(update={"weed_conf": weed_conf})  # as the dashboard tunes it
        plants = see(soil(SIDE, SIDE))
        assert plants.weed_mask[0, SIDE // 8 :: SIDE // 4].tolist() == [stripe < weeds for stripe in range(4)]
        assert plants.crop_mask[0, SIDE // 8 :: SIDE // 4].tolist() == [False, False, False, True]


def test_a_model_that_ends_in_a_softmax_gives_the_same(tmp_path):
    model = onnx.load(path := striped_model(tmp_path))
    model.graph.node[-1].output[0] = "logits"
    model.graph.node.append(onnx.helper.make_node("Softmax", ["logits"], ["output0"], axis=1))
    onnx.save(model, path)
    assert edgeweed.load(path, weed_conf=0.9)(soil(SIDE, SIDE)).weed_mask.mean() == 0.25


def test_it_is_refused_where_it_could_do_nothing(tmp_path):
    classes = np.zeros((1, SIDE, SIDE), np.uint8)
    model = constant_model(tmp_path / "m.onnx", [classes], task="semantic", names="['soil', 'crop', 'weed']")
    assert not edgeweed.load(model).weighs_crop
    with pytest.raises(InputError, match="weed_conf has no effect"):
        edgeweed.load(model, weed_conf=0.9)


def test_a_built_file_does_not_weigh_a_class_that_is_no_longer_crop():
    assert edgeweed.load(INT8_FILE).weighs_crop
    assert not edgeweed.load(INT8_FILE, crop="weed", weed="crop").weighs_crop
    assert edgeweed.load(FLOAT_FILE, crop="weed", weed="crop", backend="onnxruntime").weighs_crop


def test_the_dashboard_has_the_knob_only_where_it_works():
    config = robot_config(perception={"mode": "model", "model": "starter"})
    assert [knob.low for knob in knobs(config, False, weighs_crop=True) if knob.key == "weed_conf"] == [0.5]
    assert "weed_conf" not in [knob.key for knob in knobs(config, False, weighs_crop=False)]
