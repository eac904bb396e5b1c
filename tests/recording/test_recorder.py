import base64
import errno
import json
import os
import shutil

import cv2
import numpy as np
import pytest
from mcap.reader import make_reader

from edgeweed.cameras.jpeg import read_jpeg
from edgeweed.config.services import RecordSettings
from edgeweed.core.vision.frame import Frame
from edgeweed.recording import recorder
from edgeweed.recording.folder import parts_in
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import Replay
from edgeweed.recording.store import Packet, Store
from edgeweed.rigs.recorded import recorded_drive

KINDS = {"object": dict, "array": list, "string": str, "boolean": bool, "integer": int, "number": (int, float)}


def assert_fits(value, schema):
    assert isinstance(value, KINDS[schema["type"]])
    for key, item in value.items() if isinstance(value, dict) else ():
        assert_fits(item, schema["properties"][key])
    for item in value if isinstance(value, list) else ():
        assert_fits(item, schema["items"])


def test_the_standard_reader_opens_it_and_each_message_fits_its_schema(drive):
    with drive[1].recorder.store.path.open("rb") as file:
        reader, names = make_reader(file, validate_crcs=True), {}
        assert reader.get_summary().chunk_indexes
        for schema, channel, message in reader.iter_messages():
            assert_fits(json.loads(message.data, parse_constant=pytest.fail), json.loads(schema.data))
            names[channel.topic] = schema.name
    assert {"/config", "/step", "/pulses", "/sighting", "/ground", "/state", "/timing", "/pose"} < set(names)
    assert (names["/image/1"], names["/gnss"]) == ("foxglove.CompressedImage", "foxglove.LocationFix")


def test_after_each_sync_the_file_is_whole(tmp_path):
    drive, counts = recorded_drive(tmp_path, metres=1), []
    for at_s in (1, 2):
        drive.until(at_s)
        with drive.recorder.store.path.open("rb") as file:
            counts.append(sum(channel.topic == "/step" for _, channel, _ in make_reader(file).iter_messages()))
    assert counts == pytest.approx([105, 210], abs=5)


def test_the_folder_keeps_its_limit_and_the_users_files_and_each_deletion_is_logged(tmp_path, caplog):
    caplog.set_level("INFO", "edgeweed")
    theirs = ["notes.txt", "ros.mcap", "edgeweed-0001-20250101-0000-001.mcap"]
    for name in theirs:
        (tmp_path / name).write_text("mine")
    config = b"{}"
    for run in range(2):
        store = Store(RecordSettings(folder=str(tmp_path), max_mb=10), "20250102-0000", {}, prunes=True)
        for number in range(60):
            store.write([Packet(number, number, [("/image/1", os.urandom(200_000))], config)], last=number == 59)
            assert sum(part.stat().st_size for part in parts_in(tmp_path)) <= 10_000_000
        if not run:
            theirs.append(shutil.copy(store.path, tmp_path / "worth keeping.mcap").name)
    assert all((tmp_path / name).exists() for name in theirs)
    assert sum(part.stat().st_size for part in parts_in(tmp_path)) > 7_000_000
    assert parts_in(tmp_path)[-1].name.startswith("edgeweed-0003-20250102-0000")
    deleted = [line for line in caplog.messages if line.startswith("deleted the oldest recording")]
    assert "edgeweed-0002-20250102-0000-001.mcap" in deleted[0]
    assert len(deleted) == 2 * int(store.path.stem[-3:]) - (len(parts_in(tmp_path)) - 1)


def test_two_recorders_that_start_together_keep_two_runs(tmp_path, monkeypatch):
    stores = [Store(RecordSettings(folder=str(tmp_path)), "20250102-0000", {}, prunes=False) for _ in range(2)]
    names = iter(["edgeweed-0001-20250102-0000"] * 2 + ["edgeweed-0002-20250102-0000"])
    monkeypatch.setattr("edgeweed.recording.store.new_run", lambda *_: next(names))
    for store in stores:
        store.write([Packet(1, 1, [("/step", b"{}")], b"{}")], last=True)
    assert [store.failure for store in stores] == [None, None]
    assert [part.name[9:13] for part in parts_in(tmp_path)] == ["0001", "0002"]


def test_a_folders_newest_run_is_not_one_that_never_began(tmp_path):
    real = recorded_drive(tmp_path, metres=1)
    real.until(0.5)
    empty = Store(RecordSettings(folder=str(tmp_path)), "20250102-0000", {}, prunes=False)
    empty.write([Packet(1, 1, [("/log", b"{}")], b"{}")], last=True)  # as 0.2.0 left after a refused start
    assert Recording(tmp_path).parts == [real.recorder.store.path]


@pytest.mark.parametrize("trouble", ["full", "slow"])
def test_a_bad_disk_costs_recording_and_no_shot(tmp_path, monkeypatch, trouble):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(recorder, "_ENCODED_BYTES", 130_000 if trouble == "slow" else 1 << 24)
    tables = {"record": {"frames_per_s": 0}}
    well, drive = (recorded_drive(tmp_path / name, tables=tables, metres=9, fps=10) for name in "ab")
    drive.until(2)
    assert drive.recorder.trouble() is None
    with monkeypatch.context() as broken:
        if trouble == "full":
            broken.setattr(os, "fsync", no_space)
        else:
            broken.setattr(drive.recorder, "_write", lambda last: None)
        drive.until(4)
        assert {"full": "No space left", "slow": "too slow"}[trouble] in drive.recorder.trouble()
    assert drive.finish().pulses == well.finish().pulses
    assert drive.recorder.store.failure is None
    result = Replay(Recording(tmp_path / "b")).run()
    assert (result["gaps"], result["exact"], result["cut_short"]) == (1, True, False)
    assert result["replayed"]["pulses"] > 20


def test_a_cameras_own_jpeg_is_recorded_whole_and_is_never_decoded(tmp_path):
    data = cv2.imencode(".jpg", np.full((720, 1280, 3), 90, np.uint8))[1].tobytes()
    frame, drive = Frame(read_jpeg(data, "a camera", (320, 180)), 0, 0.0, 0.0), recorded_drive(tmp_path)
    drive.recorder.note(frame)
    drive.recorder.catch_up(last=True)
    assert not frame.is_decoded
    assert [base64.b64decode(item.values["data"]) for item in Recording(tmp_path).items(["/image"])] == [data]
    assert [image.shape for image in Recording(tmp_path).images()] == [(720, 1280, 3)]
