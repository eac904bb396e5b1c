import cv2
import numpy as np
import pytest

from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.plants import Plants
from edgeweed.doctor import sight
from edgeweed.perception.perceiver import Perceiver
from edgeweed.sim.robot import robot_config
from tests.cameras.sensor import EXPOSURE, Sensor
from tests.support import constant_model, raw, soil

ALARM = "THE MODEL'S CROP WILL BE TREATED: 'crop'"


def by_check(findings):
    return {finding.check: finding for finding in findings}


@pytest.mark.parametrize(
    ("keys", "lacks", "level", "mend"),
    [
        ({}, [], "ok", ""),
        ({"exposure_ms": 4}, [], "warning", 'set exposure_ms = "auto" or exposure_ms = 1.5 in [[camera]]'),
        ({"exposure_ms": "camera"}, [], "unknown", 'set exposure_ms = "auto"'),
        ({}, [EXPOSURE], "unknown", "use a camera whose exposure can be set"),
    ],
)
def test_blur_is_judged_at_the_planned_speed(monkeypatch, keys, lacks, level, mend):
    monkeypatch.setattr(cv2, "VideoCapture", lambda: Sensor(lacks))
    monkeypatch.setattr(sight, "_MEASURE_S", 0)
    monkeypatch.setattr(sight, "_FIRST_FRAME_S", 60)
    (settings,) = robot_config(camera={"source": "/dev/null"} | keys).camera
    found = by_check(sight.camera("camera", settings, sight.PlannedDrive(2.0, None), []))
    assert (found["camera blur"].level, mend in found["camera blur"].mend) == (level, True)
    assert ("camera controls" in found) == bool(lacks)


def test_each_cameras_doubt_is_a_finding(monkeypatch, tmp_path):
    def doubt_the_white_rows(self, frame, band=None):
        plants = Plants(64, 48, *np.zeros((2, 48, 64), bool))
        return plants.doubting(frame[..., 0] == 255, Doubt.BURNT_OUT) if frame.max() == 255 else plants

    monkeypatch.setattr(Perceiver, "__call__", doubt_the_white_rows)
    samples = [sight.CameraSample(f"camera {number}", 640, [soil(48, 64)]) for number in (1, 2, 3)]
    samples[1].images[0][:12] = samples[2].images[0][:] = 255
    clean, part, whole = list(sight.model(sight.load_model(robot_config()), samples, tmp_path))[-3:]
    assert (clean.level, part.level, whole.level) == ("ok", "warning", "failed")
    assert (part.check, part.mend) == ("camera 2 picture", "shorten the exposure, lower the gain or shade the ground")
    assert part.found == "25% of it is not seen, and will not be treated: the picture is burnt out"


@pytest.mark.parametrize(
    ("keys", "level", "found"),
    [
        ({"mode": "green"}, "ok", "protects: nothing; treats: all green plants"),
        ({"mode": "model"}, "ok", "protects: crop; treats: weed"),
        ({"mode": "indirect"}, "ok", "protects: crop; treats: all other green plants"),
        ({"mode": "model", "weed": ["crop", "weed"]}, "warning", f"{ALARM}; protects: nothing; treats: crop, weed"),
        ({"mode": "model", "ignore": ["crop"]}, "warning", "protects: nothing; treats: weed"),
    ],
)
def test_it_says_what_is_protected_and_what_is_treated(tmp_path, keys, level, found):
    if keys["mode"] != "green":
        keys = keys | {"model": constant_model(tmp_path / "m.onnx", [raw(6)]), "backend": "onnxruntime"}
    classes = by_check(sight.model(sight.load_model(robot_config(perception=keys)), [], tmp_path))["classes"]
    assert (classes.level, classes.found) == (level, found)
