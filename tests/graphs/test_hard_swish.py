from statistics import NormalDist

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from edgeweed.backends.onnxruntime_cpu import make_session
from edgeweed.graphs.hard_swish import fit_curve, to_hard_swish
from edgeweed.graphs.quantise import NORMAL_SCORES, Range


@pytest.mark.parametrize("spread", [0.5, 1, 2])
def test_the_fit_is_far_closer_to_silu_than_plain_hard_swish(spread):
    x = spread * np.random.default_rng(0).standard_normal((1, 1, 128, 128), np.float32)
    nodes = [
        helper.make_node("Conv", ["x", "one"], ["sum"]),
        helper.make_node("Sigmoid", ["sum"], ["gate"]),
        helper.make_node("Mul", ["sum", "gate"], ["y"]),
    ]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape)] for name in "xy"]
    graph = helper.make_graph(nodes, "silu", *ends, [numpy_helper.from_array(np.ones((1, 1, 1, 1), np.float32), "one")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    quantiles = np.quantile(x, [NormalDist().cdf(score) for score in NORMAL_SCORES]).tolist()
    fitted = to_hard_swish(model, {"sum": fit_curve(Range(4, 4, [0], quantiles))})
    assert "Sigmoid" not in {node.op_type for node in fitted.graph.node}
    silu = x / (1 + np.exp(-x))
    error = make_session(fitted.SerializeToString()).run(None, {"x": x})[0] - silu
    assert np.mean(error**2) < np.mean((x * (x + 3).clip(0, 6) / 6 - silu) ** 2) / 12
