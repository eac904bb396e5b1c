"""Decide when the map must be forgotten, because a thing on the lens was mapped as if it grew on the ground.

It hid new ground from the moment that it landed, and was found stuck only some frames later. The map is kept for as
long as that ground is clear of the tool, so that a brief false alarm costs nothing.
"""

import math

from edgeweed.core.motion import Motion
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.view import View

_FOUND_WITHIN_FRAMES, _FOUND_WITHIN_VIEWS = 7, 0.5  # whichever is farther, as perception/stuck.py finds it


class StuckGround:
    """One camera's."""

    def __init__(self) -> None:
        self._last_mm: float | None = None
        self._hidden_mm: float | None = None  # the distance travelled at which the hidden ground meets the tool

    def is_due(self, plants: Plants, motion: Motion, view: View, horizon_s: float) -> bool:
        """True once for each stuck thing, at the last frame before pulses are planned for the ground that it hid."""
        at_mm = motion.travelled_mm
        advance_mm = 0.0 if self._last_mm is None else abs(at_mm - self._last_mm)
        self._last_mm = at_mm
        if plants.cause is None:
            self._hidden_mm = None
        elif plants.cause is Doubt.STUCK and self._hidden_mm is None:
            unnoticed_mm = max(_FOUND_WITHIN_FRAMES * advance_mm, _FOUND_WITHIN_VIEWS * view.length_mm)
            self._hidden_mm = at_mm - unnoticed_mm + view.far_mm
        if self._hidden_mm is None or at_mm + advance_mm + motion.advance_mm(horizon_s) < self._hidden_mm:
            return False
        self._hidden_mm = math.inf
        return True
