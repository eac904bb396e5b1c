"""How surely each stretch of the ground ahead was put on the map."""

import math

from edgeweed.core.placement import ErrorBound

_STRETCH_MM = 50.0
_KEPT_MM = 15_000.0  # on either side of the newest sighting; no view reaches farther


class SightingBounds:
    """One sighting is enough to spare crop, so ground is as sure as its camera's surest sighting of it."""

    def __init__(self, cameras: int) -> None:
        self._cameras: list[dict[int, ErrorBound]] = [{} for _ in range(cameras)]

    def forget(self) -> None:
        for bounds in self._cameras:
            bounds.clear()

    def add(self, camera: int, near_mm: float, far_mm: float, bound: ErrorBound) -> None:
        """The ground that was seen passes the tool between these distances."""
        bounds = self._cameras[camera]
        for stretch in _stretches(near_mm, far_mm):
            old = bounds.get(stretch)
            if old is None or bound.size_mm < old.size_mm:
                bounds[stretch] = bound
        if len(bounds) > 4 * _KEPT_MM / _STRETCH_MM:
            kept = _stretches(far_mm - _KEPT_MM, far_mm + _KEPT_MM)
            self._cameras[camera] = {stretch: each for stretch, each in bounds.items() if stretch in kept}

    def widest(self, near_mm: float, far_mm: float, least: ErrorBound) -> ErrorBound:
        stretches = _stretches(near_mm, far_mm)
        found = [least, *(bounds[each] for bounds in self._cameras for each in stretches if each in bounds)]
        return ErrorBound(*map(max, zip(*found, strict=True)))


def _stretches(near_mm: float, far_mm: float) -> range:
    return range(math.floor(near_mm / _STRETCH_MM), math.floor(far_mm / _STRETCH_MM) + 1)
