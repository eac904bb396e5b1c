"""What perception does around a GPU back end. ONNX Runtime on the CPU stands in for the engine."""

import numpy as np
import onnx
import pytest

import edgeweed
from edgeweed.backends.choose import GPU_BACKENDS
from edgeweed.backends.host import has_nvidia_gpu
from edgeweed.backends.onnxruntime_cpu import OnnxRuntimeRunner
from edgeweed.compiler.build import BuildOptions, build_model
from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.errors import InputError, ModelOutputError
from edgeweed.rigs.photos import MODELS, PEANUT, photos
from tests.perception.test_layouts import BOX, CENTRED, FRAME, LAYOUTS
from tests.support import assert_refused, constant_model, edgeweed_command, raw

MODEL = MODELS / "yolo11n-peanut.onnx"


@pytest.fixture
def engine(monkeypatch):
    class Engine(OnnxRuntimeRunner):
        spoil, discarded = None, False

        def __init__(self, graph, engines):
            super().__init__(graph, 0)
            self.stages_s = {"execute": 0.0}

        def run(self):
            outputs = super().run()
            if Engine.spoil:
                Engine.spoil(next(output[0] for output in outputs if output.ndim == 3), self.pixels.shape[1:3])
            return outputs

        def discard_engine(self):
            Engine.discarded = True

    monkeypatch.setitem(GPU_BACKENDS, "tensorrt", Engine)
    return Engine


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_keeps_its_weed(tmp_path, engine, name):
    outputs, metadata = LAYOUTS[name]
    plants = edgeweed.load(constant_model(tmp_path / "m.onnx", outputs, **metadata), backend="tensorrt")(FRAME)
    assert [detection.box for detection in plants.detections] == [pytest.approx(BOX)]
    assert "execute" in plants.stages_s


def test_a_padded_frame_gives_the_cpus_boxes(shared, engine):
    image = next(photos(PEANUT))[1][:333]
    ours, theirs = (edgeweed.load(MODEL, backend=name, conf=0.5)(image) for name in ("tensorrt", "onnxruntime"))
    assert len(ours.detections) > 3
    assert np.allclose(*(sorted(d.box for d in plants.detections) for plants in (ours, theirs)), atol=1)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["best.xml", "best.bin", "metadata.yaml"], "is an OpenVINO export.*format=onnx"),
        (["model.ncnn.param", "model.ncnn.bin"], "is an NCNN export.*format=onnx"),
        (["last.safetensors"], "is a folder.*such as .*last.safetensors"),
        ([], "is a folder, not a model; give an ONNX file"),
    ],
)
def test_a_folder_given_as_a_model_is_named_with_the_mend(tmp_path, names, words):
    for name in names:
        (tmp_path / name).touch()
    for path in [tmp_path, *(tmp_path / name for name in names[:1] if "export" in words)]:
        with pytest.raises(InputError, match=words):
            edgeweed.load(path)


def test_a_full_top_k_is_said(tmp_path):
    model = constant_model(tmp_path / "m.onnx", [raw(6, *[(*CENTRED, 0, 0.8)] * 5)])
    for top_k, said in ((6, False), (5, True)):
        built, _ = build_model(
            PerceptionSettings(mode="model", model=model), BuildOptions("fp32", "cpu", None, top_k, tmp_path)
        )
        onnx.save(built, tmp_path / "b.onnx")
        assert ("--top-k" in (edgeweed.load(tmp_path / "b.onnx")(FRAME).doubt or "")) == said


def test_nan_is_not_lost_in_the_choice_of_candidates(tmp_path):
    settings = PerceptionSettings(
        mode="model", model=constant_model(tmp_path / "m.onnx", [raw(6, (*CENTRED, 0, np.nan))])
    )
    with pytest.raises(ModelOutputError):
        build_model(settings, BuildOptions("fp32", "gpu", None, 4, tmp_path))


def test_nan_is_not_lost_where_boxes_are_worked_out_sparsely(shared, tmp_path):
    model = onnx.load(MODEL)
    bias = next(tensor for tensor in model.graph.initializer if tensor.name == "model.23.cv3.1.2.bias")
    bias.raw_data = np.full(2, np.nan, np.float32).tobytes()
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(ModelOutputError):
        edgeweed.load(tmp_path / "m.onnx")(FRAME)


@pytest.mark.skipif(has_nvidia_gpu(), reason="this machine has a GPU")
@pytest.mark.parametrize("backend", GPU_BACKENDS)
def test_a_gpu_back_end_with_no_gpu_is_one_clear_line(tmp_path, backend):
    model = constant_model(tmp_path / "m.onnx", [raw(6)])
    assert_refused(
        edgeweed_command("bench", "--model", model, "--backend", backend),
        {"cuda": "onnxruntime-gpu", "tensorrt": "back end cpu"}[backend],
    )


@pytest.mark.parametrize("backend", ["onnxruntime", "tensorrt"])
def test_an_export_from_a_newer_onnx_than_jetpacks_onnxruntime_runs(shared, tmp_path, engine, backend):
    model = onnx.version_converter.convert_version(onnx.load(MODEL), 22)
    model.ir_version = 11
    onnx.save(model, tmp_path / "m.onnx")
    image = next(photos(PEANUT))[1]
    ours, theirs = (edgeweed.load(path, backend=backend)(image) for path in (tmp_path / "m.onnx", MODEL))
    assert len(ours.detections) == len(theirs.detections) > 3
