"""A field's boundary and zones, from the files that the config names to areas on the plane."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely.geometry import mapping
from shapely.geometry.base import BaseGeometry
from shapely.geometry.polygon import orient

from edgeweed.config.field import FieldSettings
from edgeweed.core.errors import InputError
from edgeweed.field.geojson import MAX_POINTS, Shapes, read_shapes
from edgeweed.field.plane import FieldPlane, nearest_km

MAX_SPAN_KM = 50
FAR_KM = 10  # a file with no point this near has nothing to do with where the robot is
_LANDMARKS = 200
_CLOSED_MM = 10.0
_DETAIL_MM, _MOST_DRAWN_POINTS = 20.0, 20_000
_SWAPPED = "has its axes swapped; GeoJSON has the longitude first, so export it again"


@dataclass(frozen=True)
class Area:
    shape: BaseGeometry  # valid polygons, in millimetres on the plane
    error_mm: float  # of its file's datum

    def simplified(self) -> BaseGeometry:
        """With few enough points to draw on a map."""
        detail_mm = _DETAIL_MM
        while (
            shapely.get_num_coordinates(shape := self.shape.simplify(detail_mm)) > _MOST_DRAWN_POINTS
            and detail_mm < 1000
        ):
            detail_mm *= 4
        return shape


class FieldLimits:
    """It reads the files at once, and raises InputError for one that cannot be used."""

    def __init__(self, settings: FieldSettings) -> None:
        self._radius_mm = settings.zone_radius_mm
        self._boundary = read_shapes(Path(settings.boundary)) if settings.boundary else None
        self._zones: list[Shapes] = []
        self._landmarks: dict[Path, np.ndarray] = {}  # some of each file's points
        self._points = 0
        self.notes: list[str] = []  # of what the files hold, and is not used
        if self._boundary:
            self._count(self._boundary)
        for name in settings.avoid:
            self._zones.append(read_shapes(Path(name)))
            self._count(self._zones[-1])
        if self._boundary:
            self._check_zones_are_near(self._boundary.path)

    @property
    def longitude_deg(self) -> float | None:
        """Of a point amid the boundary, or else amid the first file of zones."""
        first = next(iter(self._landmarks.values()), None)
        return None if first is None else float(np.sort(first[:, 0])[len(first) // 2])

    def why_far(self, longitude_deg: float, latitude_deg: float) -> str | None:
        """Why a robot at this place cannot be meant by these files, if it cannot."""
        for path, landmarks in self._landmarks.items():
            if (km := _km_outside(landmarks, (longitude_deg, latitude_deg))) > FAR_KM:
                if _km_outside(landmarks[:, ::-1], (longitude_deg, latitude_deg)) <= FAR_KM:
                    return f"{path.name} {_SWAPPED}"
                return (
                    f"the robot, at latitude {latitude_deg:.4f} and longitude {longitude_deg:.4f}, is {km:,.0f} km "
                    f"from {path.name}; check that the file is of this field, and its coordinate system"
                )
            if self._boundary:
                break  # the zones are known to be near it
        return None

    def areas(self, plane: FieldPlane) -> tuple[Area | None, Area | None]:
        """The field and its zones. Zones that are out of the plane's reach are left out."""
        field = zones = None
        if boundary := self._boundary:
            field = Area(self._field(boundary, plane), boundary.datum_error_m * 1000)
        shapes = [shape for file in self._zones for shape in file.geometries if _is_on(plane, shape)]
        if shapes:
            whole = shapely.union_all([self._zone(shape) for shape in plane.shapes_mm(shapes)])
            zones = Area(whole, max(file.datum_error_m for file in self._zones) * 1000)
        return field, zones

    def sizes_m2(self) -> tuple[float | None, float | None]:
        """Of the field, and of the zones as far as they lie in it. None for what the config lacks."""
        if not self._landmarks:
            return None, None
        field, zones = self.areas(self._own_plane())
        avoided = (zones.shape.intersection(field.shape) if field else zones.shape) if zones else None
        return _m2(field.shape if field else None), _m2(avoided)

    def outlines(self) -> dict[str, Any]:
        """`boundary` and `zones` as simplified GeoJSON MultiPolygons. What the config lacks is left out."""
        if not self._landmarks:
            return {}
        areas = zip(("boundary", "zones"), self.areas(plane := self._own_plane()), strict=True)
        parts = {name: map(orient, shapely.get_parts(area.simplified())) for name, area in areas if area}
        return {name: mapping(plane.degrees(shapely.MultiPolygon(list(each)))) for name, each in parts.items()}

    def _own_plane(self) -> FieldPlane:
        return FieldPlane(round(self.longitude_deg or 0))

    def _count(self, file: Shapes) -> None:
        places = shapely.get_coordinates(file.geometries)
        self._landmarks[file.path] = places[:: -(-len(places) // _LANDMARKS)].copy()
        self._points += len(places)
        if self._points > MAX_POINTS:
            raise InputError(
                f"with {file.path}, [field] is over the limit of {MAX_POINTS:,} points; simplify the files"
            )

    def _check_zones_are_near(self, boundary: Path) -> None:
        for file in self._zones:
            corners, landmarks = self._landmarks[boundary], self._landmarks[file.path]
            if (km := _km_outside(corners, _nearest_within(landmarks, corners[0]))) > FAR_KM:
                if _km_outside(corners, _nearest_within(landmarks[:, ::-1], corners[0])) <= FAR_KM:
                    raise InputError(f"either {file.path} or {boundary} {_SWAPPED}")
                raise InputError(
                    f"{file.path} lies {km:,.0f} km from {boundary}; check the coordinate system of each, "
                    "or remove it from [field] avoid"
                )

    def _field(self, file: Shapes, plane: FieldPlane) -> BaseGeometry:
        landmarks = self._landmarks[file.path]
        if max(nearest_km(landmarks[:1], *place) for place in landmarks) > MAX_SPAN_KM:
            raise InputError(
                f"{file.path} spans over {MAX_SPAN_KM} km; export only the fields that are near each other"
            )
        shapes = plane.shapes_mm(file.geometries)
        if parts := [_polygon_area(shape, is_zone=False) for shape in shapes if isinstance(shape, shapely.Polygon)]:
            if _nested(parts):
                raise InputError(
                    f"{file.path} has a polygon inside another, which may or may not be meant as a hole; "
                    "cut it out, delete it, or move it to a file in [field] avoid"
                )
            field = shapely.union_all(parts)
        else:
            # A polygon that was exported as lines has its holes as closed lines inside its outline.
            parts = [_ring_area(shape, is_generous=False) for shape in shapes if _is_closed(shape)]
            holes = [parts[index] for index in _nested(parts)]
            field = shapely.union_all(parts).difference(shapely.union_all(holes))
        if field.is_empty:
            raise InputError(f"{file.path} encloses no ground; draw the boundary as a polygon, or close its line")
        if unused := len(shapes) - len(parts):
            self.notes = [
                f"{file.path.name} has lines or points beside its boundary ({unused}), which are passed over; "
                "delete them, or move them to a file in [field] avoid to keep off them"
            ]
        return field

    def _zone(self, shape: BaseGeometry) -> BaseGeometry:
        if isinstance(shape, shapely.Polygon) and not (area := _polygon_area(shape, is_zone=True)).is_empty:
            return area
        outline = shape.exterior if isinstance(shape, shapely.Polygon) else shape
        around = outline.buffer(self._radius_mm * 1.02, quad_segs=4)  # the circle's chords then lie outside it
        return around.union(_ring_area(outline, is_generous=True)) if _is_closed(outline) else around


def _nearest_within(landmarks: np.ndarray, degrees: ArrayLike) -> np.ndarray:
    return np.clip(degrees, landmarks.min(axis=0), landmarks.max(axis=0))


def _km_outside(landmarks: np.ndarray, degrees: ArrayLike) -> float:
    """From the box around a file's points, since the middle of a long, straight edge is far from every point."""
    return nearest_km(_nearest_within(landmarks, degrees)[None], *np.asarray(degrees))


def _m2(shape: BaseGeometry | None) -> float | None:
    return None if shape is None else round(shape.area / 1e6, 1)


def _is_on(plane: FieldPlane, shape: BaseGeometry) -> bool:
    return any(map(plane.covers, shape.bounds[::2]))


def _is_closed(shape: BaseGeometry) -> bool:
    places = shapely.get_coordinates(shape)
    return len(places) > 3 and float(np.hypot(*(places[0] - places[-1]))) <= _CLOSED_MM


def _nested(parts: list[BaseGeometry]) -> list[int]:
    """Those that lie inside another. One that is merely repeated does not count."""
    inner, outer = shapely.STRtree(parts).query(np.array(parts, object), "within").tolist()
    return [a for a, b in zip(inner, outer, strict=True) if parts[a].area < parts[b].area * (1 - 1e-9)]


def _polygon_area(polygon: shapely.Polygon, is_zone: bool) -> BaseGeometry:
    if polygon.is_valid:
        return polygon
    holes = shapely.union_all([_ring_area(ring, not is_zone) for ring in polygon.interiors])
    return _ring_area(polygon.exterior, is_zone).difference(holes)


def _ring_area(ring: BaseGeometry, is_generous: bool) -> BaseGeometry:
    """Ground that a ring goes round twice is in doubt, and counts as inside only if `is_generous`."""
    drawn = shapely.Polygon(shapely.get_coordinates(ring))
    parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(drawn)))
    polygons = [part for part in parts if isinstance(part, shapely.Polygon)]
    return shapely.union_all([*polygons, drawn.buffer(0)] if is_generous else polygons)
