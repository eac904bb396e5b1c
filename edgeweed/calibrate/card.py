"""Where to lay a card, where a picture shows it, and what the difference says about how the camera is mounted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.core.errors import InputError
from edgeweed.ground.view import View

_SHRUNK_PX = 320
_LEAST_CHANGE = 35  # grey levels
_CARD_SHARES = (0.0002, 0.15)  # of the picture
_ASIDE_SHARES = (0.25, 0.35, 0.42)  # of the view's shorter side: the least, the best and the most
_TAPE_MM, _TAPE_SHARE = 15.0, 0.02  # how well a card can be laid; the share is of the view's width
_RECOGNISED_SHARE = 0.3  # of the card's distance from the view's middle, within which no two mountings put it
_TURN_IT = "turn the camera until the top of its picture is forward"
_UNMIRROR = "switch mirroring off in the camera or its pipeline"
# Each is a matrix that takes a point of the picture as it is, right and down from its middle, to where it should be.
_MOUNTINGS = {
    "": ((1, 0), (0, 1)),
    f"its picture is mirrored left to right; {_UNMIRROR}": ((-1, 0), (0, 1)),
    f"its picture is mirrored top to bottom; {_UNMIRROR}, and then {_TURN_IT}": ((1, 0), (0, -1)),
    f"its picture is upside down; {_TURN_IT}": ((-1, 0), (0, -1)),
    f"it is turned, so that forward is at its picture's right; {_TURN_IT}": ((0, 1), (-1, 0)),
    f"it is turned, so that forward is at its picture's left; {_TURN_IT}": ((0, -1), (1, 0)),
    f"its picture is mirrored, with forward at its left; {_UNMIRROR}, and then {_TURN_IT}": ((0, 1), (1, 0)),
    f"its picture is mirrored, with forward at its right; {_UNMIRROR}, and then {_TURN_IT}": ((0, -1), (-1, 0)),
}


@dataclass(frozen=True)
class CardPlace:
    ahead_mm: float
    left_mm: float
    lane: int | None  # None where no nozzle is in line with a good place


@dataclass(frozen=True)
class CardSighting:
    size_px: tuple[int, int]
    from_middle_px: tuple[float, float]  # right and down


def place_for(view: View, tool: ToolSettings) -> CardPlace:
    """Off the view's middle by unlike amounts each way, so that every turn and mirror shows it somewhere else."""
    least_mm, best_mm, most_mm = (share * min(view.width_mm, view.length_mm) for share in _ASIDE_SHARES)
    asides_mm = {lane: tool.lane_left_mm(lane) - view.left_mm for lane in range(tool.lanes)}
    fitting = [lane for lane, aside_mm in asides_mm.items() if least_mm <= abs(aside_mm) <= most_mm]
    lane = min(fitting, key=lambda lane: abs(abs(asides_mm[lane]) - best_mm), default=None)
    aside_mm = best_mm if lane is None else asides_mm[lane]
    return CardPlace(round(view.ahead_mm + abs(aside_mm) / 2), round(view.left_mm + aside_mm), lane)


def find_card(before: np.ndarray, after: np.ndarray) -> CardSighting | None:
    """The one thing that has changed between two pictures. Raises InputError if more has."""
    height_px, width_px = after.shape[:2]
    size_px = _SHRUNK_PX, max(1, round(_SHRUNK_PX * height_px / width_px))
    old, new = (
        cv2.resize(image, size_px, interpolation=cv2.INTER_AREA).astype(np.float32) + 1 for image in (before, after)
    )
    new /= np.median(new / old, axis=(0, 1))  # a white card makes the camera lower its exposure
    differs = (np.abs(new - old).max(axis=2) > _LEAST_CHANGE).astype(np.uint8)
    changed = cv2.morphologyEx(differs, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    _, _, stats, centres = cv2.connectedComponentsWithStats(changed)
    shares = stats[1:, cv2.CC_STAT_AREA] / changed.size
    if not len(shares) or shares.max() < _CARD_SHARES[0]:
        return None
    if shares.max() > _CARD_SHARES[1] or shares.max() < 0.7 * shares.sum():
        raise InputError("more than the card has changed in the picture; keep yourself and your shadow out of it")
    right_px, down_px = (centres[1 + shares.argmax()] - (np.array(size_px) - 1) / 2) * width_px / _SHRUNK_PX
    return CardSighting((width_px, height_px), (float(right_px), float(down_px)))


def judge(
    index: int, view: View, place: CardPlace, seen: Sequence[CardSighting | None]
) -> tuple[float | None, str | None]:
    """For the card in one camera's `view`: how far from its place that camera puts it, and any fault with its mend."""
    own = seen[index]
    off_mm = _off_mm(view, place, own, _MOUNTINGS[""]) if own else None
    if off_mm is not None and off_mm <= _TAPE_MM + _TAPE_SHARE * view.width_mm:
        return off_mm, None
    fits = [
        (_off_mm(view, place, sighting, matrix), other, fault)
        for other, sighting in enumerate(seen)
        for fault, matrix in _MOUNTINGS.items()
        if sighting
    ]
    best_mm, other, fault = min(fits, default=(math.inf, index, ""))
    is_recognised = best_mm <= _RECOGNISED_SHARE * abs(place.left_mm - view.left_mm)
    if other != index and (is_recognised or not own):
        return off_mm, (
            f"the card in its place is seen by camera {other + 1}; "
            "swap their cables or their sources, or put their left_mm right"
        )
    if is_recognised and fault:
        return off_mm, fault
    if off_mm is None:
        return None, "it does not see the card; check its source, ahead_mm and left_mm, and that the card stands out"
    return off_mm, (
        f"it puts the card {off_mm:.0f} mm from its place; check the tape, that the camera is square to the robot, "
        "and its view_width_mm, ahead_mm and left_mm"
    )


def _off_mm(view: View, place: CardPlace, seen: CardSighting, matrix: tuple[tuple[int, int], ...]) -> float:
    """If the picture were put right by that matrix, and came from the camera that has this view."""
    from_middle_px = np.array(matrix) @ seen.from_middle_px * view.width_px / seen.size_px[0]
    ahead_mm, left_mm = view.robot_from_pixels(from_middle_px + (np.array([view.width_px, view.height_px]) - 1) / 2)
    off_mm = math.hypot(ahead_mm - place.ahead_mm, left_mm - place.left_mm)
    return off_mm if math.isfinite(off_mm) else view.reach_mm
