"""Each key of [[camera]] works on each kind of source, or is refused."""

import itertools
import json

import cv2
import numpy as np
import pytest

from edgeweed.cameras import playback
from edgeweed.cameras.camera import CameraLost, Picture
from edgeweed.cameras.reduced import ReducedCamera
from edgeweed.cameras.sources import make_camera
from edgeweed.config.camera import CameraSettings
from edgeweed.core.errors import InputError
from edgeweed.recording.messages import config_values, read_config
from edgeweed.sim.robot import robot_config
from tests.cameras.sensor import AT_POWER_ON, AUTO_WB, EXPOSURE, GAIN, KELVIN, MODE, Drive, Sensor
from tests.support import soil

FIXED = {"exposure_ms": 2, "gain": 10, "white_balance_k": 5600}


def settings(source, **keys):
    return CameraSettings(source=str(source), view_width_mm=640, ahead_mm=700, **keys)


def test_fixed_values_are_set_again_after_a_reconnect_and_undone_at_the_end(monkeypatch):
    drive = Drive(monkeypatch, sensor := Sensor(), **FIXED)
    wanted = {MODE: 1, EXPOSURE: 20, GAIN: 10, AUTO_WB: 0, KELVIN: 5600}
    for after_the_gap in (AT_POWER_ON, wanted):  # it lost its power, or only its link
        drive.run(10)
        assert (sensor.controls, drive.camera.controls.shortcomings()) == (wanted, [])
        sensor.is_plugged = False
        with pytest.raises(CameraLost):
            drive.run(1)
        drive.camera.close()
        sensor.is_plugged, sensor.controls = True, dict(after_the_gap)
        drive.camera.open()
    drive.camera.close()
    assert sensor.controls == AT_POWER_ON


def test_by_default_the_white_balance_is_left_and_a_fixed_exposure_is_taken_over_aloud(monkeypatch, caplog):
    sensor = Sensor()
    sensor.controls = dict(found := AT_POWER_ON | {MODE: 1, EXPOSURE: 80, AUTO_WB: 0})
    drive = Drive(monkeypatch, sensor)
    assert drive.run(10).blur_mm.max() <= 3
    assert (sensor.controls[AUTO_WB], "set exposure_ms = 8" in caplog.text) == (0, True)
    drive.camera.close()
    assert sensor.controls == found


def test_a_camera_can_be_left_to_itself(monkeypatch):
    drive = Drive(monkeypatch, sensor := Sensor(), exposure_ms="camera")
    drive.run(10)
    drive.camera.close()
    assert sensor.writes == 0


@pytest.mark.parametrize(
    ("lacks", "keys", "words"),
    [
        (list(AT_POWER_ON), {}, "exposure cannot be set"),
        ([EXPOSURE], {"exposure_ms": 1}, "exposure cannot be set"),
        ([GAIN], {}, "no gain to make up"),
        ([GAIN], {"gain": 4}, "gain cannot be set"),
        ([KELVIN], {"white_balance_k": 5600}, "white_balance_k cannot be set"),
        ([AUTO_WB], {"white_balance_k": "auto"}, "white balance cannot be switched"),
        ([], {"white_balance_k": 9000}, "white_balance_k = 6500, and not"),
        ([], {"gain": 200}, "gain = 100, and not"),
    ],
)
def test_a_camera_that_cannot_do_as_asked_runs_and_says_so_once(monkeypatch, caplog, lacks, keys, words):
    drive = Drive(monkeypatch, sensor := Sensor(lacks), **keys)
    drive.camera.close()
    drive.camera.open()
    assert drive.run(10).level.min() > 60
    assert caplog.text.count(words) == 1
    assert words in drive.camera.controls.shortcomings()[0]
    assert EXPOSURE not in lacks or sensor.controls.get(MODE, 3) == 3


@pytest.mark.parametrize("keys", [{"width_px": 128}, {"height_px": 96}])
def test_one_side_alone_chooses_a_mode(monkeypatch, keys):
    assert list(Drive(monkeypatch, Sensor(), **keys).sensor.size.values()) == [128, 96]


@pytest.mark.parametrize(
    ("keys", "properties"),
    [
        ({}, ' exposuretimerange="34000 1000000" exposurecompensation=-0.5'),
        ({"exposure_ms": "camera"}, ""),
        (
            FIXED,
            ' exposuretimerange="2000000 2000000" exposurecompensation=-0.5'
            ' gainrange="10 10" ispdigitalgainrange="1 1" wbmode=5',
        ),
    ],
)
def test_a_csi_camera_is_told_at_its_start(monkeypatch, keys, properties):
    opened, sensor = [], Sensor()
    sensor.open = lambda pipeline, *_: opened.append(pipeline) or True
    monkeypatch.setattr(cv2, "VideoCapture", lambda: sensor)
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda _: True)
    make_camera(settings("csi://1", **keys)).open()
    assert opened[0].partition(" ! ")[0] == f"nvarguscamerasrc sensor-id=1{properties}"
    with pytest.raises(InputError, match="give 1 to 16"):
        make_camera(settings("csi://1", gain=40))


@pytest.mark.parametrize("key", FIXED)
@pytest.mark.parametrize("source", ["rtsp://me:secret@127.0.0.1/a", "http://127.0.0.1/a", "gst:videotestsrc", "."])
def test_a_control_is_refused_where_it_would_do_nothing(monkeypatch, tmp_path, source, key):
    cv2.imwrite(str(tmp_path / "1.png"), soil(48, 64))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda _: True)
    make_camera(settings(source, exposure_ms="camera"))
    with pytest.raises(InputError, match=f"{key} has no effect") as refusal:
        make_camera(settings(source, **{key: FIXED[key]}))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"exposure_ms": "fast"}, """exposure_ms = 'fast': it should be a number from 0.1 to 300, or "auto" or"""),
        ({"exposure_ms": 0}, "exposure_ms = 0: it should be"),
        ({"exposure_ms": float("nan")}, "exposure_ms = nan"),
        ({"gain": True}, "gain = True"),
        ({"white_balance_k": [56]}, "from 2000 to 10000"),
        ({"exposure_ms": "camera", "gain": 3}, "remove gain"),
    ],
)
def test_a_bad_value_is_refused(keys, words):
    with pytest.raises(InputError, match=words):
        robot_config(camera=keys)


def test_a_recording_keeps_the_keys_that_were_stated_and_gains_no_others():
    assert not FIXED.keys() & json.loads(config_values(robot_config())["json"])["camera"][0].keys()
    (camera,) = read_config(config_values(robot_config(camera=FIXED | {"exposure_ms": "auto"}))).camera
    assert (camera.exposure_ms, camera.gain, camera.white_balance_k) == ("auto", 10, 5600)


@pytest.mark.parametrize(("source_fps", "kept_fps"), [(59.94, 29.97), (30, 30), (45, 45), (20, 20)])
def test_a_stream_is_thinned_evenly_and_never_below_the_rate_asked_for(source_fps, kept_fps):
    class Stream:
        name, recorded, numbers, rng = "stream", False, itertools.count(), np.random.default_rng(0)

        def read(self):
            return Picture(soil(4, 4), next(self.numbers) / source_fps + self.rng.uniform(0, 0.01))

    camera = ReducedCamera(Stream(), settings("http://127.0.0.1", fps=30))
    pictures = [camera.read() for _ in range(100)][40:]
    assert np.diff([picture.exposed_host_s for picture in pictures]) == pytest.approx(1 / kept_fps, abs=0.01)
    assert not any(picture.skipped for picture in pictures)


@pytest.mark.parametrize(
    ("keys", "shape"), [({"width_px": 32, "height_px": 32}, (24, 32)), ({"width_px": 99}, (48, 64))]
)
def test_a_recording_is_shrunk_in_its_own_shape_and_comes_as_late_as_stated(monkeypatch, tmp_path, keys, shape):
    cv2.imwrite(str(tmp_path / "1.png"), soil(48, 64))
    woken_host_s = []
    monkeypatch.setattr(playback, "now_s", lambda: 7.0)
    monkeypatch.setattr(playback, "sleep_until", woken_host_s.append)
    picture = make_camera(settings(tmp_path, latency_ms=40, **keys)).read()
    assert (picture.image.shape[:2], picture.exposed_host_s, woken_host_s) == (shape, 7.0, [pytest.approx(7.04)])
