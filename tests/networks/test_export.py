import json
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from typer.testing import CliRunner

import edgeweed
from edgeweed.backends.onnxruntime_cpu import make_session
from edgeweed.backends.torch_runner import TorchRunner
from edgeweed.cli.main import app
from edgeweed.core.errors import EdgeweedError, InputError, ModelOutputError
from edgeweed.graphs.editor import Editor
from edgeweed.graphs.fp16 import to_fp16
from edgeweed.graphs.head import find_head
from edgeweed.graphs.lint import tensorrt_faults
from edgeweed.networks.checkpoint import load_checkpoint, save_checkpoint
from edgeweed.networks.conv import fold
from edgeweed.networks.deployed import runtime_outputs
from edgeweed.perception.reference import pattern
from edgeweed.rigs.photos import PUBLISHED
from edgeweed.rigs.stand_ins import pictures, stand_in
from edgeweed.training import export


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.mark.parametrize("name", PUBLISHED)
def test_onnx_equals_pytorch(exported, name):
    checkpoint, path = exported(name)
    image, model = pictures((64, 96), range(9, 10)), onnx.load(path)
    with torch.no_grad():
        expected = runtime_outputs(load_checkpoint(checkpoint).module()(image))
    found = make_session(path.read_bytes()).run(None, {"images": image.numpy()})
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-3)
    assert name == "dsc-deeplabv3plus" or find_head(Editor(model, ""), "output0")  # or boxes are not sparse


@pytest.mark.parametrize("name", ["cpd-weednet", "hdms-yolo", "rcw-yolov10", "dsc-deeplabv3plus"])
def test_an_export_and_its_checkpoint_see_the_same_plants(exported, name):
    checkpoint, path = exported(name)
    on_torch, on_onnx = edgeweed.load(checkpoint), edgeweed.load(path, backend="onnxruntime")
    assert on_torch.backend == "torch"
    ours, theirs = on_torch(pattern(7)), on_onnx(pattern(7))
    assert 0 < np.mean([theirs.weed, theirs.crop]) < 1
    assert np.mean(ours.weed != theirs.weed) + np.mean(ours.crop != theirs.crop) < 0.002
    boxes = [sorted(found.box for found in plants.detections) for plants in (ours, theirs)]
    np.testing.assert_allclose(*(np.sort(each, axis=0) for each in boxes), atol=0.02)


def test_no_nms_is_run_for_a_network_that_needs_none(exported):
    def count(name, iou):
        return len(edgeweed.load(exported(name)[0], conf=0.05, iou=iou)(pattern(7)).detections)

    assert count("rcw-yolov10", 0.1) == count("rcw-yolov10", 1.0) > 0
    assert count("hdms-yolo", 0.1) < count("hdms-yolo", 1.0)


def test_an_fp16_graph_passes_the_lint_and_keeps_its_sampling_grids_in_fp32(exported):
    editor = Editor(to_fp16(onnx.load(exported("hdms-yolo")[1]), ()), "")
    assert tensorrt_faults(editor.model) == []
    names = [node.input[1] for node in editor.nodes if node.op_type == "GridSample"]
    assert len(names) == 3
    while names:
        node = editor.producer[names.pop()]
        if node.op_type == "Cast":
            assert editor.producer[node.input[0]].op_type == "Conv"
        else:
            assert editor.element_type(node.output[0]) == onnx.TensorProto.FLOAT
            names += [name for name in node.input if not editor.is_constant(name)]


@pytest.mark.parametrize("name", ["cpd-weednet", "hdms-yolo"])
def test_the_torch_back_ends_fp16_is_near_its_fp32(exported, name):
    network, found = fold(load_checkpoint(exported(name)[0]).module()), []
    for dtype in (torch.float16, torch.float32):
        runner = TorchRunner(network, (32, 32), dtype=dtype)
        runner.pixels[0] = pattern(7)[:32, :32]
        found.append(runner.run())
    for half, full in zip(*found, strict=True):
        assert np.abs(half.astype(float) - full).mean() < 0.02 * max(1, np.abs(full).mean())


def test_export_then_build_from_the_command_line(exported, tmp_path):
    checkpoint, out = exported("furrow-small")[0], tmp_path / "field.onnx"
    report = json.loads(command("export", checkpoint, "--out", out, "--size", "32X64", "--json"))
    assert (report["height_px"], report["width_px"], report["classes"]) == (32, 64, ["soil", "crop", "weed"])
    assert 0 < report["difference"] < 1e-3
    built = json.loads(command("build", out, "--target", "cpu", "--json"))
    assert (built["band_stride_px"], built["roles"]) == (32, {name: name for name in report["classes"]})

    (tmp_path / "notes.onnx").write_text("mine")
    for arguments, words in [
        (["export", checkpoint, "--out", built["out"]], "not an earlier export"),
        (["export", checkpoint, "--out", tmp_path / "notes.onnx"], "not an earlier export"),
        (["export", checkpoint, "--out", out, "--size", "100x200"], "such as 96x192"),
        (["export", checkpoint, "--out", out, "--size", "0"], "multiples of 32"),
        (["export", checkpoint, "--out", out, "--size", "6400"], "over the limit"),
        (["export", checkpoint, "--size", "big"], "height x width"),
        (["build", exported("furrow-small")[1], "--out", out], "not an earlier build"),
        (["build", checkpoint], "edgeweed export"),
    ]:
        with pytest.raises(InputError, match=words):
            command(*arguments)


def test_a_file_built_with_the_first_manifest_still_opens(exported, tmp_path):
    command("build", exported("furrow-small")[1], "--target", "cpu", "--out", path := tmp_path / "old.onnx")
    expected, model = edgeweed.load(path, backend="onnxruntime")(pattern(7)), onnx.load(path)
    manifest = json.loads(model.metadata_props[-1].value) | {"version": 1}
    del manifest["band_stride_px"], manifest["nms_free"]
    model.metadata_props[-1].value = json.dumps(manifest)
    onnx.save(model, path)
    assert expected.weed.any()
    assert np.array_equal(edgeweed.load(path, backend="onnxruntime")(pattern(7)).weed, expected.weed)


def test_a_band_is_the_same_from_a_checkpoint_and_from_its_export(exported):
    frame, found = pattern(7), []
    for path in exported("furrow-small", (192, 256)):
        see = edgeweed.load(path, backend="onnxruntime" if path.suffix == ".onnx" else "torch")
        found.append(see(frame, see.prepare_bands(frame)[0]))
    assert found[0].rows == found[1].rows != (0, 1)
    assert found[0].weed.any()
    assert np.mean(found[0].weed != found[1].weed) < 0.002


def test_a_back_end_that_cannot_run_the_file_says_so(exported):
    checkpoint, path = exported("furrow-small")
    with pytest.raises(InputError, match="edgeweed export"):
        edgeweed.load(checkpoint, backend="openvino")
    with pytest.raises(InputError, match="give the torch back end a checkpoint"):
        edgeweed.load(path, backend="torch")


def test_an_export_that_differs_from_pytorch_is_refused(exported, monkeypatch):
    checkpoint, path = exported("rcw-yolov10")
    checkpoint = load_checkpoint(checkpoint)
    checkpoint.weights["head.classes.2.4.bias"] += 0.05
    monkeypatch.setattr(export, "_trace", lambda *_, **__: onnx.load(path))
    with pytest.raises(EdgeweedError, match="differs from PyTorch"):
        export.export_checkpoint(checkpoint)


def test_nan_never_reads_as_a_clean_field(tmp_path):
    checkpoint = stand_in("dsc-deeplabv3plus", (32, 32))
    checkpoint = replace(checkpoint, weights=checkpoint.weights | {"decoder.4.bias": torch.full((3,), torch.nan)})
    save_checkpoint(tmp_path / "nan.safetensors", checkpoint)
    with pytest.raises(ModelOutputError, match="NaN"):
        edgeweed.load(tmp_path / "nan.safetensors")(pattern(7))
    with pytest.raises(InputError, match="diverged"):
        export.export_checkpoint(checkpoint)
