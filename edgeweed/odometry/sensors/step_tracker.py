"""Follow the ground from each of a camera's frames to the next. Lengths are at the scale that the config states."""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edgeweed.core.vision.frame import Frame
from edgeweed.ground.view import CalibratedView, Mounting, View, make_view
from edgeweed.odometry.sensors.image_flow import Match, Texture, refine, search, small_grey, small_size, texture_of

# Each change of the reference picture adds its error to the distance, so one is kept while it fits well.
_RENEW_SHARE, _RENEW_STRETCH, _RENEW_LIKENESS = 0.15, 0.02, 0.7
_MOST_ZOOM = 0.04  # in one frame; more is a change of mode, or a false match
_SURE_PX = 1.0  # a match this near its guess needs no second pass
_DOUBTED_SHARE = 0.93  # of the last match's likeness
_UNCOUNTED_TIMES = (2, 1 / 2, 3, 1 / 3)
_STILL = np.eye(3)


class CameraStep(NamedTuple):
    """Since the last frame, of the ground below the lens, along the picture's own axes."""

    ahead_mm: float
    left_mm: float
    turn_rad: float
    zoom: float  # the logarithm of the growth in the camera's height
    zoom_noise: float = 0.0


@dataclass(frozen=True)
class FrameFlow:
    camera: int
    sequence: int
    exposed_host_s: float
    arrived_host_s: float
    stamped: bool
    step: CameraStep | None  # None where it cannot be joined to the last frame
    texture: Texture  # as seen from above, and centred on the view's centre
    mm_per_px: float  # of the texture
    view: View


class StepTracker:
    """One camera's, for one thread."""

    def __init__(self, camera: Mounting) -> None:
        self._camera = camera
        self._sampler: _Sampler | None = None
        self._anchor: Texture | None = None
        self._warp = _STILL  # from the reference picture to the last frame
        self._last_step = _STILL  # from the frame before that to the last
        self._sequence, self._periods = 0, 1  # the last frame's, and how many the camera gave during that step
        self._likeness = 1.0  # of the last match

    def track(self, frame: Frame) -> FrameFlow:
        if self._sampler is None or self._sampler.frame_px != frame.size_px:
            self._sampler, self._anchor = _Sampler(self._camera, frame.size_px), None
        sampler, texture, step = self._sampler, self._sampler.texture(frame.image), None
        periods = max(1, frame.sequence - self._sequence)
        times_last, self._sequence, self._periods = periods / self._periods, frame.sequence, periods
        if self._anchor and not texture.bare and (match := self._match(self._anchor, texture, times_last)):
            self._likeness = match.likeness
            step = sampler.step(self._warp, match.warp, match.zoom_noise)
            self._last_step, self._warp = match.warp @ cv2.invert(self._warp)[1], match.warp
            if _is_spent(match, texture):
                self._anchor, self._warp = texture, _STILL
        if step is None or abs(step.zoom) > _MOST_ZOOM:
            step, self._anchor, self._warp, self._last_step = None, None if texture.bare else texture, _STILL, _STILL
        times = frame.exposed_host_s, frame.arrived_host_s, frame.stamped
        return FrameFlow(frame.camera, frame.sequence, *times, step, texture, sampler.mm_per_px, sampler.view)

    def _match(self, anchor: Texture, texture: Texture, times_last: float) -> Match | None:
        """So many times the last step is tried first, since a search of every shift costs as much again.

        Long leaves and rows fit a wrong guess too, though less well. So where the match is suddenly poorer, it is also
        tried whether a frame was lost uncounted, in this step or the last.
        """
        match = refine(anchor, texture, guess := self._guess(times_last))
        if match and match.likeness < _DOUBTED_SHARE * self._likeness:
            for other in (self._guess(times_last * times) for times in _UNCOUNTED_TIMES):
                if (found := refine(anchor, texture, other)) and _DOUBTED_SHARE * found.likeness > match.likeness:
                    match, guess = found, other
        if match is None and (shift_px := search(anchor, texture)):
            guess = self._warp.copy()
            guess[:2, 2] = shift_px
            match = refine(anchor, texture, guess)
        if match and _moved_px(match.warp - guess, texture) > _SURE_PX:
            return refine(anchor, texture, match.warp)
        return match

    def _guess(self, times_last: float) -> np.ndarray:
        return (_STILL + (self._last_step - _STILL) * times_last) @ self._warp


def compile_tracker() -> None:
    """Its loops compile on first use, which must not hold a camera up."""
    texture = texture_of(np.zeros((32, 32), np.uint8))
    refine(texture, texture, _STILL)


def _moved_px(change: np.ndarray, texture: Texture) -> float:
    """The most that a change of warp moves any part of the picture."""
    rows, columns = texture.values.shape
    return float(
        max(abs(by_x) * columns / 2 + abs(by_y) * rows / 2 + abs(px) for by_x, by_y, px in change[:2].tolist())
    )


def _is_spent(match: Match, texture: Texture) -> bool:
    (a, b, right_px), (_, _, down_px), _ = match.warp.tolist()
    moved = math.hypot(right_px, down_px) > _RENEW_SHARE * min(texture.values.shape)
    return moved or math.hypot(a - 1, b) > _RENEW_STRETCH or match.likeness < _RENEW_LIKENESS


class _Sampler:
    """From frames of one size to small pictures of the ground from straight above."""

    def __init__(self, camera: Mounting, frame_px: tuple[int, int]) -> None:
        self.frame_px, self.view = frame_px, (view := make_view(camera, *frame_px))
        self._size_px = small_size(view.width_px, view.height_px)
        self.mm_per_px = view.width_mm / self._size_px[0]
        self._along_mm_per_px = view.length_mm / self._size_px[1]
        self._sources: np.ndarray | None = None
        self._inside: np.ndarray | None = None
        if isinstance(view, CalibratedView):
            self._along_mm_per_px = self.mm_per_px
            self._undo_the_lens(view)
        ahead_mm, left_mm = view.foot_mm
        self._foot_px = (view.left_mm - left_mm) / self.mm_per_px, (view.ahead_mm - ahead_mm) / self._along_mm_per_px

    def texture(self, image: np.ndarray) -> Texture:
        grey = small_grey(image, self._size_px)
        if self._sources is not None:
            grey = cv2.remap(grey, self._sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        return texture_of(grey, self._inside)

    def step(self, earlier: np.ndarray, later: np.ndarray, zoom_noise: float) -> CameraStep:
        """Between two frames, from their warps from one reference picture."""
        (was, was_turn_rad, was_zoom), (now, turn_rad, zoom) = self._place(earlier), self._place(later)
        moved_mm = (now - was) * cmath.exp(-complex(was_zoom + zoom, was_turn_rad + turn_rad) / 2)
        return CameraStep(moved_mm.real, moved_mm.imag, turn_rad - was_turn_rad, zoom - was_zoom, zoom_noise)

    def _place(self, warp: np.ndarray) -> tuple[complex, float, float]:
        """The camera's place as ahead + i left, its turn and its zoom, from where the reference picture was taken.

        The last two are read from the sideways flow alone, which a camera that leans to one side does not disturb.
        """
        ((a, b, right_px), (c, d, down_px), _), (x, y) = warp.tolist(), self._foot_px
        foot_mm = complex(
            -(c * x + (d - 1) * y + down_px) * self._along_mm_per_px, -((a - 1) * x + b * y + right_px) * self.mm_per_px
        )
        turn_rad, zoom = math.atan2(-b, a), -math.log(math.hypot(a, b))
        return -foot_mm * cmath.exp(complex(zoom, turn_rad)), turn_rad, zoom

    def _undo_the_lens(self, view: CalibratedView) -> None:
        width_px, height_px = self._size_px
        rows, columns = np.mgrid[:height_px, :width_px]
        from_centre_mm = np.stack([(height_px - 1) / 2 - rows, (width_px - 1) / 2 - columns], axis=-1) * self.mm_per_px
        pixels = view.pixels_from_robot(np.add(from_centre_mm, (view.ahead_mm, view.left_mm)))
        shares = np.nan_to_num((pixels + 0.5) / (view.width_px, view.height_px), nan=-1)
        self._sources = (shares * self._size_px - 0.5).astype(np.float32)
        inside = ((shares > 0) & (shares < 1)).all(axis=-1).astype(np.float32)
        self._inside = cv2.erode(inside, np.ones((7, 7), np.uint8))
