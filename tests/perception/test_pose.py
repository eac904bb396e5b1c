"""Pose exports, in the layouts that Ultralytics 8.4 writes."""

import json

import cv2
import numpy as np
import pytest

import edgeweed
from edgeweed.compiler.scores import Masks, compare
from edgeweed.core.vision.frame import Frame
from edgeweed.perception.live import PerceiverDetector
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.rigs.seedlings import seedling, silhouette
from edgeweed.sim.robot import robot_config
from tests.support import constant_model, edgeweed_command, raw, rows, soil

FRAME = soil(64, 128)  # halved, with 16 px of padding above and below
WEED = (20, 30, 20, 20, 0.1, 0.8)
STEM_IN, STEM = (14, 36), (28, 40)


def stem_of(tmp_path, output, **metadata):
    path = constant_model(tmp_path / "pose.onnx", [output], task="pose", **metadata)
    (weed,) = edgeweed.load(path, backend="onnxruntime")(FRAME).detections
    assert weed.box == pytest.approx((20, 8, 60, 48))
    return weed.stem


@pytest.mark.parametrize(
    ("output", "metadata"),
    [
        (raw(9, (*WEED, *STEM_IN, 0.9)), {"kpt_shape": "[1, 3]"}),
        (raw(10, (*WEED, *STEM_IN, 20, 30)), {"kpt_shape": "[2, 2]"}),
        (raw(10, (*WEED, 20, 30, *STEM_IN)), {"kpt_shape": "[2, 2]", "kpt_names": "{0: ['tip', 'Stem']}"}),
        (rows(300, 9, (10, 20, 30, 40, 0.8, 1, *STEM_IN, 0.9)), {"kpt_shape": "[1, 3]", "end2end": "True"}),
    ],
)
def test_the_stem_is_in_the_frames_pixels(tmp_path, output, metadata):
    assert stem_of(tmp_path, output, **metadata) == pytest.approx(STEM)


@pytest.mark.parametrize("keypoint", [(*STEM_IN, 0.2), (60, 36, 0.9)])
def test_a_stem_that_is_hidden_or_far_from_its_plant_is_left_out(tmp_path, keypoint):
    assert stem_of(tmp_path, raw(9, (*WEED, *keypoint)), kpt_shape="[1, 3]") is None


def test_a_built_file_keeps_its_stems_and_detect_prints_them(tmp_path):
    export = constant_model(tmp_path / "pose.onnx", [raw(9, (*WEED, *STEM_IN, 0.9))], task="pose", kpt_shape="[1, 3]")
    cv2.imwrite(str(photo := tmp_path / "a.png"), FRAME)
    built = edgeweed_command("build", export, "--precision", "fp32", "--out", tmp_path / "built.onnx")
    assert built.returncode == 0, built.stderr
    found = edgeweed_command("detect", photo, "--model", tmp_path / "built.onnx", "--backend", "onnxruntime", "--json")
    assert json.loads(found.stdout)["detections"][0]["stem"] == list(STEM)


@pytest.mark.parametrize(("moved_px", "fails"), [(1, False), (4, True)])
def test_the_gate_fails_a_build_that_moves_the_stems(moved_px, fails):
    weed, crop = np.ones((24, 32), bool), np.zeros((24, 32), bool)
    picture = Masks(weed, crop, stems_px=((9 + moved_px, 9),)), Masks(weed, crop, stems_px=((9, 9),)), None
    assert [score.name for score in compare([picture] * 20, "int8") if score.fails] == ["stems kept"] * fails


@pytest.mark.parametrize(("kind", "has_stem"), [("point", True), ("spray", False)])
def test_a_point_tool_alone_gets_stems_from_the_green_in_plain_boxes(tmp_path, kind, has_stem):
    frame, stem = soil(192, 192), 70 + 90j
    leaves = [leaf + stem for leaf in seedling("lopsided", 50, np.random.default_rng(1))]
    frame[green := silhouette(leaves, 192, 192)] = (40, 160, 60)
    x, y, width, height = np.array(cv2.boundingRect(green.view(np.uint8))) / 3
    model = constant_model(tmp_path / "boxes.onnx", [raw(6, (x + width / 2, y + height / 2, width, height, 0, 0.8))])
    perception = {"mode": "model", "model": model, "backend": "onnxruntime", "picture_checks": "off"}
    config = robot_config([{"kind": kind}], perception=perception)
    detector = PerceiverDetector(make_perceiver(config.perception), config)
    (weed,) = detector.detect(Frame(frame, 0.0, 0.0, 0), None).detections
    assert bool(weed.stem) == has_stem
    assert not has_stem or abs(complex(*weed.stem) - stem - (0.5 + 0.5j)) < min(3, weed.stem_error_px)
