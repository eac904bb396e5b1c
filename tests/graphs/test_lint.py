import numpy as np
import pytest
from onnx import TensorProto, helper

from edgeweed.graphs.lint import MAX_TOP_K, tensorrt_faults
from tests.gpu.graphs import PRECISIONS, REFUSED_BY_ALL, REFUSED_BY_LINT, detector, graph

BAD = REFUSED_BY_ALL | REFUSED_BY_LINT


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_good_graph_has_no_faults(precision):
    assert tensorrt_faults(detector(precision)) == []


@pytest.mark.parametrize("case", BAD)
def test_a_fault_names_its_node(case):
    model, culprit = BAD[case]
    assert any(culprit in fault for fault in tensorrt_faults(model))


@pytest.mark.parametrize(("k", "faults"), [(MAX_TOP_K, 0), (MAX_TOP_K + 1, 1)])
def test_k_may_come_from_a_constant_node(k, faults):
    body = f"k = Constant<value_ints=[{k}]>() best, places = TopK(row, k)"
    assert len(tensorrt_faults(graph(body, f"float[1,{k}] best", "float[1,5000] row"))) == faults


def test_a_scale_that_underflowed_in_fp16_is_a_fault():
    body = "q = QuantizeLinear(row, scale, zero) out = DequantizeLinear(q, scale, zero)"
    for scale, faults in ((1e-3, 0), (1e-9, 2)):
        model = graph(body, "float16[1,8] out", "float16[1,8] row", scale=np.float16(scale), zero=np.int8(0))
        assert len(tensorrt_faults(model)) == faults


def test_a_fault_inside_a_branch_is_found():
    body = """out = If(flag) <
        then_branch = yes () => (int64[2,n] found) { found = NonZero(row) },
        else_branch = no () => (int64[2,n] same) { same = Cast<to=7>(row) }>"""
    (fault,) = tensorrt_faults(graph(body, "int64[2,n] out", "float[2,8] row, bool[1] flag"))
    assert fault.startswith("NonZero found")


def test_stale_types_are_ignored_and_the_model_is_left_alone():
    model = detector("fp16")
    model.graph.value_info.append(helper.make_tensor_value_info("planes", TensorProto.FLOAT, [1, 3, 8, 8]))
    before = model.SerializeToString()
    assert tensorrt_faults(model) == []
    assert model.SerializeToString() == before
