"""Live cameras that OpenCV reads: their base, GStreamer and RTSP."""

import math
import os
from dataclasses import replace

import cv2
import numpy as np

from edgeweed.cameras.camera import CHECK_THE_CAMERA, CameraLost, Picture
from edgeweed.config.camera import CameraSettings
from edgeweed.core.clock import now_s
from edgeweed.core.vision.frame import Compressed

_TIMEOUTS = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 5000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 2000]
# Debian 12's OpenCV, the easy way to GStreamer there, is 4.6. It refuses to open with a setting that it does not know.
_IS_RECENT = (cv2.getVersionMajor(), cv2.getVersionMinor()) >= (4, 8)
_FFMPEG_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_APPSINK = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"


class OpenCvCamera:
    """By default a picture's exposure time is its arrival, less `latency_ms`."""

    recorded = False
    _api: int
    _parameters: list[int] = _TIMEOUTS
    _cannot_open = "it cannot be opened"

    def __init__(self, name: str, address: str, settings: CameraSettings) -> None:
        self.name, self._address, self._settings = name, address, settings
        self._capture = cv2.VideoCapture()

    def open(self) -> None:
        if not self._capture.open(self._address, self._api, self._parameters):
            raise CameraLost(self._cannot_open)

    def read(self) -> Picture:
        return self._next()

    def close(self) -> None:
        self._capture.release()

    def _next(self) -> Picture:
        grabbed = self._capture.grab()
        arrived_host_s = now_s()  # before the slow part, which is conversion to BGR
        stamp_s = self._true_stamp_s(arrived_host_s)
        good, image = self._capture.retrieve() if grabbed else (False, None)
        if not good or image is None:
            raise CameraLost(f"it stopped sending frames; {CHECK_THE_CAMERA}")
        pixels = self._pixels_of(image)
        if stamp_s is None:
            return Picture(pixels, arrived_host_s - self._settings.latency_s, stamped=False)
        return Picture(pixels, stamp_s)

    def _pixels_of(self, retrieved: np.ndarray) -> np.ndarray | Compressed:
        return cv2.cvtColor(retrieved, cv2.COLOR_GRAY2BGR) if retrieved.ndim == 2 else retrieved

    def _true_stamp_s(self, arrived_host_s: float) -> float | None:
        return None

    def _stamp_s(self) -> float:
        return self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000


class GStreamerCamera(OpenCvCamera):
    _api = cv2.CAP_GSTREAMER
    _parameters = _TIMEOUTS if _IS_RECENT else []

    def __init__(self, name: str, address: str, settings: CameraSettings) -> None:
        super().__init__(name, address if "appsink" in address else f"{address} ! {_APPSINK}", settings)


class RtspCamera(OpenCvCamera):
    """The stream's times say nothing of exposure. But they do show a frame that was held up on its way here."""

    _api = cv2.CAP_FFMPEG
    # Each decoding thread holds a frame back.
    _parameters = _TIMEOUTS + ([cv2.CAP_PROP_N_THREADS, 1] if _IS_RECENT else [])
    _SETTLE_S = 0.5
    _MAX_HELD_UP_S = 0.04
    _GIVE_UP_S = 2.0
    _CLOCK_DRIFT = 0.001

    def open(self) -> None:
        # The environment is OpenCV's only way to pass these. Left there, they would make video files lose frames.
        users_own = _FFMPEG_OPTIONS in os.environ
        os.environ.setdefault(_FFMPEG_OPTIONS, "rtsp_transport;tcp|fflags;nobuffer|flags;low_delay")
        try:
            super().open()
        finally:
            if not users_own:
                del os.environ[_FFMPEG_OPTIONS]
        self._opened_host_s = self._last_host_s = now_s()
        self._least_lag_s = math.inf

    def read(self) -> Picture:
        started_host_s, skipped = now_s(), 0
        while now_s() - started_host_s < self._GIVE_UP_S:
            picture = self._next()
            exposed_host_s = picture.exposed_host_s
            lag_s = exposed_host_s - self._stamp_s()
            drift_s = self._CLOCK_DRIFT * max(0.0, exposed_host_s - self._last_host_s)
            self._least_lag_s, self._last_host_s = min(self._least_lag_s + drift_s, lag_s), exposed_host_s
            if now_s() - self._opened_host_s > self._SETTLE_S and lag_s - self._least_lag_s < self._MAX_HELD_UP_S:
                return replace(picture, skipped=skipped)
            skipped += 1
        raise CameraLost("its frames are falling behind; lower its resolution or frame rate")
