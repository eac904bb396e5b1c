import numpy as np
import onnx
import pytest

from edgeweed.backends.onnxruntime_cpu import OnnxRuntimeRunner
from edgeweed.backends.two_stage import TwoStageRunner
from edgeweed.graphs.fuse_input import fuse_input
from edgeweed.graphs.health import add_health
from edgeweed.graphs.sparse_boxes import cut_boxes
from edgeweed.rigs.photos import MODELS, PEANUT, photos

pytestmark = pytest.mark.usefixtures("shared")


def fused(name):
    return add_health(fuse_input(onnx.load(MODELS / f"{name}.onnx"), 384, 512))


@pytest.mark.parametrize("conf", [0.0, 0.25, 0.999])
@pytest.mark.parametrize("name", ["yolo11n-peanut", "yolo11n-seg-peanut"])
def test_the_columns_that_matter_are_those_of_the_whole_graph(name, conf):
    model = fused(name)
    cut = cut_boxes(model, "output0")
    whole = OnnxRuntimeRunner(model.SerializeToString(), 0)
    sparse = TwoStageRunner(OnnxRuntimeRunner(cut.trunk.SerializeToString(), 0), cut.tail.SerializeToString(), conf)
    whole.pixels[0] = sparse.pixels[0] = next(photos(PEANUT))[1][:384, :512]
    expected, found = (runner.run()[0][0] for runner in (whole, sparse))
    expected = expected[:, expected[4:6].max(axis=0) >= conf]
    assert found.shape[1] <= expected.shape[1] + 3
    assert np.allclose(found[:, found[4:6].max(axis=0) >= conf], expected, atol=1e-3)


def test_a_head_that_mixes_anchors_is_left_alone():
    model = fused("yolo11n-peanut")
    next(node for node in model.graph.node if node.name == "/model.23/dfl/Softmax").attribute[0].i = 3
    assert cut_boxes(model, "output0") is None
