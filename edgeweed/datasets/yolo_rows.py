"""The rows of a YOLO label file. Only their length says what they are, and several things share a length."""

from collections.abc import Sequence

import numpy as np

from edgeweed.core.errors import InputError
from edgeweed.datasets.shapes import Shape, bounds, checked_box, numbers, polygon

_ROW_FORMS = "write 4 for a box, or x and y of 3 or more points"
_DROP_EXTRAS = "save the labels without scores, track numbers and keypoints"
_MOST_SKEW = 0.05  # of a rotated box's size: how far rounding may move the middles of its diagonals apart
_LEAST_KEYPOINT_ROWS = 3  # fewer triangles than this may fit by chance
_ROUNDING = 0.01  # of the photo's side


def parse_line(line: str, classes: int, size: tuple[int, int]) -> Shape:
    number, *values = numbers(line.split())
    if number % 1 or not 0 <= number < classes:
        raise InputError(f"there is no class {number:g}; the names cover 0 to {classes - 1}")
    if len(values) == 4:
        x, y, width, height = (value * side for value, side in zip(values, size * 2, strict=True))
        return Shape(int(number), checked_box((x - width / 2, y - height / 2, x + width / 2, y + height / 2), size))
    if len(values) < 4:
        raise InputError(f"{len(values)} numbers follow the class; {_ROW_FORMS}")
    if len(values) % 2:
        raise InputError(f"{len(values)} numbers follow the class; {_ROW_FORMS}, and {_DROP_EXTRAS}")
    if _has_track_number(values):
        raise InputError(f"it ends in {values[-2]:g} {values[-1]:g}, like a score and a track number; {_DROP_EXTRAS}")
    outline = polygon([value * size[index % 2] for index, value in enumerate(values)])
    return Shape(int(number), bounds([outline], size), (outline,))


def check_outlines(rows: Sequence[np.ndarray]) -> None:
    """Refuse a set whose outlines, as shares of the photo's sides, are all something else. One row cannot show it."""
    if rows and all(map(_ends_in_whole_number, rows)) and any(map(_last_point_is_foreign, rows)):
        raise InputError(f"every outline ends in a whole number, like a score and a track number; {_DROP_EXTRAS}")
    if all(map(_is_box_and_keypoint, rows)) and len({points.tobytes() for points in rows}) >= _LEAST_KEYPOINT_ROWS:
        raise InputError(f"every row is a box and a point inside it, which is no outline; {_DROP_EXTRAS}")


def are_rotated_boxes(outlines: Sequence[np.ndarray]) -> bool:
    """All have four corners. Only half need be regular, since a tool may cut those at the photo's edge to fit."""
    if not outlines or any(len(points) - np.array_equal(points[0], points[-1]) != 4 for points in outlines):
        return False
    corners = np.array([points[:4] for points in outlines])
    skews = np.abs(corners[:, 0] + corners[:, 2] - corners[:, 1] - corners[:, 3]).max(axis=1) / 2
    return bool(np.mean(skews <= _MOST_SKEW * np.ptp(corners, axis=1).max(axis=1)) >= 0.5)


def _has_track_number(values: list[float]) -> bool:
    """A 1 may be the photo's edge. But a triangle there, read as a box, would reach far out of the photo."""
    track = max(values[-2:])
    if track % 1 or track < 1 or max(values[:-2]) > 1 + _ROUNDING:
        return False
    return track > 1 or (len(values) == 6 and _fits_as_box(np.reshape(values, (3, 2))))


def _ends_in_whole_number(points: np.ndarray) -> bool:
    return bool(np.any(points[-1] % 1 == 0))


def _last_point_is_foreign(points: np.ndarray) -> bool:
    """The rest of the row makes a box, or an outline that lies further from the point than it is wide."""
    rest, last = points[:-1], points[-1]
    if len(rest) == 2:
        return _fits_as_box(points)
    return bool(np.abs(last - np.clip(last, rest.min(axis=0), rest.max(axis=0))).max() > np.ptp(rest, axis=0).max())


def _fits_as_box(points: np.ndarray) -> bool:
    centre, sides = points[:2]
    return bool(np.all(sides > 0) and np.all(np.abs(centre - 0.5) + sides / 2 <= 0.5 + _ROUNDING))


def _is_box_and_keypoint(points: np.ndarray) -> bool:
    if len(points) != 3 or not _fits_as_box(points):
        return False
    centre, sides, point = points
    return bool(np.all(np.abs(point - centre) <= sides / 2 + _ROUNDING) or not point.any())  # 0 0 is one not seen
