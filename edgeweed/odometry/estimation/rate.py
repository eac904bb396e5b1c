"""How often a source reports: whether that is often enough, and how long a reading may be trusted."""

import math
import statistics
from collections import deque
from dataclasses import dataclass

from edgeweed.config.odometry import MAX_ACCEL_M_S2

SAME_READING_S = 0.005
_LEAST_MARGIN_MM = 2.5  # the map is no finer than this, so a smaller margin asks no more of the rate
_EXPIRY_PERIODS = 4  # two lost readings, and most of a period of jitter
_SHORTEST_EXPIRY_S = 0.2  # a busy host holds a thread up for a good part of this
_USUAL_EXPIRY_S = 0.4
_OUTAGE_PERIODS = 2.9


@dataclass(frozen=True)
class Tolerance:
    """An acceleration that the last readings did not show moves a shot by a * t^2 / 2 before the next one comes."""

    margin_mm: float = 10.0
    max_accel_m_s2: float = MAX_ACCEL_M_S2

    @property
    def longest_period_s(self) -> float:
        return math.sqrt(2 * max(self.margin_mm, _LEAST_MARGIN_MM) / (self.max_accel_m_s2 * 1000))


DEFAULT_TOLERANCE = Tolerance()


class RateMonitor:
    def __init__(self, tolerance: Tolerance) -> None:
        self._tolerance = tolerance
        self._gaps_s: deque[float] = deque(maxlen=15)
        self.period_s: float | None = None

    def add(self, gap_s: float) -> None:
        if not SAME_READING_S <= gap_s < math.inf:
            return
        self._gaps_s.append(gap_s)
        # Outages are left out. Jitter makes a short gap after each long one, so the mean is truer than the median.
        outage_s = _OUTAGE_PERIODS * statistics.median_low(self._gaps_s)
        usual_s = sorted(gap_s for gap_s in self._gaps_s if gap_s < outage_s)
        trim = len(usual_s) // 4
        self.period_s = statistics.fmean(usual_s[trim : len(usual_s) - trim])

    @property
    def too_slow(self) -> bool:
        return self.period_s is not None and self.period_s > self._tolerance.longest_period_s

    @property
    def expiry_s(self) -> float:
        if self.period_s is None:
            return _USUAL_EXPIRY_S
        longest_s = max(_USUAL_EXPIRY_S, 1.5 * self.period_s)
        return min(max(_EXPIRY_PERIODS * self.period_s, _SHORTEST_EXPIRY_S), longest_s)

    def complaint(self, name: str) -> str:
        """For a source that is too slow. The rate is rounded, so that jitter does not fill the log with new lines."""
        assert self.period_s is not None
        rate_hz = round(1 / self.period_s, 1 if self.period_s > 0.25 else 0)
        return (
            f"{name} reports at {rate_hz:g} Hz, too slow to place shots within the "
            f"{self._tolerance.margin_mm:g} mm margin; set it to {math.ceil(1 / self._tolerance.longest_period_s)} Hz "
            "or more, or widen [tool] margin_mm"
        )
