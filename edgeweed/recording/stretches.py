"""Join the bits of ground that were left for one reason into stretches."""

from collections.abc import Sequence
from dataclasses import dataclass, field

_JOIN_M = 0.5  # stretches with one reason that are closer than this are one
_LEAST_M2 = 0.001


@dataclass
class UntreatedStretch:
    reason: str
    start_host_s: float
    start_m: float
    end_m: float
    lanes: set[int] = field(default_factory=set)
    area_m2: float = 0.0


class StretchJoiner:
    def __init__(self, lane_width_mm: float) -> None:
        self._m2_a_mm = lane_width_mm / 1e6
        self._latest: dict[str, UntreatedStretch] = {}
        self._stretches: list[UntreatedStretch] = []

    @property
    def stretches(self) -> list[UntreatedStretch]:
        """Without the slivers that a pulse's edge leaves of a weed."""
        return [stretch for stretch in self._stretches if stretch.area_m2 >= _LEAST_M2]

    def add(self, reason: str, host_s: float, start_m: float, end_m: float, lanes_mm: Sequence[float]) -> None:
        stretch = self._latest.get(reason)
        if stretch is None or start_m - stretch.end_m > _JOIN_M:
            self._latest[reason] = stretch = UntreatedStretch(reason, host_s, start_m, end_m)
            self._stretches.append(stretch)
        stretch.end_m = end_m
        stretch.lanes.update(lane for lane, mm in enumerate(lanes_mm) if mm)
        stretch.area_m2 += sum(lanes_mm) * self._m2_a_mm
