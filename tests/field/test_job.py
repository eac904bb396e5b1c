import math
import shutil
import sqlite3

import numpy as np
import pytest

from edgeweed.core.errors import InputError
from edgeweed.core.motion import Pose
from edgeweed.field.job_file import set_aside
from edgeweed.link.nmea_accuracy import FixQuality
from edgeweed.rigs.field_drive import FieldDrive, boom_config, write_outline


@pytest.fixture
def start(tmp_path):
    """Each run has its own odometer's frame, and its own noise."""
    drives = []

    def start(pose=None, writes=True, config=None, **field):
        field = {"job": "north", "jobs_folder": str(tmp_path / "jobs")} | field
        drives.append(drive := FieldDrive(config or boom_config(8, 250), field, pose, len(drives)))
        drive.field.open(writes, own_thread=False)
        return drive

    start.file = tmp_path / "jobs/north.sqlite"
    yield start
    for drive in drives:
        drive.field.close()


def sprayed_along_m(drive, seconds=4):
    """From where to where the middles of the lanes were wetted, at 3 m/s."""
    drive.drive(seconds, 3)
    along_m = drive.take_wet()[:, 1].real / 1000
    return (round(along_m.min()), round(along_m.max())) if len(along_m) else None


def first_pass(start):
    drive = start()
    assert sprayed_along_m(drive) == (1, 12)
    drive.field.close()


def test_a_restart_goes_on_where_the_job_stopped_from_either_end(start):
    first_pass(start)
    drive = start(Pose(2000.0))
    assert sprayed_along_m(drive, 5) == (12, 17)
    drive.drive(1, 0)
    assert drive.field.summary["job_m2"]["tool"] == pytest.approx(2 * 16.5, rel=0.05)
    drive.field.close()
    assert sprayed_along_m(start(Pose(22_000.0, 0, math.pi)), 6) == (17, 21)


def test_laps_of_a_ring_are_treated_once(start):
    drive, lap_s = start(), math.tau * 20 / 6
    drive.drive(lap_s, 6, 20)
    first = len(drive.take_wet())
    drive.drive(lap_s / 2, 6, 20)
    assert first > 0.98 * 8 * lap_s * 100
    assert len(drive.take_wet()) < 0.02 * first


def test_the_next_pass_is_not_closed_by_the_edge_of_the_last(start):
    first_pass(start)
    drive = start(Pose(0.0, 2050.0))
    drive.drive(4, 3)
    assert drive.closed_by["treated earlier"] < 0.02 * 8 * 400


def test_only_the_lanes_that_sprayed_are_remembered(start):
    drive = start()
    drive.working[4:] = False
    drive.drive(3, 3)
    drive.drive(2.5, -3)
    drive.take_wet()
    drive.working[:] = True
    drive.drive(2, 3)
    across_mm = drive.take_wet()[:, 1].imag.round()
    assert set(across_mm) <= {-875, -625, -375, -125}
    assert len(across_mm) > 3.5 * 200


def test_a_power_cut_in_the_middle_of_a_write_loses_only_the_last_moment(start, tmp_path):
    drive = start()
    drive.drive(4, 3)
    with sqlite3.connect(start.file) as database:  # a write that spills to the file, and never ends
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE tiles SET bits = zeroblob(100000)")
        shutil.copytree(start.file.parent, tmp_path / "after")
        database.rollback()
    database.close()
    assert (tmp_path / "after/north.sqlite-journal").stat().st_size
    resumed_m, _ = sprayed_along_m(start(Pose(2000.0), jobs_folder=str(tmp_path / "after")), 5)
    assert 10 <= resumed_m <= 12


def test_a_redrawn_boundary_does_not_move_the_job(start, tmp_path):
    first_pass(start)
    corners = np.array([45 - 0.1j, 45 + 0.1j, 44 + 0.2j, -0.1 + 0.1j, -0.1 - 0.1j]) * 1e6
    drive = start(Pose(2000.0), boundary=write_outline(tmp_path / "long.geojson", corners))
    assert round(drive.field.gate.limits.longitude_deg) == 6
    assert sprayed_along_m(drive, 5) == (12, 17)


def test_a_dry_run_reads_the_job_and_leaves_it_as_it_was(start):
    first_pass(start)
    before = start.file.read_bytes()
    drive = start(Pose(2000.0), writes=False)
    assert sprayed_along_m(drive, 5) == (12, 17)
    drive.field.close()
    assert start.file.read_bytes() == before
    assert not drive.field.summary["job_saved"]


def test_a_full_disk_is_shown_and_nothing_is_lost_once_there_is_room(start):
    drive = start()
    drive.drive(1, 3)
    database = drive.field.store.file.create()
    database.execute("PRAGMA max_page_count = 1")
    for _ in range(250):
        drive.working = np.random.default_rng(drive.steps).random(8) < 0.5
        drive.drive(0.04, 6)
    assert "disk is full" in drive.field.troubles["job's file"]
    assert not drive.field.summary["job_saved"]
    database.execute("PRAGMA max_page_count = 100000")
    drive.drive(3.5, 0)
    assert drive.field.troubles["job's file"] is None
    treated_m2 = drive.field.summary["job_m2"]
    drive.field.close()
    assert start().field.store.overview.treated_m2 == treated_m2


def test_a_folder_that_cannot_be_made_is_shown_before_the_robot_moves(start):
    start.file.parent.touch()
    drive = start()
    drive.drive(0.2, 0)
    assert "cannot be written" in drive.field.troubles["job's file"]
    assert sprayed_along_m(drive) == (1, 12)


def test_a_damaged_tile_closes_its_ground(start):
    first_pass(start)
    damage(start.file, "UPDATE tiles SET bits = x'00'")
    drive = start(Pose(2000.0))
    assert sprayed_along_m(drive, 3) is None
    assert "cannot be read" in drive.field.troubles["job's file"]


def damage(path, statement):
    with sqlite3.connect(path) as database:
        database.execute(statement)
    database.close()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: damage(path, "PRAGMA user_version = 2"), "later release"),
        (lambda path: damage(path, "PRAGMA application_id = 7"), "not a job"),
        (lambda path: path.write_bytes(b"notes" * 100), "cannot read the job"),
        (lambda path: damage(path, "UPDATE tiles SET thumbnail = 'x'"), "cannot read the job"),
    ],
)
def test_a_file_that_is_no_job_of_this_release_is_refused_and_left_alone(start, spoil, words):
    first_pass(start)
    spoil(start.file)
    before = start.file.read_bytes()
    with pytest.raises(InputError, match=words):
        start()
    assert start.file.read_bytes() == before


def test_a_job_in_use_can_be_neither_shared_nor_restarted(start):
    drive = start()
    drive.drive(2, 3)
    for use in (start, lambda: set_aside(start.file)):
        with pytest.raises(InputError, match="in use"):
            use()
    drive.field.close()
    assert set_aside(start.file).name == "north.sqlite.1.old"
    assert sprayed_along_m(start()) == (1, 12)


def test_a_rough_fix_and_a_renamed_tool_are_named(start):
    first_pass(start)
    drive = start(config=boom_config(8, 250).with_tool(0, name="grass"))
    drive.drive(1, 3)
    assert drive.field.troubles["job"] is None
    assert "treated by tool, which the config lacks" in drive.field.troubles["field"]
    drive.drive(2, 3, quality=FixQuality.FLOAT, stated_m=1.0)
    assert "(float RTK) is too rough" in drive.field.troubles["job"]


def test_the_jobs_own_thread_saves_what_is_left_when_it_closes(start):
    drive = FieldDrive(boom_config(8, 250), {"job": "north", "jobs_folder": str(start.file.parent)})
    drive.drive(4, 3)
    drive.field.open()
    drive.field.close()
    assert sprayed_along_m(start(Pose(2000.0)), 5) == (12, 17)
