"""A Raspberry Pi's camera, against the stand-in for picamera2."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from edgeweed.cameras import picamera
from edgeweed.cameras.camera import CameraLost, check_opens
from edgeweed.cameras.capture import Capture
from edgeweed.cameras.sources import make_camera
from edgeweed.config.camera import CameraSettings
from edgeweed.core.errors import InputError
from edgeweed.rigs.pi.camera import picamera2_with

SMALL = {"width_px": 64}


class Scene:
    """Reddish soil, in virtual time."""

    def __init__(self, model="imx296", green=120):
        self.model, self.green, self.exposed_s, self.is_plugged = model, green, 100.0, True

    def start(self, fps):
        self.period_s = 1 / fps

    def next(self, timeout_s):
        self.exposed_s += self.period_s
        image = np.full((48, 64, 3), np.multiply((0.7, 1, 1.2), self.green), np.uint8)
        return (image, self.exposed_s) if self.is_plugged else None

    def stop(self):
        pass


@pytest.fixture
def pi(monkeypatch):
    def make(scene, source="picamera://0", **keys):
        library = picamera2_with([scene])
        monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=library))
        monkeypatch.setattr(picamera, "now_s", lambda: scene.exposed_s + 0.05)
        return make_camera(CameraSettings(source=source, view_width_mm=1000, ahead_mm=500, **keys)), library

    return make


@pytest.mark.parametrize("model", ["imx296", "imx219"])
@pytest.mark.parametrize("exposure_ms", [0.2, 20])
def test_a_picture_has_the_middle_of_its_exposure_however_late_it_arrives(pi, model, exposure_ms):
    camera, _ = pi(scene := Scene(model), exposure_ms=exposure_ms, gain=1, latency_ms=300, **SMALL)
    camera.open()
    picture = camera.read()
    assert (picture.exposed_host_s, picture.stamped) == (pytest.approx(scene.exposed_s, abs=1e-5), True)


def test_a_stamp_on_another_clock_is_not_believed(pi, monkeypatch):
    camera, _ = pi(Scene(), latency_ms=40, **SMALL)
    monkeypatch.setattr(picamera, "now_s", lambda: 5.0)
    camera.open()
    picture = camera.read()
    assert (picture.exposed_host_s, picture.stamped) == (pytest.approx(4.96), False)


def test_frames_are_bgr_and_those_that_were_missed_are_counted(pi):
    camera, _ = pi(scene := Scene(), **SMALL)
    camera.open()
    assert [camera.read().skipped for _ in range(10)] == [0] * 10
    scene.exposed_s += 3 * scene.period_s
    picture = camera.read()
    assert picture.skipped == 3
    assert picture.image[..., 0].mean() < picture.image[..., 2].mean()


@pytest.mark.parametrize(
    ("model", "keys", "mode", "size"),
    [
        ("imx296", {}, (1456, 1088), (728, 544)),
        ("imx296", {"height_px": 272}, (1456, 1088), (364, 272)),
        ("imx219", {"width_px": 640, "height_px": 480}, (1640, 1232), (640, 480)),
        ("imx219", {"width_px": 1920}, (3280, 2464), (1920, 1442)),
    ],
)
def test_any_size_has_the_sensors_whole_view(pi, model, keys, mode, size):
    camera, library = pi(Scene(model), **keys)
    camera.open()
    assert (library.in_use[0].mode["size"], library.in_use[0].camera_config["main"]["size"]) == (mode, size)


@pytest.mark.parametrize("green", [30, 120, 200])
@pytest.mark.parametrize("speed_m_s", [0.5, 5])
def test_the_exposure_follows_the_light_and_stays_sharp(pi, green, speed_m_s):
    camera, _ = pi(Scene(green=green), **SMALL)
    Capture(camera, lambda: 1000 * speed_m_s)
    camera.open()
    pictures = [camera.read() for _ in range(10)]
    assert np.median(pictures[-1].image[..., 1]) == pytest.approx(120, abs=12)
    assert 0 < camera.controls.exposure_ms * speed_m_s <= 3
    assert camera.controls.shortcomings() == []


def test_fixed_controls_are_set_at_each_opening_and_a_camera_can_be_left_to_itself(pi):
    camera, library = pi(Scene(green=30), exposure_ms=2, gain=4, white_balance_k=5600, fps=50, **SMALL)
    wanted = {"ExposureTime": 2000, "AnalogueGain": 4, "AwbEnable": False, "ColourTemperature": 5600}
    for _ in range(2):
        camera.open()
        camera.read()
        assert library.in_use[0].controls == wanted | {"FrameDurationLimits": (20000, 20000)}
        camera.close()
    camera, library = pi(Scene(), exposure_ms="camera", **SMALL)
    camera.open()
    camera.read()
    assert (list(library.in_use[0].controls), camera.controls.exposure_ms) == (["FrameDurationLimits"], None)


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"gain": 0}, "gain = 1,"), ({"exposure_ms": 100}, "exposure_ms = 33.3"), ({"white_balance_k": 5000}, "0.4")],
)
def test_what_it_cannot_do_is_said(pi, keys, words):
    camera, library = pi(Scene(), **keys, **SMALL)
    library.camera_controls = {k: v for k, v in library.camera_controls.items() if k != "ColourTemperature"}
    camera.open()
    assert words in camera.controls.shortcomings()[0]


def test_a_ribbon_that_comes_out_is_named_and_the_camera_is_at_once_back_at_its_exposure(pi):
    camera, _ = pi(scene := Scene(green=40), **SMALL)
    camera.open()
    camera.read()
    scene.is_plugged = False
    with pytest.raises(CameraLost, match="ribbon"):
        camera.read()
    camera.close()
    scene.is_plugged = True
    camera.open()
    opened_s, picture = scene.exposed_s, camera.read()
    assert picture.exposed_host_s == pytest.approx(opened_s + scene.period_s, abs=1e-4)
    assert np.median(picture.image[..., 1]) == pytest.approx(120, abs=12)


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"source": "picamera://1"}, "not found"), ({"fps": 90}, "at most 60 fps"), ({"width_px": 65}, "even numbers")],
)
def test_what_it_cannot_give_is_refused_and_the_camera_is_let_go(pi, keys, words):
    camera, library = pi(Scene(), **keys)
    with pytest.raises(InputError, match=words):
        check_opens(camera)
    assert not library.in_use


def test_a_camera_in_use_is_named(pi):
    camera, library = pi(Scene())
    library(0)
    with pytest.raises(InputError, match=r"busy.*owl.py"):
        check_opens(camera)


def test_without_picamera2_the_mend_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(InputError, match="apt install python3-picamera2"):
        make_camera(CameraSettings(source="picamera://0", view_width_mm=1000, ahead_mm=500))
