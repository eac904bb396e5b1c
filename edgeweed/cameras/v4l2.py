"""A V4L2 camera, such as one on USB."""

import contextlib
import os
from dataclasses import replace

import cv2
import numpy as np

from edgeweed.cameras.camera import DAMAGED, CameraLost, Picture
from edgeweed.cameras.controlled import ControlledCamera
from edgeweed.cameras.jpeg import read_jpeg
from edgeweed.cameras.opencv import OpenCvCamera
from edgeweed.cameras.v4l2_controls import V4l2Controls
from edgeweed.config.camera import CameraSettings
from edgeweed.core.errors import InputError
from edgeweed.core.vision.frame import Compressed, HasPixels

_MAX_STAMP_AGE_S = 2.0
_MJPG, _JPEG = cv2.VideoWriter.fourcc(*"MJPG"), cv2.VideoWriter.fourcc(*"JPEG")
_END_OF_IMAGE = b"\xff\xd9"
_NO_DATA_GREY = 128  # what the decoder gives for blocks that it has no data for
_MOST_DAMAGED = 10  # frames in a row. The first after a start is often one


class V4l2Camera(OpenCvCamera, ControlledCamera):
    controls: V4l2Controls
    read = ControlledCamera.read
    _api = cv2.CAP_V4L2
    _parameters = []  # noqa: RUF012 - V4L2 takes no timeouts
    _cannot_open = "it is in use, or gives no video; close what else uses it, such as edgeweed run, and check source"

    def __init__(self, name: str, address: str, settings: CameraSettings) -> None:
        super().__init__(name, address, settings)
        self.controls = V4l2Controls(name, settings)
        self._has_controls = self._gives_jpeg = False
        self._fill_px: tuple[int, int] | None = None

    def decode_to_fill(self, width_px: int, height_px: int) -> None:
        self._fill_px = width_px, height_px

    def open(self) -> None:
        if not os.path.exists(self._address):
            raise CameraLost("it does not exist; plug it in, or look in /dev/v4l/by-path/ for its name")
        if not os.access(self._address, os.R_OK | os.W_OK):
            raise CameraLost("there is no permission to open it; add this user to the video group")
        super().open()
        self._set_mode()
        # With its conversion off, OpenCV hands over the driver's own bytes, as one row.
        is_jpeg = self._capture.get(cv2.CAP_PROP_FOURCC) in (_MJPG, _JPEG)
        self._gives_jpeg = is_jpeg and self._capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        self._has_controls, self._last = True, None
        self.controls.take(self._capture)

    def close(self) -> None:
        if self._has_controls:
            self._has_controls = False
            self.controls.give_back()
        super().close()

    def _next(self) -> Picture:
        for skipped in range(_MOST_DAMAGED):
            with contextlib.suppress(InputError):
                return replace(super()._next(), skipped=skipped)
        raise CameraLost(DAMAGED)

    def _pixels_of(self, retrieved: np.ndarray) -> np.ndarray | Compressed:
        if not self._gives_jpeg:
            return super()._pixels_of(retrieved)
        data = retrieved.tobytes().rstrip(b"\0")  # some cameras pad their frames
        if data.endswith(_END_OF_IMAGE):
            return read_jpeg(data, self.name, self._fill_px)
        # Some leave the end marker out. A frame that lost its last packets has none either, and only decoding tells.
        pixels = read_jpeg(data + _END_OF_IMAGE, self.name, self._fill_px)
        if (HasPixels(pixels).image[-1, -1] == _NO_DATA_GREY).all():
            raise InputError(f"{self.name} sent a frame that is cut short")
        return pixels

    def _set_mode(self) -> None:
        width_px, height_px = self._settings.width_px, self._settings.height_px
        shape = self._size_px()
        wanted = {
            cv2.CAP_PROP_FOURCC: _MJPG if width_px or height_px else None,
            # OpenCV changes the size only once it has both sides.
            cv2.CAP_PROP_FRAME_WIDTH: width_px or (height_px and height_px * shape[0] / shape[1]),
            cv2.CAP_PROP_FRAME_HEIGHT: height_px or (width_px and width_px * shape[1] / shape[0]),
            cv2.CAP_PROP_FPS: self._settings.fps,
            cv2.CAP_PROP_BUFFERSIZE: 2,  # one being filled and one being read, so that none can wait and grow old
        }
        for key, value in wanted.items():
            if value is not None:
                self._capture.set(key, value)
        size = self._size_px()
        # Another mode may crop the sensor, and then view_width_mm would be wrong.
        if size != (width_px or size[0], height_px or size[1]):
            raise CameraLost(
                f"it gives {size[0]:.0f}x{size[1]:.0f}, not the width_px and height_px asked for; "
                "choose a mode that v4l2-ctl --list-formats-ext shows"
            )

    def _size_px(self) -> tuple[float, float]:
        return self._capture.get(cv2.CAP_PROP_FRAME_WIDTH), self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)

    def _true_stamp_s(self, arrived_host_s: float) -> float | None:
        """OpenCV passes on the buffer's own stamp. It is true where the driver keeps it on the monotonic clock."""
        stamp_s = self._stamp_s()
        return stamp_s if 0 <= arrived_host_s - stamp_s < _MAX_STAMP_AGE_S else None
