import onnx
import pytest

import edgeweed
from edgeweed.backends.choose import GPU_BACKENDS
from edgeweed.backends.onnxruntime_cpu import OnnxRuntimeRunner
from edgeweed.core.errors import InputError
from edgeweed.graphs.lint import tensorrt_faults
from tests.gpu.graphs import PRECISIONS, REFUSED_BY_ALL, detector
from tests.gpu.rtx import build_with_rtx


@pytest.mark.parametrize("precision", PRECISIONS)
def test_each_precision_builds(precision):
    engine = build_with_rtx(detector(precision).SerializeToString())
    assert b"pixels" in engine
    assert b"scores" in engine


@pytest.mark.parametrize("case", REFUSED_BY_ALL)
def test_a_bad_graph_is_refused_in_one_line_with_the_reason(case):
    with pytest.raises(InputError, match=r"^TensorRT cannot build it \(.{20,}\); .*$") as refusal:
        build_with_rtx(REFUSED_BY_ALL[case][0].SerializeToString())
    assert "gave no reason" not in str(refusal.value)


def test_the_refusal_names_the_node():
    with pytest.raises(InputError, match="node the_bad"):
        build_with_rtx(REFUSED_BY_ALL["antialiased resize"][0].SerializeToString())


def test_what_is_not_onnx_is_refused():
    with pytest.raises(InputError, match="cannot build"):
        build_with_rtx(b"not a model")


@pytest.mark.parametrize("name", ["starter", "starter-int8"])
def test_both_of_starters_engines_build(monkeypatch, name):
    graphs = []
    monkeypatch.setitem(GPU_BACKENDS, "tensorrt", lambda graph, _: graphs.append(graph) or OnnxRuntimeRunner(graph, 1))
    edgeweed.load(name, backend="tensorrt").compile_bands()
    assert [tensorrt_faults(onnx.load_from_string(graph)) for graph in graphs] == [[], []]
    assert all(len(build_with_rtx(graph)) > 100_000 for graph in graphs)
