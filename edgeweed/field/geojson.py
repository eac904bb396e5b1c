"""Read the shapes of a GeoJSON file, as QGIS and farm software export it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from shapely.geometry.base import BaseGeometry

from edgeweed.core.errors import InputError, first_line
from edgeweed.core.inputs import read_input

MAX_BYTES = 16 << 20
MAX_POINTS = 200_000
MAX_SHAPES = 10_000
_EXPORT = "export it as GeoJSON in EPSG:4326"
_SIMPLIFY = "export only this field, or simplify its outline"
_PLAIN_DEGREES = re.compile(r"CRS:?84H?$|EPSG\b.*\b(4326|4979)$", re.IGNORECASE)
_EPSG = re.compile(r"EPSG\b.*?\b(\d{4,6})$", re.IGNORECASE)
_KINDS = ("Point", "LineString", "Polygon")


@dataclass(frozen=True)
class Shapes:
    path: Path
    geometries: list[BaseGeometry]  # points, lines and polygons as they were drawn, in longitude and latitude
    datum_error_m: float  # of the conversion from the file's own coordinate system


def read_shapes(path: Path) -> Shapes:
    try:
        document = json.loads(read_input(path, "a GeoJSON file", MAX_BYTES, _SIMPLIFY).decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {first_line(error)}; check the path under [field]") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; {_EXPORT}, with UTF-8 as its encoding") from None
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not GeoJSON ({first_line(error)}); {_EXPORT}") from None
    try:
        return _to_degrees(path, _by_system(document))
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    except (
        AttributeError,
        KeyError,
        IndexError,
        TypeError,
        ValueError,
        OverflowError,
        RecursionError,
        shapely.errors.ShapelyError,
    ):
        raise InputError(f"{path} has a shape whose coordinates are not as GeoJSON has them; {_EXPORT}") from None


def _by_system(document: Any) -> dict[int | None, list[BaseGeometry]]:
    """By EPSG code, with None for plain longitude and latitude."""
    found: dict[int | None, list[BaseGeometry]] = {}
    points = 0
    for count, (code, kind, coordinates) in enumerate(_parts(document, None), 1):
        lines = coordinates if kind == "Polygon" else [coordinates if kind == "LineString" else [coordinates]]
        if (points := points + sum(map(len, lines))) > MAX_POINTS or count > MAX_SHAPES:
            raise InputError(f"is over the limit of {MAX_POINTS:,} points or {MAX_SHAPES:,} shapes; {_SIMPLIFY}")
        first, *holes = map(_places, lines)
        if kind == "Polygon":
            found.setdefault(code, []).append(shapely.Polygon(first, holes))
        else:
            found.setdefault(code, []).append(shapely.LineString(first) if len(first) > 1 else shapely.Point(first[0]))
    if not found:
        raise InputError("holds no shapes; save the layer's edits, and export it again")
    return found


def _parts(node: Any, code: int | None) -> Iterator[tuple[int | None, str, Any]]:
    if not isinstance(node, dict) or not isinstance(kind := node.get("type"), str):
        raise InputError(f'is not GeoJSON, in which every object has a "type"; {_EXPORT}')
    if node.get("crs"):
        code = _epsg_code(node["crs"])
    if kind in ("FeatureCollection", "GeometryCollection"):
        for member in node["features" if kind == "FeatureCollection" else "geometries"]:
            yield from _parts(member, code)
    elif kind == "Feature":
        if node.get("geometry") is not None:
            yield from _parts(node["geometry"], code)
    elif (single := kind.removeprefix("Multi")) in _KINDS:
        parts = [node["coordinates"]] if single == kind else node["coordinates"]
        yield from ((code, single, part) for part in parts if part != [])
    else:
        raise InputError(f"has an object of type {kind[:40]!r}, which GeoJSON lacks; {_EXPORT}")


def _places(line: Any) -> np.ndarray:
    """A height or a measure after the first two numbers is passed over."""
    places = np.array([(place[0], place[1]) for place in line if isinstance(place, list)], float)
    if not 0 < len(places) == len(line) or places.ndim != 2 or not np.isfinite(places).all():
        raise ValueError
    return places


def _epsg_code(crs: Any) -> int | None:
    about = crs.get("properties", {}) if isinstance(crs, dict) else {"name": crs}
    name = str(f"EPSG:{about['code']}" if "code" in about else about.get("name", crs))[:200]
    if _PLAIN_DEGREES.search(name):
        return None
    if not (match := _EPSG.search(name)):
        raise InputError(f"is in a coordinate system that has no EPSG code ({name[:60]}); {_EXPORT}")
    return int(match[1])


def _to_degrees(path: Path, found: dict[int | None, list[BaseGeometry]]) -> Shapes:
    geometries, error_m = [], 0.0
    for code, shapes in found.items():
        places = shapely.get_coordinates(shapes)
        if code is None:
            _check_degrees(places)
        else:
            places, error_of_code_m = _convert(code, places)
            error_m = max(error_m, error_of_code_m)
        geometries += list(shapely.set_coordinates(np.array(shapes), places))
    return Shapes(path, geometries, error_m)


def _check_degrees(places: np.ndarray) -> None:
    east, north = np.abs(places).max(axis=0)
    if max(east, north) > 180:
        raise InputError(f'has coordinates that are not degrees, and no "crs" to say what they are; {_EXPORT}')
    if north > 90:
        raise InputError(f"has a latitude of {north:g}, so its axes are swapped; GeoJSON has the longitude first")


def _convert(code: int, places: np.ndarray) -> tuple[np.ndarray, float]:
    pyproj.network.set_network_enabled(False)  # or the environment could have PROJ download its grids
    try:
        system = pyproj.CRS.from_epsg(code)
        convert = pyproj.Transformer.from_crs(system, 4326, always_xy=True, allow_ballpark=False)
        degrees = np.transpose(convert.transform(places[:, 0], places[:, 1], errcheck=True))
        accuracy_m = 0.0 if system.geodetic_crs == pyproj.CRS.from_epsg(4326) else convert.accuracy
        if accuracy_m < 0:  # there are several ways, and PROJ has chosen by the place
            accuracy_m = convert.get_last_used_operation().accuracy
    except pyproj.exceptions.ProjError:
        accuracy_m = -1
    if accuracy_m < 0 or not (system.is_projected or system.is_geographic):
        raise InputError(f"is in EPSG:{code}, from which its coordinates cannot be converted; {_EXPORT}")
    if system.is_geographic:
        _check_degrees(degrees)
    if (area := system.area_of_use) and not area.south - 2 < degrees[0, 1] < area.north + 2:
        raise InputError(
            f"says that it is in EPSG:{code}, but lies far from where that system is used; "
            f"check the layer's system and the order of its axes, and {_EXPORT}"
        )
    return degrees, accuracy_m
