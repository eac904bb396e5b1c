import json

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edgeweed.config.field import FieldSettings
from edgeweed.core.errors import InputError
from edgeweed.field import geojson
from edgeweed.field.limits import FieldLimits
from edgeweed.field.plane import FieldPlane
from edgeweed.sim.globe import Globe

PLANE = FieldPlane(5)


def places(*metres):
    return np.column_stack(Globe().degrees(np.array(metres) * 1000)).tolist()


OUTLINE, HOLE = places(0, 100, 100 + 100j, 100j, 0), places(10 + 10j, 20 + 10j, 20 + 20j, 10 + 20j, 10 + 10j)


def shape(kind, coordinates, **more):
    return {"type": kind, "coordinates": coordinates, **more}


def collection(*shapes, **more):
    features = [{"type": "Feature", "properties": {"name": "Brønd"}, "geometry": each} for each in shapes]
    return {"type": "FeatureCollection", "features": features, **more}


def named(name):
    return {"type": "name", "properties": {"name": name}}


def projected(code):
    convert = pyproj.Transformer.from_crs(4326, code, always_xy=True)
    return [[convert.transform(*place) for place in ring] for ring in (OUTLINE, HOLE)]


CLEAN = shape("Polygon", [OUTLINE, HOLE])


@pytest.fixture
def load(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return str(tmp_path / name)

    def load(boundary=CLEAN, *avoid):
        zones = [write(f"zone{index}.geojson", each) for index, each in enumerate(avoid)]
        load.limits = FieldLimits(FieldSettings(boundary=write("north.geojson", boundary), avoid=zones))
        return load.limits.areas(PLANE)

    return load


SAME = {
    "feature": {"type": "Feature", "geometry": CLEAN, "properties": None},
    "qgis": collection(None, shape("MultiPolygon", [[OUTLINE, HOLE]]), crs=named("urn:ogc:def:crs:OGC:1.3:CRS84")),
    "4326": collection(CLEAN, crs=named("urn:ogc:def:crs:EPSG::4326")),
    "heights": shape("Polygon", [[[*place, 3.5, None] for place in OUTLINE], HOLE]),
    "clockwise and open": shape("Polygon", [OUTLINE[:0:-1], HOLE]),
    "twice": collection(CLEAN, CLEAN, shape("Polygon", [])),
    "nested": {"type": "GeometryCollection", "geometries": [CLEAN]},
    "lines": shape("MultiLineString", [OUTLINE, HOLE]),
    "bom": b"\xef\xbb\xbf" + json.dumps(collection(CLEAN), indent=1, ensure_ascii=False).encode(),
    "utm": collection(shape("Polygon", projected(32631)), crs=named("urn:ogc:def:crs:EPSG::32631")),
    "national": shape("Polygon", projected(28992), crs={"type": "EPSG", "properties": {"code": 28992}}),
    "inverted hole": shape("Polygon", [[*OUTLINE, *HOLE[::-1], OUTLINE[0]]]),
}


@pytest.mark.parametrize("form", SAME)
def test_every_export_gives_the_same_field(load, form):
    (clean, _), (field, _) = load(), load(SAME[form])
    assert clean.shape.area == pytest.approx(9900e6, rel=1e-5)
    assert clean.shape.symmetric_difference(field.shape).area < 1e6
    assert (field.error_mm > 0) == (form == "national")


def test_ground_that_a_ring_goes_round_twice_is_never_sprayed(load):
    looped = shape("Polygon", [places(0, 60, 60 + 60j, 20 + 60j, 20 + 20j, 80 + 20j, 80 + 80j, 80j, 0)])
    field, zones = load(looped, looped)
    twice = PLANE.place_mm(*places(40 + 40j)[0])
    assert not shapely.contains_xy(field.shape, twice.real, twice.imag)
    assert shapely.contains_xy(zones.shape, twice.real, twice.imag)


@pytest.mark.parametrize(
    ("zone", "m2"),
    [
        (shape("Point", places(50)[0]), 3.2),
        (shape("LineString", places(0, 50)), 105),
        (shape("LineString", HOLE), 144),
        (shape("Polygon", [places(0, 10 + 10j, 10, 10j, 0)]), 50),
    ],
)
def test_points_and_lines_are_zones_too(load, zone, m2):
    assert load(CLEAN, zone)[1].shape.area / 1e6 == pytest.approx(m2, rel=0.02)


def test_guidance_lines_beside_a_boundary_are_passed_over_with_a_note(load):
    field, _ = load(collection(CLEAN, shape("LineString", places(5, 5 + 90j))))
    assert field.shape.area == pytest.approx(9900e6, rel=1e-5)
    assert "passed over" in load.limits.notes[0]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ([b""], "is not GeoJSON"),
        ([b'<?xml version="1.0"?><kml/>'], "is not GeoJSON"),
        ([b"[" * 100_000], "is not GeoJSON"),
        ([json.dumps(CLEAN).encode("utf-16")], "not UTF-8"),
        ([{"type": "Topology"}], "'Topology'"),
        ([collection()], "no shapes"),
        ([shape("Polygon", OUTLINE)], "coordinates are not"),
        ([shape("Polygon", [[[5, float("nan")], *OUTLINE]])], "coordinates are not"),
        ([shape("Polygon", projected(32631))], 'no "crs"'),
        ([shape("Polygon", [[[-33, 151], [-33, 151.001], [-33.001, 151]]])], "axes are swapped"),
        ([shape("Polygon", projected(32631), crs=named("my farm"))], "no EPSG code"),
        ([shape("Polygon", projected(32631), crs=named("EPSG:99999"))], "cannot be converted"),
        ([shape("Polygon", [OUTLINE], crs=named("EPSG:28992"))], "far from where that system is used"),
        ([shape("LineString", OUTLINE[:-1])], "encloses no ground"),
        ([collection(shape("Polygon", [OUTLINE]), shape("Polygon", [HOLE]))], "inside another"),
        ([shape("Polygon", [[*OUTLINE[:3], [0, 0]]])], "spans over 50 km"),
        ([CLEAN, shape("Point", OUTLINE[0][::-1])], "axes swapped"),
        ([CLEAN, shape("Point", [5, 53])], "111 km from"),
        ([b" " * (geojson.MAX_BYTES + 1)], "limit of 16 MB"),
        ([shape("LineString", [[5, 52]] * (geojson.MAX_POINTS + 1))], "limit of 200,000 points"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_refused_by_name(load, files, words):
    with pytest.raises(InputError, match=words) as error:
        load(*files)
    assert ".geojson" in str(error.value)


NUMBERS = st.sampled_from([5, 5.001, 52, 52.001, 1e308, 10**400, None, "5", True, {}])
PLACES = st.sampled_from(OUTLINE + HOLE) | st.lists(NUMBERS, max_size=3)
KINDS = st.sampled_from(["Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon", "Feature"])
LINES = st.lists(PLACES, max_size=6) | st.lists(st.sampled_from(OUTLINE + HOLE), min_size=3, max_size=7)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.builds(shape, KINDS, PLACES | LINES | st.lists(LINES, max_size=3)), st.booleans())
def test_any_file_gives_valid_ground_or_a_message(load, document, is_zone):
    try:
        areas = load(CLEAN, document) if is_zone else load(document)
    except InputError:
        return
    assert all(area.shape.is_valid and area.shape.area > 0 for area in areas if area)


def test_the_outlines_for_a_recording_are_the_field_again(load):
    field, zones = load(CLEAN, shape("Point", places(50)[0]))
    outlines = json.loads(json.dumps(load.limits.outlines()))
    again = load(outlines["boundary"], outlines["zones"])
    assert field.shape.hausdorff_distance(again[0].shape) < 5
    assert zones.shape.hausdorff_distance(again[1].shape) < 25
