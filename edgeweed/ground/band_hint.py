"""What perception is told of the robot's motion, so that it can infer on new ground alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from edgeweed.core.motion import Motion
from edgeweed.core.vision.band import Band
from edgeweed.ground.view import View

_SLACK_MM = 5.0  # for the error of a pose that is predicted, and for the map's grain
_MAX_COARSER = 1.5  # the ground in a band's rows, over that in as many at the frame's middle


@dataclass(frozen=True)
class BandHint:
    """For one camera. A band at the view's far end must reach back to the ground that lay there at `since`."""

    view: View
    motion: Motion | None = None  # at the last control step
    since: Motion | None = None  # None asks for whole frames
    spare_s: float = 0.0  # how long after its exposure new ground may reach the map, and still be treated in full

    def travelled_mm(self, exposed_host_s: float) -> float | None:
        motion = self.motion
        return motion.travelled_mm + motion.advance_mm(exposed_host_s - motion.host_s) if motion else None

    def choose(self, bands: Sequence[Band], exposed_host_s: float) -> Band | None:
        """The lowest of `bands` that will do for a frame exposed then. None is the whole frame."""
        view, motion, since, at_mm = self.view, self.motion, self.since, self.travelled_mm(exposed_host_s)
        if motion is None or since is None or at_mm is None or at_mm <= since.travelled_mm:
            return None
        swing_mm = turned_rad(motion, since.pose.heading_rad) * view.reach_mm
        needed_mm = at_mm - since.travelled_mm + swing_mm + _SLACK_MM
        if (band := next((band for band in bands if _length_mm(band, view) >= needed_mm), None)) is None:
            return None
        # A band's top rows are not trusted, so it finds new ground a little later than a whole frame does.
        later_s = (view.ahead_mm_at(0.0) - view.ahead_mm_at(band.rows[0])) / motion.speed_mm_s
        return band if max(0.0, motion.host_s - exposed_host_s) + later_s <= self.spare_s else None


def is_sharp_enough(band: Band, view: View) -> bool:
    """A camera that is tilted far forward sees its far end coarsely, and must not be judged by that alone."""
    top, bottom = band.rows
    middle_mm = view.ahead_mm_at(0.5 - (bottom - top) / 2) - view.ahead_mm_at(0.5 + (bottom - top) / 2)
    return 0 < _length_mm(band, view) <= _MAX_COARSER * middle_mm


def _length_mm(band: Band, view: View) -> float:
    top, bottom = band.rows
    return view.ahead_mm_at(top) - view.ahead_mm_at(bottom)


def turned_rad(motion: Motion, since_heading_rad: float) -> float:
    return abs(math.remainder(motion.pose.heading_rad - since_heading_rad, math.tau))
