"""The capture loop: number the frames, hold back those that cannot be trusted, and reconnect."""

import statistics
import threading
from collections import deque
from collections.abc import Callable

import numpy as np

from edgeweed.cameras.camera import DAMAGED, Camera, CameraLost, Picture
from edgeweed.cameras.controlled import ControlledCamera
from edgeweed.cameras.pacer import WholeFramePacer
from edgeweed.core.clock import now_s
from edgeweed.core.mailbox import LatestMailbox
from edgeweed.core.vision.frame import Frame

_RETRY_S = 0.25
_FROZEN_AFTER_S = 1.0
# A frame that has waited this long is replaced. Much less, and a brief stall would waste so many decodings that the
# model could never catch up.
_LONGEST_WAIT_S = 0.22
_MOVING_MM_S = 100.0
_BLACK_LEVEL = 20  # video black is 16
_BLACK = "its frames are black; check the lens cap, the light and the cable"
_SPARSE = np.s_[::16, ::16]


class Capture:
    """Several cameras share `frames`, each by its `index`.

    `speed_mm_s` gives None where it is unknown. It tells a frozen camera from a still scene, and bounds the exposure.
    Without a `pacer`, every JPEG is decoded whole before it is handed over.
    """

    def __init__(
        self,
        camera: Camera,
        speed_mm_s: Callable[[], float | None],
        frames: LatestMailbox[Frame] | None = None,
        index: int = 0,
        pacer: WholeFramePacer | None = None,
    ) -> None:
        self.camera, self._speed_mm_s, self.index, self._pacer = camera, speed_mm_s, index, pacer
        if isinstance(camera, ControlledCamera):
            camera.speed_mm_s = speed_mm_s
        self.frames: LatestMailbox[Frame] = frames or LatestMailbox()
        self.trouble: str | None = "no frame yet"
        self.ended = False
        self.sheds = False  # whether a JPEG is dropped undecoded while the last frame still waits for the model
        self.count = 0  # frames that the camera gave
        self._gaps_s: deque[float] = deque(maxlen=31)
        self._last: Picture | None = None
        self._changed_host_s, self._wants_another = 0.0, False

    def period_s(self) -> float | None:
        return statistics.median(gaps) if (gaps := self._gaps_s.copy()) else None

    def run(self, stop: threading.Event) -> None:
        while not (stop.is_set() or self.ended):
            try:
                self.camera.open()
                self._changed_host_s = now_s()
                while not stop.is_set() and (picture := self.camera.read()):
                    self.accept(picture, now_s())
                self.ended = True
            except CameraLost as lost:
                self.trouble = str(lost)
            finally:
                self.camera.close()
            stop.wait(_RETRY_S)

    def want_another(self) -> None:
        """The last frame was not used. At rest, a camera with no noise would otherwise give no other."""
        self._wants_another = True

    def accept(self, picture: Picture, arrived_host_s: float) -> None:
        last, self._last = self._last, picture
        self.count += 1 + picture.skipped
        if last:
            self._gaps_s.append((picture.exposed_host_s - last.exposed_host_s) / (1 + picture.skipped))
        if self._is_shed(picture, arrived_host_s):
            return
        may_repeat = self.camera.recorded or (self._wants_another and not self._is_moving())
        if self._decodes_whole(picture) and _is_black(picture.image):
            self.trouble = DAMAGED if picture.jpeg and picture.jpeg.is_damaged else _BLACK
        elif last and not may_repeat and _same(last, picture):
            # A repeat shows the ground of an earlier moment, so it is never handed over.
            if not self._is_moving():
                self._changed_host_s, self.trouble = arrived_host_s, None
            elif arrived_host_s - self._changed_host_s > _FROZEN_AFTER_S:
                raise CameraLost("it is frozen: the robot moves and the picture does not")
        else:
            self._changed_host_s, self.trouble, self._wants_another = arrived_host_s, None, False
            times_s = picture.exposed_host_s, arrived_host_s
            frame = Frame(picture.pixels, self.count - 1, *times_s, self.index, picture.stamped)
            self.frames.put(frame, self.index)

    def _is_shed(self, picture: Picture, arrived_host_s: float) -> bool:
        waiting = self.frames.peek(self.index) if self.sheds and not picture.is_decoded else None
        return waiting is not None and arrived_host_s - waiting.arrived_host_s < _LONGEST_WAIT_S

    def _decodes_whole(self, picture: Picture) -> bool:
        if picture.is_decoded or not self._pacer:
            return True
        return self._pacer.wants_whole(picture, self.period_s(), self._speed_mm_s()) or self.trouble is not None

    def _is_moving(self) -> bool:
        return abs(self._speed_mm_s() or 0.0) > _MOVING_MM_S


def _is_black(image: np.ndarray) -> bool:
    return bool(image[_SPARSE].max() <= _BLACK_LEVEL and image.max() <= _BLACK_LEVEL)


def _same(a: Picture, b: Picture) -> bool:
    if a.jpeg and b.jpeg:
        return a.jpeg.scan == b.jpeg.scan
    return np.array_equal(a.image[_SPARSE], b.image[_SPARSE]) and np.array_equal(a.image, b.image)
