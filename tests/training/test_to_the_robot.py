"""Each network takes a few steps, and then goes through the verbs that put it on a robot."""

import json

import cv2
import numpy as np
import onnx
import pytest
import torch
from typer.testing import CliRunner

import edgeweed
from edgeweed.cli.main import app
from edgeweed.core.vision.balance import balance
from edgeweed.core.vision.plants import resize_mask
from edgeweed.graphs.built import stamped_manifest
from edgeweed.networks.checkpoint import Checkpoint
from edgeweed.networks.furrow import Furrow
from edgeweed.training.export import export_checkpoint


def verb(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("network", "classes", "more"),
    [
        pytest.param("cpd-weednet", ["crop", "weed"], [], marks=pytest.mark.slow),
        ("hdms-yolo", ["crop", "weed"], []),
        pytest.param("br-yolov9", ["crop", "weed"], ["--auxiliary"], marks=pytest.mark.slow),
        ("rcw-yolov10", ["crop"], []),
        ("dsc-deeplabv3plus", ["soil", "crop", "weed"], []),
        ("furrow", ["soil", "crop", "weed"], []),
    ],
)
def test_train_export_build_detect(plots, tmp_path, network, classes, more):
    trained = verb("train", network, plots, "--size", 96, "--batch", 4, "--epochs", 1, "--out", tmp_path, *more)
    exported = verb("export", trained["best"])
    assert (exported["classes"], exported["height_px"], exported["width_px"]) == (classes, 64, 96)
    built = verb("build", exported["out"], "--precision", "fp32", "--target", "cpu")
    assert stamped_manifest(onnx.load(built["out"])).balanced == (network == "furrow")
    found = verb("detect", plots / "val/images/0.png", "--model", built["out"], "--backend", "onnxruntime")
    assert (found["width"], found["height"]) == (96, 64)
    share = stamped_manifest(onnx.load(built["out"])).crop_share
    assert 0.1 < share < 0.99 if "weed" in classes else share is None


@pytest.mark.parametrize(("classes", "balanced"), [(2, False), (3, False), (3, True), (12, True)])
@pytest.mark.parametrize("backend", ["onnxruntime", "cpu"])
def test_furrows_map_is_the_best_class_at_half_size(tmp_path, classes, balanced, backend):
    torch.manual_seed(classes)
    network, frame = Furrow(classes), np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    shown = frame.copy()
    if balanced:
        balance(shown)
    images = torch.from_numpy(cv2.dnn.blobFromImage(shown, 1 / 255, swapRB=True))
    with torch.no_grad():
        network.head.bias.normal_(0, 0.1)
        for _ in range(200):  # until its norms know the picture, so that every class wins somewhere
            network(images)
        expected = network.eval()(images)[0].argmax(0).numpy() == classes - 1
    names = ("soil", *(f"crop: {index}" for index in range(classes - 2)), "weed")
    exported = export_checkpoint(Checkpoint("furrow", names, {}, 64, 96, network.state_dict(), balanced=balanced))
    (tmp_path / "m.onnx").write_bytes(exported.model.SerializeToString())
    plants = edgeweed.load(tmp_path / "m.onnx", backend=backend, picture_checks="off")(frame)  # noise is no field
    assert 0.01 < expected.mean() < 0.99
    assert (plants.weed_mask != resize_mask(expected, 96, 64)).mean() < 0.002
