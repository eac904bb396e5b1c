"""The real models, calibrated on a few photos. benchmarks/int8.py uses them all."""

import shutil
from collections import defaultdict

import onnx
import pytest

import edgeweed
from edgeweed.backends.choose import CPU_BACKENDS
from edgeweed.compiler.build import BuildOptions, build_model
from edgeweed.compiler.scores import Masks, compare
from edgeweed.config.perception import PerceptionSettings
from edgeweed.graphs.built import stamped_manifest
from edgeweed.graphs.lint import tensorrt_faults
from edgeweed.rigs.photos import MODEL_NAMES, MODELS, PEANUT, PEANUT_TRAIN, agreement, photos, weed_f1
from tests.gpu.rtx import build_with_rtx

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for path in sorted((PEANUT_TRAIN / "images").iterdir())[::8]:
        shutil.copyfile(path, folder / path.name)
    return folder


@pytest.fixture
def hasty(monkeypatch):
    """Fewer pictures to fit and to gate on than a user's build has, which makes it less accurate but quick."""
    monkeypatch.setattr("edgeweed.compiler.ranges._FEWEST_PICTURES", 0)
    monkeypatch.setattr("edgeweed.compiler.reconstruct._MOST_PICTURES", 6)
    monkeypatch.setattr("edgeweed.compiler.gate._FEWEST_PICTURES", defaultdict(int))


def build(name, precision, target, folder):
    settings = PerceptionSettings(mode="model", model=MODELS / f"{name}.onnx")
    built, _ = build_model(settings, BuildOptions(precision, target, folder, 1024, folder / target))
    onnx.save(built, folder / "built.onnx")
    return built


@pytest.mark.parametrize("precision", ["int8", "fp16", "fp32"])
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_tensorrt_builds_an_engine(hasty, folder, name, precision):
    graph = build(name, precision, "gpu", folder)
    assert tensorrt_faults(graph) == []
    assert len(build_with_rtx(graph.SerializeToString())) > 100_000


def test_int8_keeps_its_accuracy_on_every_back_end(hasty, folder):
    fp32 = weed_f1(edgeweed.load(MODELS / "yolo11n-peanut.onnx"))
    built = build("yolo11n-peanut", "int8", "cpu", folder)
    assert tensorrt_faults(built) == []
    assert stamped_manifest(built).build.float_layers == ()
    for backend in CPU_BACKENDS:
        assert fp32 - weed_f1(edgeweed.load(folder / "built.onnx", backend=backend)) <= 0.01
    sees = [
        edgeweed.load(path, picture_checks="off") for path in (folder / "built.onnx", MODELS / "yolo11n-peanut.onnx")
    ]
    found = ([see(image) for see in sees] for _, image in photos(PEANUT))
    scores = compare(((*(Masks(each.weed, each.crop) for each in pair), None) for pair in found), "int8")
    assert not any(score.fails for score in scores)
    assert {score.name: score.value for score in scores}["weed cell F1"] >= 0.97


def test_a_few_photos_do_not_fail_the_gate_on_a_box_at_the_threshold(shared, hasty, tmp_path):
    for path in sorted((PEANUT / "images").iterdir())[:17]:
        shutil.copyfile(path, tmp_path / path.name)
    assert stamped_manifest(build("yolo11n-peanut", "int8", "cpu", tmp_path)).build.float_layers == ()


def test_candidates_chosen_in_the_graph_give_the_recorded_results(folder, monkeypatch):
    build("yolo11n-seg-peanut", "fp32", "gpu", folder)
    monkeypatch.setattr("edgeweed.perception.network.cut_boxes", lambda *_: None)
    figures = agreement(edgeweed.load(folder / "built.onnx"), "yolo11n-seg-peanut")
    assert figures["worst box px"] <= 1
    assert figures["weed IoU"] >= 0.99
