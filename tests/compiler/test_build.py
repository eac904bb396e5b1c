"""Builds of a small network that tells the drawn field's plants by colour, with faults planted in it."""

import json

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import edgeweed
from edgeweed.compiler.build import BuildOptions, build_model
from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.errors import EdgeweedError, InputError, ModelOutputError
from edgeweed.graphs.lint import tensorrt_faults
from edgeweed.sim.field import CROP_BGR, SOIL_BGR, WEED_BGR, Field, row_crop
from tests.support import assert_refused, edgeweed_command

FIELD = Field(row_crop(0, 12_000, 640, seed=0))
FRAMES = [FIELD.photograph(x_mm, 0, 640, 256, 192) for x_mm in range(500, 10_000, 600)]
LAYERS = 6


def colour_network(path, loud=(), gain=1.0):
    """A fourth channel carries nothing, and is huge after the `loud` layers. `gain` scales the values inside."""
    colours = np.array([SOIL_BGR, CROP_BGR, WEED_BGR], float)[:, ::-1]
    colours /= np.linalg.norm(colours, axis=1, keepdims=True)
    first = np.vstack([colours - colours.mean(axis=0), [0, 0, 0]]) * gain
    matrices = [first, *[np.diag([1, 1, 1, 0])] * (LAYERS - 2), np.eye(3, 4) / np.sqrt(gain)]
    nodes, weights, name = [], [], "images"
    for index, matrix in enumerate(matrices):
        bias = np.array([0, 0, 0, 500 * (index in loud)], np.float32)[: len(matrix)]
        weights += [numpy_helper.from_array(matrix[..., None, None].astype(np.float32), f"w{index}")]
        weights += [numpy_helper.from_array(bias, f"b{index}")]
        nodes.append(helper.make_node("Conv", [name, f"w{index}", f"b{index}"], [f"conv{index}"]))
        nodes.append(helper.make_node("LeakyRelu", [f"conv{index}"], [name := f"act{index}"], alpha=0.5))
    image, logits = (helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 3, 192, 256]) for n in ("images", name))
    graph = helper.make_graph(nodes, "colours", [image], [logits], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"task": "semantic", "names": "['soil', 'soy', 'grass']"})
    onnx.save(model, path)
    return path


def save_photos(folder, frames):
    folder.mkdir()
    for index, frame in enumerate(frames):
        cv2.imwrite(str(folder / f"{index}.png"), frame)
    return folder


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return save_photos(tmp_path_factory.mktemp("field") / "photos", FRAMES)


def build(model, precision, photos, target="cpu"):
    settings = PerceptionSettings(mode="model", model=model, crop=["soy"], weed=["grass"])
    built, manifest = build_model(settings, BuildOptions(precision, target, photos, 1024, model.parent / "cache"))
    onnx.save(built, model.with_name("built.onnx"))
    return built, manifest


def weed_iou(model, backend):
    ours = edgeweed.load(model.with_name("built.onnx"), backend=backend)(FRAMES[0]).weed_mask
    theirs = edgeweed.load(model, weed="grass", backend="onnxruntime")(FRAMES[0]).weed_mask
    return (ours & theirs).sum() / (ours | theirs).sum()


@pytest.mark.parametrize("target", ["cpu", "gpu"])
@pytest.mark.parametrize(("precision", "kind"), [("fp32", "FLOAT"), ("fp16", "FLOAT16"), ("int8", "INT8")])
def test_a_built_file_needs_nothing_else(tmp_path, photos, precision, kind, target):
    model = colour_network(tmp_path / "m.onnx")
    built, manifest = build(model, precision, photos, target)
    onnx.checker.check_model(built, full_check=True)
    assert tensorrt_faults(built) == []
    assert getattr(TensorProto, kind) in {tensor.data_type for tensor in built.graph.initializer}
    assert manifest.roles == {"soil": "soil", "soy": "crop", "grass": "weed"}
    assert (manifest.build.gate.photos, manifest.build.float_layers) == (4, ())
    assert weed_iou(model, "auto") > 0.97


def test_a_sensitive_layer_is_found_and_kept_in_float(tmp_path, photos):
    model = colour_network(tmp_path / "m.onnx", loud=[2])
    assert build(model, "int8", photos)[1].build.float_layers == ("conv3",)
    assert weed_iou(model, "auto") > 0.97


def test_a_model_that_cannot_pass_writes_nothing(tmp_path, photos):
    model = colour_network(tmp_path / "m.onnx", loud=range(LAYERS))
    result = edgeweed_command("build", model, "--precision", "int8", "--calibration", photos, "--cache", tmp_path)
    assert result.returncode == 1
    assert "fails the accuracy gate" in result.stderr
    assert list(tmp_path.iterdir()) == [model]


def test_values_that_would_overflow_fp16_stay_fp32(tmp_path):
    built, _ = build(colour_network(tmp_path / "m.onnx", gain=1e7), "fp16", None)
    types = {tensor.name: tensor.data_type for tensor in built.graph.initializer}
    assert {types[node.input[1]] for node in built.graph.node if node.op_type == "Conv"} == {TensorProto.FLOAT}


def test_nan_behind_a_class_map_is_a_failure_at_build_and_at_run_time(tmp_path, photos):
    model = colour_network(tmp_path / "m.onnx", gain=np.nan)
    with pytest.raises(EdgeweedError, match="NaN"):
        build(model, "int8", photos)
    with pytest.raises(ModelOutputError):
        edgeweed.load(model)(FRAMES[0])


def test_cached_ranges_rebuild_the_same_graph_elsewhere_without_the_photos(tmp_path, photos):
    (tmp_path / "a").mkdir()
    model = colour_network(tmp_path / "a" / "m.onnx", loud=[2])
    with pytest.raises(InputError, match="--calibration"):
        build(model, "int8", None)
    first, _ = build(model, "int8", photos)
    (tmp_path / "a").rename(tmp_path / "b")
    assert build(tmp_path / "b" / "m.onnx", "int8", None)[0].graph == first.graph
    (cache,) = (tmp_path / "b" / "cache").iterdir()
    assert str(tmp_path) not in cache.read_text()
    cache.write_text(cache.read_text()[:100])
    assert build(tmp_path / "b" / "m.onnx", "int8", photos)[0].graph == first.graph


def test_a_cache_of_version_1_still_builds_without_the_photos(tmp_path, photos):
    model = colour_network(tmp_path / "m.onnx", loud=[2])
    build(model, "int8", photos)
    (path,) = (tmp_path / "cache").iterdir()
    cache = json.loads(path.read_text()) | {"version": 1}
    for seen in cache["ranges"].values():
        del seen["span"]
    del cache["passed"]["int8 cpu"]["weights"], cache["passed"]["int8 cpu"]["curves"]
    path.write_text(json.dumps(cache))
    assert build(model, "int8", None)[1].build.float_layers == ("conv3",)
    assert weed_iou(model, "auto") > 0.97
    build(model, "int8", photos)
    assert json.loads(path.read_text())["version"] == 2


def labelled_set(folder):
    """The masks are the drawn colours' own classes."""
    folder.mkdir()
    colours = np.array([SOIL_BGR, CROP_BGR, WEED_BGR])
    masks = [np.abs(frame[:, :, None] - colours).sum(axis=3).argmin(axis=2).astype(np.uint8) for frame in FRAMES[:8]]
    save_photos(folder / "images", FRAMES[:8])
    save_photos(folder / "masks", masks)
    return folder


@pytest.mark.parametrize("inner", ["", "images"])
def test_labels_beside_the_photos_are_scored(tmp_path, inner):
    gate = build(colour_network(tmp_path / "m.onnx"), "int8", labelled_set(tmp_path / "set") / inner)[1].build.gate
    assert abs(gate.scores["weed cell F1 lost on labels"]) < 0.01
    assert abs(gate.scores["more crop called weed on labels"]) < 0.003


def test_broken_labels_are_named_and_missing_ones_are_not(tmp_path, photos, caplog):
    model = colour_network(tmp_path / "m.onnx")
    build(model, "fp16", photos)
    assert "labels" not in caplog.text
    (labelled_set(tmp_path / "set") / "masks" / "2.png").write_text("not a picture")
    assert "weed cell F1 lost on labels" not in build(model, "fp16", tmp_path / "set")[1].build.gate.scores
    assert "goes without the labels" in caplog.text
    assert "2.png" in caplog.text


def test_an_earlier_build_at_another_precision_does_not_change_the_next(tmp_path, photos):
    graphs = []
    for precisions in (["int8"], ["fp16", "int8"]):
        (folder := tmp_path / precisions[0]).mkdir()
        graphs.append([build(colour_network(folder / "m.onnx"), each, photos)[0].graph for each in precisions][-1])
    assert graphs[0] == graphs[1]


def test_a_video_calibrates(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (256, 192))
    for frame in FRAMES:
        writer.write(frame)
    writer.release()
    assert build(colour_network(tmp_path / "m.onnx"), "int8", tmp_path / "v.avi")[1].build.gate.photos == 4


@pytest.mark.parametrize(
    ("frames", "words"),
    [
        ([FRAMES[0] // 60] * 20, "20 are black or blank"),
        (FRAMES[:3], "at least 8"),
        ([Field([]).photograph(x_mm, 0, 640, 256, 192) for x_mm in range(0, 2000, 200)], "finds no plants"),
    ],
)
def test_pictures_that_cannot_calibrate_are_refused(tmp_path, frames, words):
    with pytest.raises(InputError, match=words):
        build(colour_network(tmp_path / "m.onnx"), "int8", save_photos(tmp_path / "photos", frames))


def test_the_command_replaces_only_an_earlier_build(tmp_path):
    model, other = colour_network(tmp_path / "m.onnx"), colour_network(tmp_path / "other.onnx")
    for _ in range(2):
        result = json.loads(edgeweed_command("build", model, "--target", "cpu", "--json").stdout)
        assert (result["out"], result["build"]["precision"]) == (str(tmp_path / "m-fp32.onnx"), "fp32")
    for out in (model, other):
        assert_refused(edgeweed_command("build", model, "--out", out), "not an earlier build")
    assert_refused(edgeweed_command("build", tmp_path / "m-fp32.onnx"), "built already")


@pytest.mark.parametrize(("old", "new", "words"), [('"version":', '"version":9', "newer"), ("classes", "x", "damaged")])
def test_a_manifest_that_cannot_be_read_is_named(tmp_path, old, new, words):
    built, _ = build(colour_network(tmp_path / "m.onnx"), "fp32", None)
    built.metadata_props[-1].value = built.metadata_props[-1].value.replace(old, new)
    onnx.save(built, tmp_path / "built.onnx")
    with pytest.raises(InputError, match=words):
        edgeweed.load(tmp_path / "built.onnx")
    assert edgeweed_command("build", tmp_path / "m.onnx", "--out", tmp_path / "built.onnx").returncode == 0
