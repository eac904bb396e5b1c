"""Small models with known outputs, and the command line as a user runs it."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

SIDE = 64
ANCHORS = 8 * 8 + 4 * 4 + 2 * 2
NAMES = "{0: 'crop', 1: 'weed'}"


def need(found, reason):
    """A test that lacks its tool is skipped at a desk and fails in CI, where a skip would go unseen."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def constant_model(path, outputs, shape=(1, 3, SIDE, SIDE), **metadata):
    """A model that gives `outputs` whatever it is shown."""
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["mean"], keepdims=0),
        helper.make_node("Sub", ["mean", "mean"], ["zero"]),
    ]
    constants, declared = [], []
    for index, array in enumerate(outputs):
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        constants.append(numpy_helper.from_array(array.astype(np.float32), f"values{index}"))
        nodes.append(helper.make_node("Add", [f"values{index}", "zero"], [f"sum{index}"]))
        nodes.append(helper.make_node("Cast", [f"sum{index}"], [f"output{index}"], to=kind))
        declared.append(helper.make_tensor_value_info(f"output{index}", kind, array.shape))
    image = helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)
    graph = helper.make_graph(nodes, "constant", [image], declared, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {key: value for key, value in {"names": NAMES, **metadata}.items() if value})
    onnx.save(model, path)
    return path


def rows(count, width, *first):
    array = np.zeros((1, count, width), np.float32)
    for index, row in enumerate(first):
        array[0, index] = row
    return array


def raw(width, *first):
    return rows(ANCHORS, width, *first).transpose(0, 2, 1)


def soil(height=480, width=640):
    return np.full((height, width, 3), (80, 100, 120), np.uint8)


def edgeweed_command(*arguments, **options):
    command = [sys.executable, "-m", "edgeweed", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, check=False, **options)


def assert_refused(result, *words):
    assert result.returncode == 2, result.stderr
    errors = [line for line in result.stderr.splitlines() if not line.startswith("back end: ")]
    assert len(errors) == 1, result.stderr
    assert all(word in errors[0] for word in words), errors
