"""Choose how much of a camera's frame to infer on. It is handed the motion, and does no I/O."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edgeweed.core.motion import Motion
from edgeweed.core.vision.band import Band
from edgeweed.ground.view import View

VOTES = 3  # the sightings that each spot is owed
_SPACING_SHARE = 1 / 40  # of the view's length. Frames that are closer than this may count as one sighting
_REST_MM_S = 50.0
_SLACK_MM = 5.0  # for the error of a pose that is predicted, and for the map's grain
_SIDEWAYS_MM = 5.0
_MAX_COARSER = 1.5  # the ground in a band's rows, over that in as many at the frame's middle


@dataclass(frozen=True)
class _History:
    """Of the frames that reached the map since the robot last stood still, or the map was wiped."""

    era: object
    sightings: tuple[Motion, ...]  # the last VOTES of them, the oldest first
    whole_heading_rad: float  # at the last whole frame


class BandChooser:
    """One camera's. `placed` and `choose` may be called from different threads.

    A band lies at the far end of the view, and reaches back to the ground that lay there VOTES sightings ago. Only
    frames that reached the map count, so a dropped, slow or failed one makes the next bands taller.
    """

    def __init__(self) -> None:
        self._history: _History | None = None

    def placed(self, motion: Motion, view: View, era: object, whole: bool) -> None:
        """A frame that was exposed at `motion` is on the map. `era` is any value that changes when the map is wiped."""
        history, heading_rad = self._history_in(era), motion.pose.heading_rad
        if motion.speed_mm_s < _REST_MM_S or not (history or whole):
            self._history = None
            return
        sightings = history.sightings if history else ()
        advance_mm = motion.travelled_mm - sightings[-1].travelled_mm if sightings else math.inf
        if advance_mm >= _SPACING_SHARE * view.length_mm:
            sightings = (*sightings, motion)[-VOTES:]
        whole_heading_rad = history.whole_heading_rad if history and not whole else heading_rad
        self._history = _History(era, sightings, whole_heading_rad)

    def choose(self, bands: Sequence[Band], motion: Motion, view: View, era: object, after_s: float) -> Band | None:
        """The lowest of `bands` that will do for a frame exposed `after_s` after `motion`. None is the whole frame."""
        history = self._history_in(era)
        if not history or len(history.sightings) < VOTES or motion.speed_mm_s < _REST_MM_S:
            return None
        # In a turn, ground also comes in at the sides of the view, where no band would see it.
        if _turn_rad(motion, history.whole_heading_rad) * view.far_mm > _SIDEWAYS_MM:
            return None
        oldest = history.sightings[0]
        travelled_mm = motion.travelled_mm + motion.advance_mm(after_s) - oldest.travelled_mm
        if travelled_mm <= 0:
            return None
        needed_mm = travelled_mm + _turn_rad(motion, oldest.pose.heading_rad) * view.reach_mm + _SLACK_MM
        return next((band for band in bands if _length_mm(band, view) >= needed_mm), None)

    def _history_in(self, era: object) -> _History | None:
        history = self._history
        return history if history and history.era == era else None


def is_sharp_enough(band: Band, view: View) -> bool:
    """A camera that is tilted far forward sees its far end coarsely, and must not be judged by that alone."""
    top, bottom = band.rows
    middle_mm = view.ahead_mm_at(0.5 - (bottom - top) / 2) - view.ahead_mm_at(0.5 + (bottom - top) / 2)
    return 0 < _length_mm(band, view) <= _MAX_COARSER * middle_mm


def _length_mm(band: Band, view: View) -> float:
    top, bottom = band.rows
    return view.ahead_mm_at(top) - view.ahead_mm_at(bottom)


def _turn_rad(motion: Motion, since_heading_rad: float) -> float:
    return abs(math.remainder(motion.pose.heading_rad - since_heading_rad, math.tau))
