"""Latency histograms of fixed size, so that a daemon can keep them for ever."""

import array
import copy
import math
from collections.abc import Mapping, Sequence

import numpy as np

from edgeweed.core.clock import now_s

_SMALLEST_S = 1e-6
_LOG_STEP = math.log(1.01)
_BUCKETS = 2000  # reaches 7 minutes


class Histogram:
    """Buckets are 1% wide, so a percentile is at most 1% too high. The maximum is exact."""

    def __init__(self) -> None:
        self._counts = array.array("q", [0] * _BUCKETS)
        self.count = 0
        self.max_s = self.sum_s = 0.0

    def add(self, seconds: float) -> None:
        self._counts[_bucket(seconds)] += 1
        self.count += 1
        self.sum_s += seconds
        self.max_s = max(self.max_s, seconds)

    def __copy__(self) -> "Histogram":
        twin = object.__new__(Histogram)
        vars(twin).update(vars(self), _counts=self._counts[:])
        return twin

    def percentile_s(self, percent: float) -> float:
        bucket = int(self._totals().searchsorted(self.count * percent / 100))
        return min(_SMALLEST_S * math.exp(bucket * _LOG_STEP), self.max_s)

    def summary_ms(self) -> dict[str, float]:
        seconds = {f"p{percent}": self.percentile_s(percent) for percent in (50, 95, 99)} | {"max": self.max_s}
        return {name: round(value * 1000, 3) for name, value in seconds.items()} | {"count": self.count}

    def counts_up_to(self, bounds_s: Sequence[float]) -> list[int]:
        return self._totals()[[_bucket(min(bound_s, 1e9)) for bound_s in bounds_s]].tolist()

    def _totals(self) -> np.ndarray:
        return np.frombuffer(self._counts, np.int64).cumsum()


def _bucket(seconds: float) -> int:
    return min(math.ceil(math.log(max(seconds, _SMALLEST_S) / _SMALLEST_S) / _LOG_STEP), _BUCKETS - 1)


class Profile:
    """A histogram for each stage, in the order in which the stages first appear."""

    def __init__(self) -> None:
        self.stages: dict[str, Histogram] = {}

    def add(self, stages_s: Mapping[str, float]) -> None:
        for stage, seconds in stages_s.items():
            if stage not in self.stages:
                self.stages[stage] = Histogram()
            self.stages[stage].add(seconds)

    def __copy__(self) -> "Profile":
        twin = Profile()
        twin.stages = {stage: copy.copy(histogram) for stage, histogram in self.stages.items()}
        return twin

    def summary_ms(self) -> dict[str, dict[str, float]]:
        return {stage: histogram.summary_ms() for stage, histogram in self.stages.items()}


class Stopwatch:
    """Times the stages of one frame."""

    def __init__(self) -> None:
        self.stages_s: dict[str, float] = {}
        self._last_s = now_s()

    def lap(self, stage: str, parts_s: Mapping[str, float] | None = None) -> None:
        """`parts_s` are stages inside this one that something else has timed. It keeps only the rest."""
        started_s, self._last_s = self._last_s, now_s()
        self.stages_s.update(parts_s or {})
        self.stages_s[stage] = max(0.0, self._last_s - started_s - sum((parts_s or {}).values()))
