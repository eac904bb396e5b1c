"""The field on a whole robot: its config, the control loop, a recording, a user's program and the command."""

import base64
import functools
import json
import math
import subprocess
import sys

import cv2
import numpy as np
import pytest
import shapely
import tomlkit

import edgeweed
from edgeweed.config.file import load_config
from edgeweed.core.errors import InputError
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import Replay
from edgeweed.rigs.field_drive import GLOBE, FieldDrive, boom_config, write_outline
from edgeweed.rigs.recorded import recorded_drive
from edgeweed.runtime.inputs.field import FieldInput
from edgeweed.sim.globe import Globe
from edgeweed.sim.robot import robot_tables
from tests.support import edgeweed_command

STRIP = np.array([-9 - 5j, 3.5 - 5j, 3.5 + 5j, -9 + 5j]) * 1000
RECEIVER = {"source": "nmea", "port": "receiver", "baud": 115200, "latency_ms": 40, "antenna_ahead_mm": 0}


def write_config(folder, odometry=RECEIVER, **field):
    write_outline(folder / "north.geojson", STRIP)
    tables = robot_tables() | {"odometry": odometry, "field": {"boundary": "north.geojson"} | field}
    (folder / "robot.toml").write_text(tomlkit.dumps(tables))
    return folder / "robot.toml"


def test_a_fields_paths_are_relative_to_the_config(tmp_path):
    field = load_config(write_config(tmp_path, avoid=["zones/ditch.geojson"])).field
    names = "north.geojson", "zones/ditch.geojson", "jobs"
    assert [field.boundary, *field.avoid, field.jobs_folder] == [str(tmp_path / name) for name in names]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"odometry": {"source": "can"}}, "needs positions from a GNSS receiver"),
        ({"odometry": RECEIVER | {"use_course": False}}, "how the robot turns"),
        ({"job": "../north"}, "cannot name a file"),
        ({"boundry": "north.geojson"}, "did you mean boundary"),
    ],
)
def test_a_field_that_could_not_work_is_refused(tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        load_config(write_config(tmp_path, **keys))


def test_a_robot_with_no_field_loads_neither_shapely_nor_pyproj():
    code = "import sys, edgeweed.runtime.library; sys.exit(bool({'shapely', 'pyproj'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_users_program_sprays_blind_only_inside_the_field_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setattr(FieldInput, "open", functools.partialmethod(FieldInput.open, own_thread=False))
    tables = {
        "camera": [{"view_width_mm": 640, "ahead_mm": 700}],
        "perception": {"mode": "green"},
        "tool": {"lanes": 4, "lane_width_mm": 150, "open_ms": 0, "close_ms": 0, "spare": [], "when_blind": "open"},
        "odometry": {"antenna_ahead_mm": 0},
        "field": {"boundary": write_outline(tmp_path / "n.json", STRIP), "job": "may", "jobs_folder": str(tmp_path)},
    }
    soil = np.random.default_rng(0).integers(60, 140, (2200, 64, 1), np.uint8).repeat(3, axis=2)

    def drive():
        (weeder := edgeweed.Weeder(tables)).arm()
        pulses, reasons = [], set()
        for tick in range(250):
            weeder.add_motion(at_s := tick / 100, 2.0)
            if tick % 10 == 0:
                weeder.add_position(at_s, *reversed(GLOBE.degrees(2000 * at_s)), error_m=0.05)
            if tick == 0:
                weeder.add_frame(soil[:48], at_s)
            step = weeder.step(at_s)
            pulses += step.pulses
            reasons.add(step.status["lanes"][0]["closed_by"])
        weeder.close()
        return [2 * at_s for pulse in pulses for at_s in (pulse.start_host_s, pulse.end_host_s)], reasons

    (edges_m, reasons), (again_m, reasons_again) = drive(), drive()
    assert 2.7 < max(edges_m) < 3.2
    assert {None, "outside the field"} <= reasons
    assert not again_m
    assert "treated earlier" in reasons_again


def test_the_job_command_shows_a_job_and_starts_it_afresh(tmp_path):
    path = write_config(tmp_path, job="north-may")
    drive = FieldDrive(boom_config(), {"job": "north-may", "jobs_folder": str(tmp_path / "jobs")})
    drive.field.open(own_thread=False)
    drive.drive(2, 1)
    drive.field.close()
    shown = json.loads(edgeweed_command("job", path, "--json").stdout)
    assert (shown["field_m2"], shown["job_m2"]) == (125, {"tool": pytest.approx(9, abs=1)})
    assert "starts afresh" in edgeweed_command("job", path, "--restart").stdout
    assert [each.name for each in (tmp_path / "jobs").iterdir()] == ["north-may.sqlite.1.old"]


def test_a_replay_gives_the_same_pulses_without_the_fields_files_and_writes_no_job(tmp_path):
    (boundary := tmp_path / "north.geojson").write_text(json.dumps(Globe().geojson(STRIP + 3000)))
    field = {"boundary": str(boundary), "job": "may", "jobs_folder": str(tmp_path / "jobs")}
    tables = {"odometry": RECEIVER, "field": field}
    drive = recorded_drive(
        tmp_path / "runs", tables=tables, metres=4, fix="rtk", start="52,5", true_masks=True
    ).finish()
    assert drive.run.status.ground_m2["outside the field"] > 0.5
    boundary.unlink()
    result = Replay(Recording(tmp_path / "runs")).run()
    assert result["exact"]
    assert result["replayed"]["pulses"] > 5
    assert not (tmp_path / "jobs").exists()


def test_the_map_has_the_field_and_the_robot_and_then_only_what_has_changed(tmp_path):
    field = {"boundary": write_outline(tmp_path / "north.geojson", STRIP * 4), "job": "may"}
    (drive := FieldDrive(boom_config(), field)).drive(3, 1)
    drive.drive(1, 0)
    first = json.loads(json.dumps(drive.field.map.data(close_up=True)))
    assert shapely.Polygon(*first["boundary"]).area == pytest.approx(2000, rel=0.001)
    assert first["robot"]["heading_rad"] == pytest.approx(math.radians(90 - GLOBE.heading_deg), abs=0.03)
    (picture,) = first["close_up"]  # it lacks the first half metre, and as yet the last
    image = cv2.imdecode(np.frombuffer(base64.b64decode(picture["png"]), np.uint8), cv2.IMREAD_UNCHANGED)
    south_px, east_px = np.nonzero(image[..., 3])
    middle_m = complex(*picture["corner"]) + complex(east_px.mean(), len(image) - south_px.mean()) * 0.05
    assert abs(middle_m - drive.field.gate.plane.place_mm(*map(float, GLOBE.degrees(1500))) / 1000) < 0.15
    later = drive.field.map.data(first["edition"])
    assert (bool(first["sheets"]), later["sheets"], later["first"]) == (True, [], False)
    drive.drive(1, 1)
    assert drive.field.map.data(later["edition"])["sheets"]
    assert drive.field.map.data("of/another run")["first"]
