"""Checkpoints, exports, built models and calibration caches that earlier releases wrote."""

import json
import shutil

import cv2
import numpy as np
import onnx
import pytest

import edgeweed
from edgeweed.core.errors import InputError
from edgeweed.graphs.built import stamped_manifest
from edgeweed.networks.checkpoint import load_checkpoint

BUILT = [f"{folder}/{name}" for folder in ("../0.1.0", "models") for name in ("pixels-int8", "boxes-fp32")]
ROLES = {"soil": "soil", "maize": "crop", "grass": "weed"}


def assert_finds_the_same(model, picture, backend="onnxruntime", most_wrong_px=4):
    """Another processor may round a pixel on a plant's edge the other way."""
    plants = edgeweed.load(model, backend=backend)(cv2.imread("field/images/0.png"))
    _, crop, weed = cv2.split(cv2.imread(picture))
    assert min(np.count_nonzero(crop), np.count_nonzero(weed)) > 100
    assert np.count_nonzero(plants.crop_mask != (crop > 0)) <= most_wrong_px
    assert np.count_nonzero(plants.weed_mask != (weed > 0)) <= most_wrong_px


def assert_holds(found, written):
    """Newer code may add keys, but loses and changes none."""
    if isinstance(written, dict):
        for key, value in written.items():
            assert_holds(found[key], value)
    else:
        assert found == written


@pytest.mark.parametrize("name", BUILT)
def test_a_built_model_finds_the_same_plants(stored, name):
    assert_finds_the_same(f"{name}.onnx", f"{name}.png")


@pytest.mark.parametrize("name", [*BUILT, "models/export"])
def test_a_manifest_is_read_whole(stored, name):
    model = onnx.load(f"{name}.onnx")
    written = json.loads(next(entry.value for entry in model.metadata_props if entry.key == "edgeweed"))
    assert written.pop("version") == (1 if "0.1.0" in name else 2)
    assert_holds(stamped_manifest(model).model_dump(mode="json"), written)


def test_a_calibration_cache_builds_int8_with_no_photos(edgeweed_json):
    command = ["build", "models/pixels.onnx", "--crop", "maize", "--weed", "grass", "--precision", "int8"]
    command += ["--target", "cpu", "--cache", "models/cache", "--out", "again.onnx"]
    gate = edgeweed_json(*command)["build"]["gate"]
    assert (gate["photos"], gate["scores"]) == (2, {"weed cell F1": 1.0, "crop cell F1": 1.0})
    assert_finds_the_same("again.onnx", "models/pixels-int8.png")
    shutil.rmtree("models/cache")
    with pytest.raises(InputError, match="--calibration"):
        edgeweed_json(*command)


def test_an_export_finds_the_same_plants_and_can_be_built(edgeweed_json):
    assert_finds_the_same("models/export.onnx", "models/furrow.png")
    assert edgeweed_json("build", "models/export.onnx", "--target", "cpu", "--out", "built.onnx")["roles"] == ROLES
    assert_finds_the_same("built.onnx", "models/furrow.png")


def test_a_checkpoint_finds_the_same_plants_and_can_be_exported(edgeweed_json):
    assert_finds_the_same("models/last.safetensors", "models/furrow.png", "torch")
    exported = edgeweed_json("export", "models/last.safetensors", "--out", "again.onnx")
    assert (exported["network"], exported["roles"]) == ("furrow-small", ROLES)
    assert_finds_the_same("again.onnx", "models/furrow.png")


def test_a_stopped_run_is_resumed_where_it_stopped(stored, monkeypatch, edgeweed_json):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # the command would keep this process's Ctrl-C
    before = load_checkpoint(stored / "models/last.safetensors").training["progress"]
    assert edgeweed_json("train", "--resume", "models")["epochs"] == 150
    after = load_checkpoint(stored / "models/last.safetensors").training["progress"]
    assert (before["step"], after["step"], after["finished"]) == (297, 300, True)
    assert after["losses"][: len(before["losses"])] == before["losses"]
    assert_finds_the_same("models/last.safetensors", "models/furrow.png", "torch", most_wrong_px=40)
