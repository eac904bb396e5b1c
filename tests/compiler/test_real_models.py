"""The real models, calibrated on a few photos. benchmarks/accuracy.py uses them all."""

import shutil

import onnx
import pytest

import edgeweed
from edgeweed.backends.choose import CPU_BACKENDS
from edgeweed.compiler.build import BuildOptions, build_model
from edgeweed.config.perception import PerceptionSettings
from edgeweed.graphs.lint import tensorrt_faults
from edgeweed.rigs.photos import MODEL_NAMES, MODELS, PEANUT, PEANUT_TRAIN, agreement, weed_f1
from tests.gpu.rtx import build_with_rtx


@pytest.fixture(scope="module")
def folder(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for path in sorted((PEANUT_TRAIN / "images").iterdir())[::8]:
        shutil.copyfile(path, folder / path.name)
    return folder


def build(name, precision, target, folder):
    settings = PerceptionSettings(mode="model", model=MODELS / f"{name}.onnx")
    built, _ = build_model(settings, BuildOptions(precision, target, folder, 1024, folder / target))
    onnx.save(built, folder / "built.onnx")
    return built


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("name", MODEL_NAMES)
def test_tensorrt_builds_an_engine(folder, name, precision):
    graph = build(name, precision, "gpu", folder)
    assert tensorrt_faults(graph) == []
    assert len(build_with_rtx(graph.SerializeToString())) > 100_000


def test_int8_keeps_its_accuracy_on_every_back_end(folder):
    fp32 = weed_f1(edgeweed.load(MODELS / "yolo11n-peanut.onnx"))
    assert tensorrt_faults(build("yolo11n-peanut", "int8", "cpu", folder)) == []
    for backend in CPU_BACKENDS:
        assert fp32 - weed_f1(edgeweed.load(folder / "built.onnx", backend=backend)) <= 0.01


def test_a_few_photos_do_not_fail_the_gate_on_a_box_at_the_threshold(shared, tmp_path):
    for path in sorted((PEANUT / "images").iterdir())[:17]:
        shutil.copyfile(path, tmp_path / path.name)
    assert any(node.op_type == "QuantizeLinear" for node in build("yolo11n-peanut", "int8", "cpu", tmp_path).graph.node)


def test_candidates_chosen_in_the_graph_give_the_recorded_results(folder, monkeypatch):
    build("yolo11n-seg-peanut", "fp32", "gpu", folder)
    monkeypatch.setattr("edgeweed.perception.network.cut_boxes", lambda *_: None)
    figures = agreement(edgeweed.load(folder / "built.onnx"), "yolo11n-seg-peanut")
    assert figures["worst box px"] <= 1
    assert figures["weed IoU"] >= 0.99
