"""Find a flashing lamp in a camera's frames, and how long after each switching the frames' stamps show it."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.control.commands import Click
from edgeweed.core.errors import InputError
from edgeweed.core.orders import Edge

LONGEST_DELAY_S = 2.0
_EARLIEST_S = -0.1  # a driver may stamp a frame at the start of its exposure
_SEARCH_STEP_S = 0.01
_FLASHES, _FLASH_S = 20, (0.12, 0.36)
_SHRUNK_PX = (160, 120)
_LEAST_MATCH = 0.7  # the correlation of a pixel with the flashes
_LEAST_EDGES = 0.6  # the share of the switchings that must be found
_LONGEST_PERIOD_S = 0.21
_NOT_FOUND = (
    "no part of the picture flashes with the lamp; check that it lights, that it is in this camera's view, "
    "and that it is out of the sun and nothing else moves"
)


@dataclass(frozen=True)
class LampDelay:
    delay_s: float
    doubt_s: float  # the standard error
    varies_s: float  # the least by which the frames' delays must differ among themselves
    edges: int


def flashes(lane: int, min_on_s: float) -> list[Click]:
    """Their lengths differ, so that only one delay fits, and their edges fall at every phase of the frames."""
    chance = random.Random(0)
    return [Click(lane, min_on_s + chance.uniform(*_FLASH_S)) for _ in range(_FLASHES)]


def shrunk(image: np.ndarray) -> np.ndarray:
    """All that is kept of a frame. The brightest channel serves a lamp of any colour."""
    return cv2.resize(image, _SHRUNK_PX, interpolation=cv2.INTER_AREA).max(axis=2).ravel()


def lamp_delay(edges: Sequence[Edge], stamps_host_s: np.ndarray, frames: np.ndarray) -> LampDelay:
    """`edges` are the lamp's, on and off in turn. `frames` has a row from `shrunk` for each stamp."""
    period_s = float(np.median(np.diff(stamps_host_s))) if len(stamps_host_s) > 1 else math.inf
    if period_s > _LONGEST_PERIOD_S:
        raise InputError("the camera gives under 5 frames a second, too few to time the lamp; raise its frame rate")
    edges_host_s = np.array([at_s for at_s, _, _ in edges])
    rough_s, is_lit = _find_lamp(edges_host_s, stamps_host_s, frames)

    # Each switching lies between the last frame that does not show it and the first that does.
    changes = np.flatnonzero(np.diff(is_lit))
    before_s, after_s, brackets_s = stamps_host_s[changes], stamps_host_s[changes + 1], []
    for at_s, _, on in edges:
        miss_s = np.where(is_lit[changes + 1] == on, np.abs((before_s + after_s) / 2 - at_s - rough_s), np.inf)
        if miss_s[nearest := miss_s.argmin()] < period_s + _FLASH_S[0]:
            brackets_s.append((before_s[nearest] - at_s, after_s[nearest] - at_s, on))
    if len(brackets_s) < _LEAST_EDGES * len(edges):
        raise InputError(_NOT_FOUND)

    # A bright lamp shows in a frame that caught only a little of it, so ons look early and offs as much late.
    ons_and_offs = [np.array([bracket[:2] for bracket in brackets_s if bracket[2] == on]) for on in (True, False)]
    delay_s = sum(kind.mean() for kind in ons_and_offs) / 2
    doubt_s = math.sqrt(sum(kind.mean(axis=1).var(ddof=1) / len(kind) for kind in ons_and_offs)) / 2
    varies_s = max(0.0, *(kind[:, 0].max() - kind[:, 1].min() for kind in ons_and_offs))
    return LampDelay(float(delay_s), doubt_s, float(varies_s), len(brackets_s))


def _find_lamp(edges_host_s: np.ndarray, stamps_host_s: np.ndarray, frames: np.ndarray) -> tuple[float, np.ndarray]:
    """The delay at which some pixel best follows the lamp, and the frames in which that pixel is lit."""
    delays_s = np.arange(_EARLIEST_S, LONGEST_DELAY_S + _SEARCH_STEP_S, _SEARCH_STEP_S)
    expected = np.searchsorted(edges_host_s, stamps_host_s - delays_s[:, None]) % 2
    matches = _unit_rows(expected) @ _unit_rows(frames.T).T
    if matches.max() < _LEAST_MATCH:
        if matches.min() < -_LEAST_MATCH:
            raise InputError(
                "the lamp goes out when its output is switched on, so a valve there would be open at rest; "
                "use the relay's normally open contact, or check the firmware's ACTIVE_LOW"
            )
        raise InputError(_NOT_FOUND)
    delay, pixel = np.unravel_index(matches.argmax(), matches.shape)
    brightness, lit = frames[:, pixel], expected[delay] == 1
    return float(delays_s[delay]), brightness > (np.median(brightness[lit]) + np.median(brightness[~lit])) / 2


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    """The product of two such rows is their correlation."""
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=np.float32)
    return (centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)).astype(np.float32)
