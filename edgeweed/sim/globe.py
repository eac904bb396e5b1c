"""Where on Earth a simulated world lies."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from pyproj import Geod


@dataclass(frozen=True)
class Globe:
    """The place of the world's origin in WGS 84, and the compass heading of its x axis.

    It goes by geodesics from the origin, and shares no projection with the runtime.
    """

    latitude_deg: float = 52.0
    longitude_deg: float = 5.0
    heading_deg: float = 90.0

    def degrees(self, points_mm: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The longitudes and latitudes of points given as x + iy."""
        points = np.asarray(points_mm, complex)
        bearings_deg = self.heading_deg - np.angle(points, deg=True)
        return _wgs84().fwd(*self._origins(points), bearings_deg, np.abs(points) / 1000)[:2]

    def points_mm(self, longitudes_deg: np.ndarray, latitudes_deg: np.ndarray) -> np.ndarray:
        bearings_deg, _, metres = _wgs84().inv(*self._origins(longitudes_deg), longitudes_deg, latitudes_deg)
        return 1000 * metres * np.exp(1j * np.radians(self.heading_deg - bearings_deg))

    def geojson(self, outline_mm: ArrayLike) -> dict[str, Any]:
        """A polygon with these corners, given as x + iy."""
        corners = np.column_stack(self.degrees(outline_mm)).tolist()
        return {"type": "Polygon", "coordinates": [[*corners, corners[0]]]}

    def _origins(self, like: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.full(like.shape, self.longitude_deg), np.full(like.shape, self.latitude_deg)


@functools.cache
def _wgs84() -> "Geod":
    from pyproj import Geod  # slow to load, and a robot with no receiver needs none

    return Geod(ellps="WGS84")
