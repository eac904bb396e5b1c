import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import edgeweed
from edgeweed.backends.onnxruntime_cpu import OnnxRuntimeRunner, make_session
from edgeweed.backends.onnxruntime_int8 import in_integers
from edgeweed.graphs.fuse_input import PIXELS
from edgeweed.perception.reference import drawn_plants
from edgeweed.perception.starter import FLOAT_FILE, INT8_FILE


def count(model, op_type):
    return sum(node.op_type == op_type for node in model.graph.node)


def test_the_starter_is_int8_on_onnx_runtime_and_only_its_last_layers_are_float():
    assert edgeweed.load("starter", backend="onnxruntime").precision == "int8"
    model = in_integers(onnx.load(INT8_FILE))
    assert (count(model, "QLinearConv"), count(model, "Conv")) == (11, 2)


@pytest.mark.parametrize("picture", ["plants", "noise, which drives layers past their ranges"])
def test_it_gives_what_the_file_says(picture):
    noise = np.random.default_rng(0).integers(0, 2, (48, 64, 3), np.uint8).repeat(8, 0).repeat(8, 1) * 255
    runner = OnnxRuntimeRunner(INT8_FILE.read_bytes(), 1)
    runner.pixels[0] = drawn_plants(1, 384, 512) if picture == "plants" else noise
    classes, _, health = make_session(INT8_FILE.read_bytes(), 1).run(None, {PIXELS: runner.pixels})
    found = runner.run()
    assert len(np.unique(classes)) > 1
    assert (found[0] == classes).mean() > 0.99
    assert found[2] == pytest.approx(health, rel=0.01)


def test_weights_that_could_overflow_stay_in_float():
    model = onnx.load(INT8_FILE)
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 4:
            tensor.CopyFrom(numpy_helper.from_array(2 * numpy_helper.to_array(tensor), tensor.name))
    assert count(in_integers(model), "QLinearConv") == 0


def test_a_float_model_is_left_alone():
    assert in_integers(model := onnx.load(FLOAT_FILE)) is model
