"""A USB camera that cannot be opened at the start."""

import os
import threading

import cv2
import pytest

from edgeweed.calibrate.shoot import Shoot
from edgeweed.cameras.capture import Capture
from edgeweed.cameras.sources import make_camera
from edgeweed.config.camera import CameraSettings
from edgeweed.core.errors import InputError
from edgeweed.doctor import sight
from edgeweed.rigs.outside import wait_for
from tests.support import soil

DEVICE = "/dev/video97"
FAULTS = {
    "missing": "does not exist; plug it in",
    "forbidden": "no permission to open it; add this user to the video group",
    "busy": "in use, or gives no video; close what else uses it",
    "mode": "gives 32x24, not the width_px and height_px asked for; choose a mode",
}
SETTINGS = CameraSettings(source=DEVICE, view_width_mm=640, ahead_mm=700, width_px=64, height_px=48)


class Usb:
    """Stands in for the device node and for cv2.VideoCapture."""

    def __init__(self, fault):
        self.fault = fault

    def open(self, *_):
        return self.fault != "busy"

    def get(self, key):
        size = {cv2.CAP_PROP_FRAME_WIDTH: 64, cv2.CAP_PROP_FRAME_HEIGHT: 48}
        return size.get(key, -1) / (2 if self.fault == "mode" else 1)

    def retrieve(self):
        return True, soil(48, 64)

    set = grab = release = lambda *_: True


@pytest.fixture(params=FAULTS)
def usb(request, monkeypatch):
    usb, exists, access = Usb(request.param), os.path.exists, os.access
    monkeypatch.setattr(cv2, "VideoCapture", lambda: usb)
    monkeypatch.setattr(os.path, "exists", lambda path: usb.fault != "missing" if path == DEVICE else exists(path))
    monkeypatch.setattr(
        os, "access", lambda path, how: usb.fault != "forbidden" if path == DEVICE else access(path, how)
    )
    return usb


def test_it_is_waited_for_with_the_cause_and_the_mend(usb):
    capture, stop = Capture(make_camera(SETTINGS), lambda: None), threading.Event()
    (thread := threading.Thread(target=capture.run, args=(stop,), daemon=True)).start()
    try:
        wait_for(lambda: FAULTS[usb.fault] in capture.trouble)
        usb.fault = None
        assert capture.frames.take(30)
        assert capture.trouble is None
    finally:
        stop.set()
        thread.join()


def test_doctor_and_calibrate_do_not_wait(usb, tmp_path, monkeypatch):
    monkeypatch.setattr(Capture, "run", lambda *_: pytest.fail("it waited"))
    (finding,) = sight.camera("camera", SETTINGS, sight.PlannedDrive(1.5, None), [])
    assert (finding.level, DEVICE in finding.found) == ("failed", True)
    assert FAULTS[usb.fault] in f"{finding.found}; {finding.mend}"
    with pytest.raises(InputError, match=FAULTS[usb.fault]):
        Shoot(make_camera(SETTINGS), tmp_path)
