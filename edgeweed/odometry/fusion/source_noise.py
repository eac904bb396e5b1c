"""How much the distance that a speed source gives for one window scatters."""

import statistics
from collections import deque

_UNKNOWN_MM = 8.0
_SD_A_ROUGHNESS = 1.48 / 1.7  # from the median third difference; neighbouring windows share a reading
_SD_A_DEVIATION = 2.1  # 1.48 for white noise, and more for the same reason
_FEWEST_DIFFERENCES, _FEWEST_ERRORS = 3, 20


class SourceNoise:
    """Its own roughness shows at once. Noise that changes slowly shows only against the picture, and later."""

    def __init__(self) -> None:
        self._distances_mm: deque[float] = deque(maxlen=4)
        self._differences_mm: deque[float] = deque(maxlen=41)
        self._errors_mm: deque[float] = deque(maxlen=41)
        self.rough_mm, self._off_mm = _UNKNOWN_MM, 0.0

    @property
    def sd_mm(self) -> float:
        return max(self.rough_mm, self._off_mm)

    def add_distance(self, source_mm: float) -> None:
        self._distances_mm.append(source_mm)
        if len(self._distances_mm) < 4 or not source_mm:  # at rest, many a source says exactly 0
            return
        a, b, c, d = self._distances_mm
        self._differences_mm.append(abs(d - 3 * c + 3 * b - a))
        if (count := len(self._differences_mm)) >= _FEWEST_DIFFERENCES:
            self.rough_mm = _SD_A_ROUGHNESS * statistics.median(self._differences_mm) * (1 + 4 / count)

    def add_error(self, error_mm: float) -> None:
        """Against the picture. An error that stays is no noise."""
        self._errors_mm.append(error_mm)
        if len(self._errors_mm) >= _FEWEST_ERRORS:
            middle_mm = statistics.median(self._errors_mm)
            self._off_mm = _SD_A_DEVIATION * statistics.median([abs(mm - middle_mm) for mm in self._errors_mm])
