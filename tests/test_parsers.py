"""Whatever comes in from a file or a wire is read as something sound, or is refused in words.

These are the parsers that have no property test beside their own tests. FUZZ_EXAMPLES=3000 runs them for longer.
"""

import contextlib
import json
import math
import shutil
import sqlite3
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeweed.boom.description import section_tables
from edgeweed.boom.keys import make_keys, read_key
from edgeweed.config.field import FieldSettings
from edgeweed.config.file import load_bridge_config, load_config, load_library_config
from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError
from edgeweed.core.latch import read_latch
from edgeweed.core.seal import is_sealed, sealed
from edgeweed.core.settings import validate
from edgeweed.field.job_file import JobFile, StoredTile
from edgeweed.field.job_store import JobStore
from edgeweed.field.limits import FieldLimits
from edgeweed.field.plane import FieldPlane
from edgeweed.field.treated import TILE_CELLS, TileKey
from edgeweed.link.agopengps import Hello, parse_frame
from edgeweed.link.nmea import NmeaParser
from edgeweed.link.nmea_address import nmea_address
from edgeweed.recording.facts import Facts
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import Replay, first_config
from edgeweed.rigs import agopengps
from edgeweed.rigs.recorded import recorded_drive
from edgeweed.rigs.virtual_boom import VirtualBoom, description
from edgeweed.runtime.inputs.section_switches import SectionSwitches
from edgeweed.sim.drive import Drive, cruising
from edgeweed.sim.field import Field
from edgeweed.sim.receiver import nmea_sentence
from edgeweed.teach.album import ALBUM_FILE, Album
from edgeweed.teach.lesson import TAPS_FILE
from edgeweed.teach.maker import RESULT_FILE, Maker, TeachSettings
from edgeweed.teach.taps import Taps, parse_taps
from tests.damage import NTH, ODD, damaged, spoilt, with_nth

FEWER = settings(max_examples=settings().max_examples // 5)
IN_TOML = ODD.filter(lambda value: value is not None)
VALVES = {"lanes": 4, "lane_width_mm": 160, "open_ms": 20, "close_ms": 10}
ROBOT = {
    "camera": [
        {"source": "picamera://0", "view_width_mm": 800, "ahead_mm": 700}
        | {"exposure_ms": 2, "gain": 1.5, "white_balance_k": 5000, "latency_ms": 40}
    ],
    "perception": {"mode": "model", "model": "starter", "picture_checks": "strict"},
    "odometry": {"source": "nmea", "port": "gpsd://", "antenna_ahead_mm": 900, "antenna_left_mm": 10},
    "tool": [
        VALVES
        | {"name": "a", "treat": ["weed"], "spare": [], "when_blind": "open", "flow_l_min": 0.3, "rate_l_ha": 200},
        VALVES | {"name": "b", "kind": "hoe", "behind_mm": 300, "first_output": 4, "clear_ms": 15},
        {"name": "c", "kind": "point", "lanes": 1, "lane_width_mm": 640, "lead_ms": 80, "spot_mm": 4},
    ],
    "board": {"kind": "gpio", "pins": [27, 22, 23, 24, 5, 6, 12, 13], "active_low": False, "switch_pin": 17},
    "field": {"boundary": "a.geojson", "avoid": ["b.geojson"], "job": "may", "jobs_folder": "jobs", "margin_mm": 300},
    "sections": {"source": "agopengps", "count": 2, "widths_mm": [400, 400], "tool_left_mm": 10}
    | {"listen": "127.0.0.1:8888", "sender": "127.0.0.1", "look_ahead_on_s": 1},
}
BOOM = description(
    3,
    boom={"leader": 1},
    odometry={"antenna_left_mm": 5},
    field={"boundary": "a.geojson"},
    sections={"source": "agopengps", "count": 2, "widths_mm": [1500, 1500], "tool_left_mm": 0},
)
RING = [[5.0, 52.0], [5.001, 52.0], [5.001, 52.001], [5.0, 52.0]]
SHAPES = [{"type": "Polygon", "coordinates": [RING]}, {"type": "LineString", "coordinates": RING[:2]}]
GEOJSON = {
    "type": "FeatureCollection",
    "crs": {"type": "name", "properties": {"name": "EPSG:4326"}},
    "features": [
        {"type": "Feature", "properties": {"name": "north"}, "geometry": SHAPES[0]},
        {"type": "Feature", "properties": None, "geometry": {"type": "GeometryCollection", "geometries": SHAPES[:1]}},
    ],
}
FIX = "120000.30,5200.0000,N,00500.0000,E,4,12,0.9,30.0,1.2,2.0,900,10,0,0"
TOPICS = ("/config", "/step", "/sighting", "/pulses", "/ground", "/gnss", "/pose", "/state")
TILE = TileKey("tool", 3, -2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsers")


def refusal_or(read, *arguments):
    """None where it was refused."""
    try:
        return read(*arguments)
    except InputError as error:
        assert len(str(error)) > 10  # noqa: PT017
        return None


def as_toml(path, tables):
    path.write_text(tomlkit.dumps(tables))
    return path


def test_the_documents_that_are_spoilt_here_are_sound(folder):
    assert len(load_config(as_toml(folder / "robot.toml", ROBOT)).tools) == 3
    assert len(section_tables(BOOM)) == 3
    (path := folder / "field.geojson").write_text(json.dumps(GEOJSON))
    assert FieldLimits(FieldSettings(boundary=str(path))).sizes_m2()[0] > 1000


@FEWER
@given(spoilt(ROBOT, IN_TOML) | spoilt(section_tables(BOOM)[1], IN_TOML))
def test_a_config_with_any_values(folder, tables):
    path = as_toml(folder / "robot.toml", tables)
    config, *others = (refusal_or(load, path) for load in (load_config, load_bridge_config, load_library_config))
    assert not config or (others[0] and config.link() == others[0].link())


@given(spoilt(BOOM, IN_TOML))
def test_a_booms_description_with_any_values(tables):
    for section in refusal_or(section_tables, tables) or ():
        assert validate(Config, section).boom


@pytest.fixture(scope="module")
def boom():
    """With the last message of each kind, by the section that it is for."""
    boom = VirtualBoom(description(2, boom={"leader": 1}), Field([]), Drive(cruising(0.5, 0.0), 600), fps=2)
    boom.last = {}
    boom.overheard = boom.last.__setitem__
    boom.run_for(1.2)
    return boom


@given(st.sampled_from([1, 2]), NTH, ODD)
def test_a_booms_message_with_any_value_stops_no_section_and_arms_none(boom, section, nth, value):
    message = json.loads(boom.last[section])
    message["sent_leader_s" if section == 2 else "sent_follower_s"] += 1e-3  # or it would be passed over as old
    boom.deliver(section, json.dumps(with_nth(message, nth, value)).encode())
    boom.run_for(0.02)
    assert set(boom.states()) <= {"disarmed", "fault"}


@FEWER
@given(damaged(make_keys(2, 1, "127.0.0.1")[0]))
def test_a_damaged_key(folder, data):
    (path := folder / "boom.key").write_bytes(data)
    path.chmod(0o600)
    assert all(block in data for block in refusal_or(read_key, path) or ())


@given(
    spoilt(GEOJSON).map(lambda each: json.dumps(each).encode()) | damaged(json.dumps(GEOJSON).encode()), st.booleans()
)
def test_a_fields_file_with_any_values(folder, data, is_zone):
    (path := folder / "field.geojson").write_bytes(data)
    field = FieldSettings(avoid=[str(path)]) if is_zone else FieldSettings(boundary=str(path))
    areas = refusal_or(lambda: FieldLimits(field).areas(FieldPlane(5)))
    assert all(area.shape.is_valid and 0 < area.shape.area < math.inf for area in areas or () if area)


@pytest.fixture(scope="module")
def job(folder):
    file = JobFile(path := folder / "sound.sqlite", writes=True)
    file.save(5, {TILE: StoredTile.of(np.eye(TILE_CELLS, dtype=bool))})
    file.close()
    return path


def take_up(path):
    """As a run does."""
    store = JobStore([TILE.tool])
    with contextlib.closing(JobFile(path, writes=False)) as file:
        store.attach(file)
        store._asked.append(TILE)
        store.work(0.0)
    assert abs(file.meridian_deg or 0) <= 180
    assert all(0 <= m2 < 1e6 for m2 in store.overview.treated_m2.values())
    assert all(isinstance(tool, str) for tool in store.overview.treated_m2)
    assert store.trouble or [cells.shape for _, cells in store.windows[TILE.tool].from_store] == [(TILE_CELLS,) * 2]


@FEWER
@given(st.data())
def test_a_damaged_job(folder, job, data):
    (path := folder / "job.sqlite").write_bytes(data.draw(damaged(job.read_bytes())))
    refusal_or(take_up, path)


@FEWER
@given(
    st.sampled_from(
        ["job SET meridian_deg", *(f"tiles SET {key}" for key in (*TILE._fields, "count", "thumbnail", "bits"))]
    ),
    st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text("a1", max_size=3) | st.binary(max_size=64),
)
def test_a_job_with_any_value(folder, job, column, value):
    with contextlib.closing(sqlite3.connect(shutil.copy(job, folder / "job.sqlite"))) as database:
        database.execute("PRAGMA synchronous = OFF")
        with contextlib.suppress(sqlite3.IntegrityError), database:
            database.execute(f"UPDATE {column} = ?", [value])
    refusal_or(take_up, folder / "job.sqlite")


@given(
    st.lists(
        st.tuples(st.sampled_from([(200, 3), (229, 10), (235, 33), (239, 8)]), st.binary(min_size=33, max_size=33))
    )
)
def test_any_frames_of_agopengps_open_no_section_that_is_not_there_and_none_for_long(frames):
    switches = SectionSwitches((500.0,) * 4, 0.3, (None,) * 4)
    for (pgn, length), data in frames:
        if (message := parse_frame(agopengps.frame(pgn, data[:length]))) is not None and not isinstance(message, Hello):
            switches = switches.after(message, 0.0)
        assert 0 <= switches.on(0.0) < 16
    assert switches.on(0.5) == 0


@given(st.sampled_from(["PANDA", "PAOGI"]), spoilt(FIX.split(",")))
def test_agopengps_sentences_with_any_fields(name, fields):
    parser, body = NmeaParser(), ",".join([name, *map(str, fields)]).encode("ascii", "replace").decode()
    for fix in parser.feed(nmea_sentence(body), 0.0):
        assert fix.speed_m_s is None or 0 <= fix.speed_m_s <= 50
        assert fix.course_deg is None or 0 <= fix.course_deg <= 360
    if position := parser.position:
        assert (abs(position.latitude_deg) <= 90, abs(position.longitude_deg) <= 180) == (True, True)
        assert 0.03 <= position.error_m < math.inf


@given(st.text('$*,GPRMC"\\\r0', max_size=12), st.integers(1, 200))
def test_the_json_that_gpsd_sends_among_sentences_costs_none(text, chunk):
    line = json.dumps({"class": "DEVICE", "path": text}).encode() + b"\r\n"
    data, parser = line + nmea_sentence(f"PANDA,{FIX}") + line, NmeaParser()
    fixes = [fix for at in range(0, len(data), chunk) for fix in parser.feed(data[at : at + chunk], 0.0)]
    assert [fix.course_deg for fix in fixes] == [90]


@given(
    st.sampled_from(["gpsd://", "tcp://", "udp://", ""]), st.text("0127.:[]@/%#a-\0 é\N{SUPERSCRIPT TWO}", max_size=12)
)
def test_a_receivers_address_in_any_form(scheme, rest):
    try:
        address = nmea_address(scheme + rest)
    except ValueError as error:
        assert str(error).startswith(("is ", "must "))  # noqa: PT017
    else:
        assert address is None or nmea_address(str(address)) == address


TAP = {"photo": "a.jpg", "x_px": 2, "y_px": 9, "class": "onion", "radius_px": 3}


@given(spoilt({"classes": {"onion": "crop"}, "add": [TAP], "remove": [TAP]}))
def test_a_change_of_taps_with_any_values(change):
    if isinstance(classes := change.get("classes", {}), dict):
        taps = refusal_or(
            lambda: Taps().changed(classes, *(parse_taps(change.get(key, [])) for key in ("add", "remove")))
        )
        assert not taps or all(taps.role(tap) for tap in taps.taps)


@FEWER
@given(spoilt({"version": 1, "source": "a", "photos": [{"number": 0, "name": "a", "width_px": 4, "height_px": 3}]}))
def test_a_lessons_album_with_any_values(folder, values):
    (folder / ALBUM_FILE).write_text(json.dumps(values))
    album = refusal_or(Album, folder, folder)
    assert not album or all(album.path(photo).parent == folder / "photos" for photo in album.photos)


CHECK = {"photos": 4, "crop_taps": 5, "crop_taps_sprayed": 0, "weed_taps": 6, "weed_taps_found": 5, "unseen": 0.0}
CHECK |= {"crop_at_risk": 0.01, "weeds_found": 0.8, "worst": [{"photo": "a.jpg", "x_px": 1, "y_px": 2}]}
RESULT = dict.fromkeys(("precision", "mode", "checkpoint", "labels", "basis", "built", "config"), "a")
RESULT |= {"version": 1, "model": __file__, "fit": True, "advice": ["a"], "check": CHECK, "before": CHECK}


def reopened_result(folder, data):
    (model := folder / "model-1").mkdir(exist_ok=True)
    (model / RESULT_FILE).write_bytes(data)
    (model / TAPS_FILE).write_text(json.dumps({"version": 1, "classes": {}, "taps": []}))
    return Maker(SimpleNamespace(folder=folder), TeachSettings(), folder, lambda: True).result


@given(spoilt(RESULT).map(lambda each: json.dumps(each).encode()) | damaged(json.dumps(RESULT).encode()))
def test_a_lessons_last_check_is_shown_with_true_shares_or_not_at_all(folder, data):
    assert reopened_result(folder, json.dumps(RESULT).encode()).check.weeds_found == 0.8
    if result := reopened_result(folder, data):
        assert 0 <= (result.check.crop_at_risk or 0) < 2
        assert (result.check.least_weeds_found or 0) <= (result.check.weeds_found or 0) <= 1


SEALED = [sealed(cv2.imencode(kind, np.zeros((8, 8, 3), np.uint8))[1].tobytes()) for kind in (".png", ".jpg")]
SEALED.append(sealed(b"%PDF-1.4\nstartxref\n9\n%%EOF\n"))


@given(st.one_of(map(damaged, SEALED)) | st.sampled_from(SEALED))
def test_any_change_to_a_picture_breaks_its_seal(folder, data):
    (path := folder / "picture").write_bytes(data)
    assert is_sealed(path) == (data in SEALED)


@FEWER
@given(damaged(b'{"version": 1, "fault": "the board was lost"}'))
def test_a_damaged_latch_is_still_a_fault(folder, data):
    (path := folder / "robot.toml.latch").write_bytes(data)
    assert read_latch(path)


@pytest.fixture(scope="module")
def recording(folder):
    recorded_drive(folder / "run", metres=1, speed_m_s=3, fps=10, start="52,5", fix="rtk").finish()
    return Recording(folder / "run")


@FEWER
@given(st.sampled_from(TOPICS), NTH, ODD)
def test_a_recording_with_any_value(recording, topic, nth, value):
    items = list(Recording.items(recording, TOPICS))
    at = [index for index, item in enumerate(items) if item.topic == topic][-1]
    items[at] = items[at]._replace(values=with_nth(items[at].values, nth, value))
    recording.items = lambda topics: (item for item in items if item.topic in topics)
    refusal_or(lambda: Replay(recording).run())
    refusal_or(lambda: Facts(first_config(recording)).read(recording))
