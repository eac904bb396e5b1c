"""Fitted INT8 weights and centred levels, on small random networks."""

import cv2
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from edgeweed.backends.choose import CPU_BACKENDS, start_backend
from edgeweed.compiler.ranges import measure_ranges
from edgeweed.compiler.recipe import PrecisionPlan
from edgeweed.compiler.reconstruct import Reconstruction
from edgeweed.core.vision.manifest import Manifest
from edgeweed.graphs.editor import Editor
from edgeweed.graphs.fuse_input import fuse_input
from edgeweed.graphs.lint import tensorrt_faults
from edgeweed.graphs.quantise import WEIGHT_LEVELS, nearest_weights, with_weights
from edgeweed.perception.model_file import Graph
from edgeweed.perception.reference import pattern

MANIFEST = Manifest(classes=("weed",), height_px=48, width_px=64)
*PHOTOS, UNSEEN = (cv2.resize(pattern(seed), (64, 48), interpolation=cv2.INTER_AREA) for seed in range(9))
WIDTH, LAYERS = 12, ("conv0", "conv1", "conv2")


def network(middle, kernel=(3, 3), activation="SiLU"):
    """Three convolutions, the second with the attributes in `middle`."""
    random, nodes, weights, name = np.random.default_rng(0), [], [], "images"
    shapes = [(WIDTH, 3, 3, 3), (WIDTH, WIDTH // middle.get("group", 1), *kernel), (4, WIDTH, 1, 1)]
    for index, shape in enumerate(shapes):
        values = random.standard_normal(shape) * 3 / np.sqrt(np.prod(shape[1:]))
        weights.append(numpy_helper.from_array(values.astype(np.float32), f"w{index}"))
        nodes.append(helper.make_node("Conv", [name, f"w{index}"], [name := f"conv{index}"], **[{}, middle, {}][index]))
        if index < 2 and activation == "SiLU":
            nodes.append(helper.make_node("Sigmoid", [name], [f"gate{index}"]))
            nodes.append(helper.make_node("Mul", [name, f"gate{index}"], [name := f"act{index}"]))
        elif index < 2:
            nodes.append(helper.make_node(activation, [name], [name := f"act{index}"]))
    image = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 48, 64])
    output = helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4, None, None])
    graph = helper.make_graph(nodes, "random", [image], [output], weights)
    return fuse_input(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9), 48, 64)


def plan_for(model, target="cpu"):
    return PrecisionPlan(Graph(model, "semantic", None), measure_ranges(model, PHOTOS, MANIFEST), "int8", target)


def run(model, backend="onnxruntime"):
    runner = start_backend(backend, model.SerializeToString(), 1)[1]
    runner.pixels[0] = UNSEEN
    return runner.run()[0].copy()


def error(lowered, model, backend="onnxruntime"):
    return np.sqrt(np.mean((run(lowered, backend) - run(model)) ** 2))


@pytest.mark.parametrize(
    ("middle", "kernel"),
    [
        ({"pads": [1] * 4}, (3, 3)),
        ({"pads": [0, 2, 1, 1], "strides": [2, 1]}, (2, 4)),
        ({"pads": [2] * 4, "dilations": [2, 2], "group": 3}, (3, 3)),
        ({"pads": [1] * 4, "group": WIDTH}, (3, 3)),
        ({"auto_pad": "SAME_UPPER", "strides": [2, 2]}, (3, 3)),
        ({"auto_pad": "SAME_LOWER", "strides": [2, 2]}, (3, 3)),
    ],
)
def test_fitted_weights_beat_plain_rounding_on_a_new_photo_for_every_kind_of_convolution(middle, kernel):
    ranges = measure_ranges(model := network(middle, kernel), PHOTOS, MANIFEST)
    plain = {name: nearest_weights(Editor(model, ""), name, ranges) for name in LAYERS}
    fitted = Reconstruction(model, LAYERS, PHOTOS, MANIFEST).fit(model, LAYERS, {})
    assert error(with_weights(model, fitted), model) < 0.75 * error(with_weights(model, plain), model)
    assert max(np.abs(layer.levels).max() for layer in fitted.values()) == WEIGHT_LEVELS


def test_later_layers_make_up_for_an_earlier_ones_error():
    editor = Editor(model := network({"pads": [1] * 4}), "")
    first = editor.producer["conv0"]
    first.input[1] = editor.constant(editor.value(first.input[1]) * np.float32(0.9))
    damaged = editor.finish()
    fitted = Reconstruction(model, LAYERS, PHOTOS, MANIFEST).fit(damaged, LAYERS[1:], {})
    assert error(with_weights(damaged, fitted), model) < 0.2 * error(damaged, model)


def test_centred_levels_round_silu_more_finely_on_every_back_end_and_pass_the_lint():
    plan = plan_for(model := network({"pads": [1] * 4}))
    centred = plan.apply(plan.fit((), (), PHOTOS, MANIFEST))
    plan._centred = False
    about_zero = plan.apply(plan.fit((), (), PHOTOS, MANIFEST))
    assert tensorrt_faults(centred) == []
    for backend in CPU_BACKENDS:
        assert error(centred, model, backend) < 0.7 * error(about_zero, model)


def test_hard_swish_in_a_fitted_network_stays_near_silu():
    plan = plan_for(model := network({"pads": [1] * 4}))
    quick = plan.apply(plan.fit((), ("conv0", "conv1"), PHOTOS, MANIFEST))
    assert "Sigmoid" not in {node.op_type for node in quick.graph.node}
    for backend in CPU_BACKENDS:
        assert error(quick, model, backend) < 0.03 * run(model).std()


@pytest.mark.parametrize(("activation", "target"), [("Relu", "cpu"), ("SiLU", "gpu")])
def test_where_tensorrt_will_run_it_a_convolution_reads_its_dequantiser_directly(activation, target):
    plan = plan_for(network({}, activation=activation), target)
    nodes = plan.apply(plan.fit((), (), PHOTOS, MANIFEST)).graph.node
    makers = {node.output[0]: node.op_type for node in nodes}
    assert [makers[node.input[0]] for node in nodes if node.op_type == "Conv"][1:] == ["DequantizeLinear"] * 2
