import cv2
import pytest

import edgeweed
from edgeweed.cameras.sources import make_camera
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.sim.robot import robot_config
from tests.cameras.sensor import Sensor
from tests.ground.test_view import calibration
from tests.support import constant_model, raw

WHOLE = "nvvidconv ! video/x-raw,format=BGRx"


def scaled(width, height):
    return f"nvvidconv interpolation-method=1 ! video/x-raw,format=BGRx,width={width},height={height}"


@pytest.mark.parametrize(
    ("changes", "converter"),
    [
        ({}, scaled(512, 288)),
        ({"camera": {"width_px": 1640, "height_px": 1232}}, WHOLE),
        ({"camera": {"calibration": calibration(0)}}, WHOLE),
        ({"perception": {"mode": "indirect"}}, WHOLE),
        ({"odometry": {"source": "visual", "port": ""}}, scaled(512, 288)),
    ],
)
def test_the_hardware_shrinks_frames_where_nothing_needs_more(tmp_path, monkeypatch, changes, converter):
    opened, sensor = [], Sensor()
    sensor.open = lambda pipeline, *_: opened.append(pipeline) or True
    monkeypatch.setattr(cv2, "VideoCapture", lambda: sensor)
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda _: True)
    camera = {"source": "csi://0"} | changes.get("camera", {})
    if "calibration" in camera:
        camera["view_width_mm"] = camera["calibration"].view_width_mm
    perception = {"mode": "model", "model": constant_model(tmp_path / "m.onnx", [raw(6)])} | changes.get(
        "perception", {}
    )
    config = robot_config(**changes | {"camera": camera, "perception": perception})
    camera = make_camera(config.camera[0])
    Pipeline(config, [camera], edgeweed.load(**perception, backend="onnxruntime"))
    camera.open()
    assert f" ! {converter} ! videoconvert" in opened[0]
