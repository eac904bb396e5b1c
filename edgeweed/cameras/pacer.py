"""Choose the JPEG frames that are decoded whole. Of the others, only the band that the model needs is."""

import math

from edgeweed.cameras.camera import Picture

_EVERY_S = 0.055  # every second frame at 30 a second, and every fourth at 60
_MOST_VIEW_SHARE = 0.4  # of the view's length, so that one whole frame can still be matched to the next
_STEADY_MM_S, _AFTER_A_CHANGE_S = 80.0, 0.5
_ON_TIME_S, _AFTER_JITTER_S = 0.004, 1.2


class WholeFramePacer:
    """The self-check, the stuck watch and the exposure control look at whole frames, and need all only in a change."""

    def __init__(self, view_width_mm: float) -> None:
        self._view_width_mm = view_width_mm
        self._whole_host_s = self._last_host_s = self._all_until_host_s = -math.inf
        self._whole_mm_s: float | None = None

    def wants_whole(self, picture: Picture, period_s: float | None, speed_mm_s: float | None) -> bool:
        """Call it for each picture, in order."""
        at_s, (width_px, height_px) = picture.exposed_host_s, picture.size_px
        gap_s, since_s, self._last_host_s = at_s - self._last_host_s, at_s - self._whole_host_s, at_s
        if period_s and speed_mm_s is not None and self._whole_mm_s is not None:
            if abs(speed_mm_s - self._whole_mm_s) > _STEADY_MM_S:
                self._all_until_host_s = max(self._all_until_host_s, at_s + _AFTER_A_CHANGE_S)
            # A frame that was held up on its way can be placed only by the ground that it shows.
            if not picture.stamped and abs(gap_s - (1 + picture.skipped) * period_s) > _ON_TIME_S:
                self._all_until_host_s = at_s + _AFTER_JITTER_S
            travel_mm, length_mm = (since_s + period_s) * abs(speed_mm_s), self._view_width_mm * height_px / width_px
            if at_s > self._all_until_host_s and 0 <= since_s < _EVERY_S and travel_mm < _MOST_VIEW_SHARE * length_mm:
                return False
        self._whole_host_s, self._whole_mm_s = at_s, speed_mm_s
        return True
