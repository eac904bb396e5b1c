"""Keep track of what each camera has lately put on the map, which sets how much of its next frame is needed."""

import math
from collections import deque

from edgeweed.core.motion import Motion
from edgeweed.ground.band_hint import BandHint, turned_rad
from edgeweed.ground.view import View

VOTES = 3  # the sightings that each spot is owed
_SPACING_SHARE = 1 / 40  # of the view's length. Frames that are closer than this may count as one sighting
_REST_MM_S = 50.0
_SIDEWAYS_MM = 5.0


class BandHistory:
    """One camera's. Only frames that reached the map count, so a dropped or failed one makes the next bands taller."""

    def __init__(self) -> None:
        self._sightings: deque[Motion] = deque(maxlen=VOTES)  # since the robot last stood still
        self._whole_heading_rad = 0.0  # at the last whole frame

    def forget(self) -> None:
        """The map was wiped, so it must be filled from whole frames."""
        self._sightings.clear()

    def add(self, motion: Motion, view: View, whole: bool) -> None:
        """A frame that was exposed at `motion` is on the map."""
        if motion.speed_mm_s < _REST_MM_S or not (self._sightings or whole):
            return self.forget()
        advance_mm = motion.travelled_mm - self._sightings[-1].travelled_mm if self._sightings else math.inf
        if advance_mm >= _SPACING_SHARE * view.length_mm:
            self._sightings.append(motion)
        if whole:
            self._whole_heading_rad = motion.pose.heading_rad
        return None

    def hint(self, view: View, motion: Motion | None, spare_s: float) -> BandHint:
        if motion is None or len(self._sightings) < VOTES or motion.speed_mm_s < _REST_MM_S:
            return BandHint(view, motion)
        # In a turn, ground also comes in at the sides of the view, where no band would see it.
        if turned_rad(motion, self._whole_heading_rad) * view.far_mm > _SIDEWAYS_MM:
            return BandHint(view, motion)
        return BandHint(view, motion, self._sightings[0], spare_s)
