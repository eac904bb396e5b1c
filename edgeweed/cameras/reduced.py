"""`width_px`, `height_px` and `fps` for a source that cannot be asked for a mode."""

import math
from collections import deque
from dataclasses import replace

import cv2

from edgeweed.cameras.camera import Camera, JpegCamera, Picture
from edgeweed.config.camera import CameraSettings

_RATE_FRAMES = 30
_RATE_LEEWAY = 1.05  # 59.94 fps is still twice 30


class ReducedCamera:
    """Shrinks frames to fit the size, and keeps every n-th for the rate. Their shape, and so the view, stays true."""

    def __init__(self, camera: Camera, settings: CameraSettings) -> None:
        self.name, self.recorded = camera.name, camera.recorded
        self._camera, self._settings = camera, settings
        self._gaps_s: deque[float] = deque(maxlen=_RATE_FRAMES)
        self._last_host_s: float | None = None

    def decode_to_fill(self, width_px: int, height_px: int) -> None:
        if isinstance(self._camera, JpegCamera):
            self._camera.decode_to_fill(width_px, height_px)

    def open(self) -> None:
        self._camera.open()

    def close(self) -> None:
        self._camera.close()

    def read(self) -> Picture | None:
        count = 0
        while picture := self._camera.read():
            count += 1 + picture.skipped
            if count >= (every := self._keep_every(picture)):
                # Frames that nobody asked for are not drops.
                return self._shrunk(replace(picture, skipped=count // every - 1))
        return None

    def _keep_every(self, picture: Picture) -> int:
        if self._last_host_s is not None:
            self._gaps_s.append((picture.exposed_host_s - self._last_host_s) / (1 + picture.skipped))
        self._last_host_s = picture.exposed_host_s
        if not self._settings.fps or len(self._gaps_s) < _RATE_FRAMES or (span_s := sum(self._gaps_s)) <= 0:
            return 1
        return max(1, math.floor(_RATE_LEEWAY * _RATE_FRAMES / span_s / self._settings.fps))

    def _shrunk(self, picture: Picture) -> Picture:
        settings, (height, width) = self._settings, picture.pixels.shape[:2]
        scale = min((settings.width_px or width) / width, (settings.height_px or height) / height)
        if scale >= 1 or settings.calibration:  # a calibration is for one mode, and the view refuses any other
            return picture
        size = max(1, round(width * scale)), max(1, round(height * scale))
        return replace(picture, pixels=cv2.resize(picture.image, size, interpolation=cv2.INTER_AREA))
