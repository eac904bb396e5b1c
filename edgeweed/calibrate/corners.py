"""Find the board's corners in one photo, or say why the photo will not do."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.calibrate.board import corners_mm, pattern
from edgeweed.calibrate.refine import refine

_MIN_CORNERS = 10
_BLUR_SHARE = 1 / 450  # of the picture's width
_LEAST_BLUR_LIMIT_PX = 2.0
_DETECT_WIDTH_PX = 1600
PARTS = [f"{row} {column}".strip() or "centre" for row in ("top", "", "bottom") for column in ("left", "", "right")]


class PoorPhoto(Exception):
    """The message is the cause, and its mend follows a semicolon."""


@dataclass(frozen=True, eq=False)
class Corners:
    name: str
    size_px: tuple[int, int]  # width and height of the photo
    ids: np.ndarray
    pixels: np.ndarray

    def parts(self) -> set[str]:
        """The ninths of the picture that hold a corner."""
        column, row = (self.pixels * 3 / self.size_px).astype(int).clip(0, 2).T
        return {PARTS[index] for index in 3 * row + column}

    def repeats(self, other: "Corners") -> bool:
        _, here, there = np.intersect1d(self.ids, other.ids, return_indices=True)
        return len(here) > 0 and np.abs(self.pixels[here] - other.pixels[there]).max() < self.size_px[0] / 200


def find_corners(name: str, image: np.ndarray) -> Corners:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    ids, pixels = _detect(grey)
    found = _is_enough(ids)
    if not found and _is_enough(_detect(cv2.flip(grey, 1))[0]):
        raise PoorPhoto("the picture is mirrored; turn off the camera's flip setting, and print the board unmirrored")
    x, y, width, height = cv2.boundingRect(pixels.astype(np.float32)) if found else (0, 0, *grey.shape[::-1])
    limit_px = max(_LEAST_BLUR_LIMIT_PX, grey.shape[1] * _BLUR_SHARE)
    if _blur_px(grey[y : y + height, x : x + width], min(1, _DETECT_WIDTH_PX / grey.shape[1])) > limit_px:
        raise PoorPhoto("it is blurred; hold the board still, add light, and focus the lens on the ground")
    if found:
        ids, pixels = refine(grey, ids, pixels)
    if not _is_enough(ids):
        raise PoorPhoto(
            f"{'too little of the board shows' if len(ids) else 'no board is found'}; show at least half of "
            "edgeweed's board, in focus and without glare, and print it larger if it looks small"
        )
    return Corners(name, (grey.shape[1], grey.shape[0]), ids, pixels)


def _detect(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At the width that OpenCV's thresholds suit: its markers need some three pixels to a cell."""
    scale = _DETECT_WIDTH_PX / max(grey.shape)
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC if scale > 1 else cv2.INTER_AREA)
    markers, charuco = cv2.aruco.DetectorParameters(), cv2.aruco.CharucoParameters()
    markers.minMarkerPerimeterRate = 0.02
    markers.minMarkerDistanceRate = 0.05  # or a marker is merged with the white square around it
    markers.perspectiveRemovePixelPerCell, markers.perspectiveRemoveIgnoredMarginPerCell = 8, 0.25
    charuco.tryRefineMarkers = True
    pixels, ids, _, _ = cv2.aruco.CharucoDetector(pattern(), charuco, markers).detectBoard(grey)
    if ids is None or pixels is None:
        return np.zeros(0, int), np.zeros((0, 2))
    return ids.ravel(), (pixels.reshape(-1, 2) + 0.5) / scale - 0.5


def _is_enough(ids: np.ndarray) -> bool:
    """Corners along one line, or nearly, do not show how the board lies."""
    return len(ids) >= _MIN_CORNERS and corners_mm(ids, 1).std(axis=0).min() > 0.45


def _blur_px(grey: np.ndarray, scale: float) -> float:
    """The spread of the strongest edges, in the worst of four directions, from how little a further blur dulls them."""
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
    slopes = []
    for sigma_px in (1, 2):
        smooth = cv2.GaussianBlur(grey, (0, 0), sigma_px)
        middle = smooth[:-1, :-1]
        steps = smooth[1:, :-1] - middle, smooth[:-1, 1:] - middle
        diagonals = smooth[1:, 1:] - middle, smooth[1:, :-1] - smooth[:-1, 1:]
        slopes.append([np.percentile(np.abs(step[::2, ::2]), 99.8) for step in (*steps, *diagonals)])
    if min(slopes[1]) < 1:
        return 0.0  # there are no edges to judge
    # An edge's slope is inversely as its spread, and spreads add as squares.
    ratio = max(float(np.min(np.divide(slopes[0], slopes[1]))) ** 2, 1.001)
    return math.sqrt(max(0.0, (4 - ratio) / (ratio - 1))) / scale
