"""A 6 m boom with the field's gate alone. Its odometer and its receiver are never quite right."""

import math

import numpy as np
import pytest
import shapely

from edgeweed.core.motion import Pose
from edgeweed.link.nmea_accuracy import FixQuality
from edgeweed.rigs.field_drive import GLOBE, FieldDrive, boom_config, write_outline

CORNERS = np.array([-20 - 14j, 18 - 12j, 22 + 15j, 2 + 11j, -19 + 16j]) * 1000
POND = np.array([6 - 1j, 9 - 2j, 8 + 2j]) * 1000
FLOAT = {"quality": FixQuality.FLOAT, "stated_m": 1.0}
RTK = {"quality": FixQuality.RTK, "stated_m": 0.05, "offset_mm": 0j}


def polygon(corners):
    return shapely.Polygon(np.column_stack([corners.real, corners.imag]))


ALLOWED = polygon(CORNERS).difference(polygon(POND))


@pytest.fixture
def field(tmp_path):
    """With no margin of the user's, so that only the error bound keeps the spray in."""
    files = write_outline(tmp_path / "north.geojson", CORNERS), write_outline(tmp_path / "pond.geojson", POND)
    return {"boundary": files[0], "avoid": files[1], "margin_mm": 0}


def assert_inside(wet):
    assert len(wet)
    assert shapely.contains_xy(ALLOWED, wet.real, wet.imag).all()


def test_a_straight_pass_works_close_to_the_boundary_and_the_zone_and_never_in_them(field):
    drive = FieldDrive(boom_config(), field, Pose(-25_000.0))
    drive.drive(17, 3)
    assert_inside(wet := drive.take_wet())
    outlines = polygon(CORNERS).exterior, polygon(POND)
    assert all(line.distance(shapely.multipoints(np.c_[wet.real.flat, wet.imag.flat])) < 800 for line in outlines)
    assert drive.closed_by.keys() == {"no position", "outside the field", "no-spray zone"}
    assert not any(drive.field.troubles.values())


@pytest.mark.parametrize("seed", range(12))
def test_nothing_lands_outside_however_the_robot_drives_and_the_fix_changes(field, seed):
    random = np.random.default_rng(seed)
    unstated = {"latency_ms": None, "antenna_ahead_mm": None} if seed % 3 == 0 else {}
    drive = FieldDrive(boom_config(**unstated), field, Pose(3000.0, -6000.0, random.uniform(0, 7)), seed)
    drive.drive(1, 2, late_steps=14 if unstated else 5, turn_share=(1.1, 0.9, 0.5, 0.0)[seed % 4])
    for _ in range(12):
        way = np.exp(1j * random.uniform(0, 7))
        plain = {"quality": FixQuality.PLAIN, "stated_m": 3.0, "offset_mm": 2900 * way}
        fix = random.choice([RTK, RTK, RTK, FLOAT | {"offset_mm": 950 * way}, plain, {"quality": None}])
        drive.drive(1.2, random.choice([3, 3, 2, 0.5, 0, -1]), random.choice([math.inf, 5, -5, 12]), **fix)
    assert_inside(drive.take_wet())


def test_the_margin_grows_as_the_fix_falls_and_shrinks_again(field):
    drive, margins_m = FieldDrive(boom_config(4, 100), field, Pose(-15_000.0, -6000.0)), []
    for fix in (RTK, FLOAT, {"quality": FixQuality.PLAIN, "stated_m": 3.0}, RTK):
        drive.drive(3, 2, **fix)
        margins_m.append(drive.field.summary["margin_m"])
    assert margins_m[0] < 0.7 < 1 < margins_m[1] < 3 < margins_m[2]
    assert margins_m[3] < 0.7


def test_with_no_position_lanes_close_and_the_operator_is_told(field):
    drive = FieldDrive(boom_config(), field, Pose(-15_000.0, -6000.0))
    drive.drive(2, 1, quality=None)
    assert not len(drive.take_wet())
    assert "no position comes" in drive.field.troubles["position"]
    drive.drive(2, 1, **RTK)
    assert len(drive.take_wet()) > 1500
    assert drive.field.troubles["position"] is None
    drive.drive(1.6, 1, quality=None)
    drive.take_wet()
    drive.drive(1, 1)
    assert not len(drive.take_wet())
    assert drive.field.summary["fix"] is None


def test_a_false_fix_that_holds_does_not_move_the_boundary(field):
    drive = FieldDrive(boom_config(), field, Pose(4000.0, -7000.0))
    drive.drive(2, 2)
    drive.drive(0.5, 2, offset_mm=-2500)
    assert "closed, since the position has jumped by 2.5 m" in drive.field.troubles["position"]
    assert_inside(drive.take_wet())
    drive.drive(8, 2)
    assert "margin is that much wider" in drive.field.troubles["position"]
    assert_inside(drive.take_wet())


def test_one_wild_fix_costs_only_its_own_moment(field):
    drive = FieldDrive(boom_config(), field, Pose(-12_000.0, -6000.0))
    drive.drive(2, 2)
    drive.closed_by.clear()
    drive.drive(0.1, 2, offset_mm=300_000)
    drive.drive(2, 2, offset_mm=0j)
    assert drive.closed_by == {"no position": 12 * 10}
    assert drive.field.troubles["position"] is None


def test_a_standstill_keeps_the_heading_and_a_break_in_the_odometry_does_not(field):
    drive = FieldDrive(boom_config(), field, Pose(-12_000.0, -6000.0))
    drive.drive(2, 1)
    drive.closed_by.clear()
    drive.drive(20, 0)
    drive.drive(1, 1)
    assert not drive.closed_by
    drive.epoch += 1
    drive.drive(1, 1)
    assert 12 * 30 < drive.closed_by["no position"] < 12 * 70


def test_the_middle_of_a_long_field_is_worked_though_its_corners_are_far(tmp_path):
    write_outline(
        boundary := tmp_path / "long.geojson", 1000 * np.array([-2e4 - 50j, 2e4 - 50j, 2e4 + 50j, -2e4 + 50j])
    )
    write_outline(pond := tmp_path / "pond.geojson", 1000 * np.array([30j, 5 + 30j, 5 + 35j]))
    drive = FieldDrive(boom_config(), {"boundary": str(boundary), "avoid": [str(pond)]})
    drive.drive(2, 1)
    drive.closed_by.clear()
    drive.drive(1, 1)
    assert not drive.closed_by


@pytest.mark.parametrize(
    ("move", "words"), [(lambda x, y: [y, x], "axes swapped"), (lambda x, y: [x, y + 1], "111 km from pond.geojson")]
)
def test_zones_that_are_nowhere_near_the_robot_close_the_lanes(tmp_path, move, words):
    ring = [move(*place) for place in GLOBE.geojson(POND)["coordinates"][0]]
    (path := tmp_path / "pond.geojson").write_text(f'{{"type": "Polygon", "coordinates": [{ring}]}}')
    drive = FieldDrive(boom_config(), {"avoid": [str(path)]})
    drive.drive(2, 1)
    assert words in drive.field.troubles["position"]
    assert not len(drive.take_wet())


def test_an_antenna_whose_place_is_not_stated_is_named(field):
    drive = FieldDrive(boom_config(antenna_ahead_mm=None), field)
    drive.drive(0.2, 1)
    assert "antenna_ahead_mm" in drive.field.troubles["field"]


def test_zones_with_no_boundary_are_ready_before_the_first_step_and_are_kept_out_of(field):
    drive = FieldDrive(boom_config(), {"avoid": field["avoid"]})
    assert drive.field.gate.areas[1].shape.area == pytest.approx(polygon(POND).area, rel=0.001)
    drive.drive(4, 3)
    assert_inside(drive.take_wet())
    assert drive.closed_by["no-spray zone"]
