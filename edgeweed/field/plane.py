"""The flat map on which a field is worked. A place on it is a complex number: millimetres east, plus i times north."""

import numpy as np
import pyproj
import shapely
from shapely.geometry.base import BaseGeometry

WIDEST_DEG = 3.0  # this far from its meridian, lengths on the plane are out by 0.14% at the most
_GLOBE = pyproj.Geod(ellps="WGS84")


class FieldPlane:
    """A transverse Mercator projection. A job keeps its meridian, so its cells stay put if the boundary is redrawn."""

    def __init__(self, meridian_deg: int) -> None:
        self.meridian_deg = meridian_deg
        self._project = pyproj.Transformer.from_pipeline(f"+proj=tmerc +lon_0={meridian_deg} +ellps=WGS84 +units=mm")

    def covers(self, longitude_deg: float) -> bool:
        return abs((longitude_deg - self.meridian_deg + 180) % 360 - 180) <= WIDEST_DEG

    def place_mm(self, longitude_deg: float, latitude_deg: float) -> complex:
        return complex(*self._project.transform(longitude_deg, latitude_deg))

    def shapes_mm(self, shapes: list[BaseGeometry]) -> list[BaseGeometry]:
        return list(
            shapely.transform(np.array(shapes), lambda places: np.transpose(self._project.transform(*places.T)))
        )

    def degrees(self, shape_mm: BaseGeometry) -> BaseGeometry:
        """To about a millimetre."""
        east_mm, north_mm = shapely.get_coordinates(shape_mm).T
        places = np.transpose(self._project.transform(east_mm, north_mm, direction="INVERSE")).round(8)
        return shapely.transform(shape_mm, lambda _: places)


def nearest_km(places_deg: np.ndarray, longitude_deg: float, latitude_deg: float) -> float:
    """To the nearest of these longitudes and latitudes. Infinity if none of them is on the globe."""
    there = np.broadcast_to((longitude_deg, latitude_deg), places_deg.shape)
    distances_m = _GLOBE.inv(*there.T.tolist(), *places_deg.T.tolist())[2]
    return float(np.nan_to_num(distances_m, nan=np.inf, posinf=np.inf).min()) / 1000
