"""The true boundary and no-spray zones of a simulated world, and where to start a drive that crosses them."""

import cmath
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from edgeweed.config.field import FieldSettings
from edgeweed.field.geojson import read_shapes
from edgeweed.sim.globe import Globe

_EDGE_DEG = 2e-4  # an edge is straight in degrees, so a long one is cut into pieces before it is projected
_AROUND_MM = 50_000.0  # of the limits, on each side of a drive
_ANCHORS, _HEADINGS, _SAMPLES = 120, 12, 120
_INSIDE_SHARE = 0.7  # of a drive that is placed for the user


def as_pairs(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)


class FieldShapes:
    """What the config's files hold, in degrees."""

    def __init__(self, settings: FieldSettings) -> None:
        self._zone_radius_mm = settings.zone_radius_mm
        self._boundary = _read([settings.boundary] if settings.boundary else [])
        self._zones = _read(settings.avoid)

    def on(self, globe: Globe) -> tuple[BaseGeometry | None, BaseGeometry]:
        """The field, if it has a boundary, and its zones, in that world's millimetres."""
        areas = [shape for shape in _projected(self._boundary, globe) if shape.area]
        zones = (
            shape if shape.area else shape.buffer(self._zone_radius_mm) for shape in _projected(self._zones, globe)
        )
        return shapely.union_all(areas) if areas else None, shapely.union_all(list(zones))

    def place(self, path_mm: np.ndarray, seed: int) -> Globe:
        """So that a path, as x + iy, starts in the field, leaves it, and meets a zone too if one is near enough."""
        if not (shapes := self._boundary or self._zones):
            return Globe()
        longitude_deg, latitude_deg = shapely.get_coordinates(shapes[0])[0].tolist()
        field, zones = self.on(rough := Globe(latitude_deg, longitude_deg))
        random, path_mm = np.random.default_rng([seed, 6]), path_mm[:: max(1, len(path_mm) // _SAMPLES)]
        rims = [shape.boundary for shape in (field, zones) if shape]
        anchors = shapely.line_interpolate_point(rims, random.random((_ANCHORS, len(rims))), normalized=True)
        through = shapely.get_coordinates(anchors.ravel()) @ [1, 1j]
        turns = np.exp(1j * random.uniform(0, math.tau, (len(through), _HEADINGS)))
        pivots = random.choice(path_mm[len(path_mm) // 4 : -len(path_mm) // 8], turns.shape)
        starts = (through[:, None] - pivots * turns).ravel()
        paths = starts[:, None] + turns.reshape(-1, 1) * path_mm
        outside = ~_within(field, paths) if field else np.zeros(paths.shape, bool)
        in_zone = _within(zones, paths)
        allowed = ~(outside | in_zone)
        merit = 2.0 * allowed[:, : len(path_mm) // 5].all(axis=1) - np.abs(allowed.mean(axis=1) - _INSIDE_SHARE)
        merit += 2.0 * (outside.mean(axis=1) > 0.05) + (in_zone.mean(axis=1) > 0.02)
        best = int(merit.argmax())
        longitude, latitude = rough.degrees(starts[best])
        heading_deg = (rough.heading_deg - math.degrees(cmath.phase(turns.ravel()[best]))) % 360
        return Globe(round(float(latitude), 7), round(float(longitude), 7), round(heading_deg, 1))


class TrueLimits:
    """The forbidden ground around one drive."""

    def __init__(self, shapes: FieldShapes, globe: Globe, path_mm: np.ndarray) -> None:
        field, zones = shapes.on(globe)
        around = shapely.MultiPoint(as_pairs(path_mm)).envelope.buffer(_AROUND_MM).envelope
        self.outside = around.difference(field) if field else shapely.Polygon()
        self.zones = around.intersection(zones)
        self.forbidden = self.outside.union(self.zones)
        shapely.prepare([self.outside, self.zones, self.forbidden])

    def allows(self, points_mm: np.ndarray) -> np.ndarray:
        return ~_within(self.forbidden, points_mm)


def _read(paths: Sequence[str]) -> list[BaseGeometry]:
    return [shapely.segmentize(shape, _EDGE_DEG) for path in paths for shape in read_shapes(Path(path)).geometries]


def _projected(shapes: Sequence[BaseGeometry], globe: Globe) -> list[BaseGeometry]:
    moved = (shapely.transform(shape, lambda degrees: as_pairs(globe.points_mm(*degrees.T))) for shape in shapes)
    return [shapely.make_valid(shape) for shape in moved]


def _within(region: BaseGeometry, points_mm: np.ndarray) -> np.ndarray:
    shapely.prepare(region)
    return np.asarray(shapely.contains_xy(region, points_mm.real, points_mm.imag))
