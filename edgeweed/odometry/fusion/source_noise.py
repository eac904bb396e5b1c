"""How much the distance that a speed source gives for one window scatters."""

import copy
import statistics
from collections import deque

_UNKNOWN_MM = 8.0
_SD_A_ROUGHNESS = 1.48 / 1.7  # from the median third difference; neighbouring windows share a reading
_SD_A_DEVIATION = 2.1  # 1.48 for white noise, and more for the same reason
_SD_A_CHANGE = 2.5  # likewise, and generous, since the lesser of two estimates is taken
_FEWEST_DIFFERENCES, _FEWEST_ERRORS = 3, 20


class SourceNoise:
    """Its own roughness shows at once. Noise that changes slowly shows only against the picture, and later."""

    def __init__(self) -> None:
        self._distances_mm: deque[float] = deque(maxlen=4)
        self._differences_mm: deque[float] = deque(maxlen=41)
        self._errors_mm: deque[float] = deque(maxlen=41)
        self._changes_mm: deque[float] = deque(maxlen=41)  # from one error to the next
        self._own_mm, self._changing_mm, self._off_mm = _UNKNOWN_MM, _UNKNOWN_MM, 0.0

    @property
    def rough_mm(self) -> float:
        """A brisk start is rough too, but the picture shares that."""
        return min(self._own_mm, self._changing_mm)

    @property
    def sd_mm(self) -> float:
        return max(self.rough_mm, self._off_mm)

    def copy(self) -> "SourceNoise":
        twin = SourceNoise()
        vars(twin).update({name: copy.copy(value) for name, value in vars(self).items()})
        return twin

    def add_distance(self, source_mm: float) -> None:
        self._distances_mm.append(source_mm)
        if len(self._distances_mm) < 4 or not source_mm:  # at rest, many a source says exactly 0
            return
        a, b, c, d = self._distances_mm
        self._differences_mm.append(abs(d - 3 * c + 3 * b - a))
        self._own_mm = _sd_mm(self._differences_mm, _SD_A_ROUGHNESS)

    def add_error(self, error_mm: float) -> None:
        """Against the picture. An error that stays is no noise."""
        if self._errors_mm:
            self._changes_mm.append(abs(error_mm - self._errors_mm[-1]))
            self._changing_mm = _sd_mm(self._changes_mm, _SD_A_CHANGE)
        self._errors_mm.append(error_mm)
        if len(self._errors_mm) >= _FEWEST_ERRORS:
            middle_mm = statistics.median(self._errors_mm)
            self._off_mm = _SD_A_DEVIATION * statistics.median([abs(mm - middle_mm) for mm in self._errors_mm])


def _sd_mm(sizes_mm: deque[float], factor: float) -> float:
    """With few of them, it errs on the high side."""
    if len(sizes_mm) < _FEWEST_DIFFERENCES:
        return _UNKNOWN_MM
    return factor * statistics.median(sizes_mm) * (1 + 4 / len(sizes_mm))
