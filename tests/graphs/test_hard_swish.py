import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edgeweed.backends.onnxruntime_cpu import make_session
from edgeweed.graphs.hard_swish import to_hard_swish
from edgeweed.graphs.quantise import Range


def test_the_fit_is_far_closer_to_silu_than_plain_hard_swish():
    x = np.random.default_rng(0).standard_normal((1, 1, 64, 64), np.float32)
    nodes = [
        helper.make_node("Conv", ["x", "one"], ["sum"]),
        helper.make_node("Sigmoid", ["sum"], ["gate"]),
        helper.make_node("Mul", ["sum", "gate"], ["y"]),
    ]
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape)] for name in "xy"]
    graph = helper.make_graph(nodes, "silu", *ends, [numpy_helper.from_array(np.ones((1, 1, 1, 1), np.float32), "one")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    fitted = to_hard_swish(model, {"sum": Range(4, 4, [0], np.quantile(x, np.linspace(0.002, 0.998, 256)).tolist())})
    assert "Sigmoid" not in {node.op_type for node in fitted.graph.node}
    silu = x / (1 + np.exp(-x))
    error = make_session(fitted.SerializeToString()).run(None, {"x": x})[0] - silu
    assert np.mean(error**2) < np.mean((x * (x + 3).clip(0, 6) / 6 - silu) ** 2) / 4
