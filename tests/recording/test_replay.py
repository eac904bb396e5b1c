import json
import shutil

import numpy as np
import pytest
import tomlkit
from mcap.reader import make_reader
from mcap.writer import Writer

import edgeweed
from edgeweed.compiler.photos import load_photos
from edgeweed.core.errors import InputError
from edgeweed.core.vision.manifest import Manifest
from edgeweed.datasets.open import open_dataset
from edgeweed.recording.export import export_frames
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import Replay, first_config
from edgeweed.rigs.recorded import recorded_drive
from edgeweed.sim.robot import robot_config, robot_tables
from tests.ground.test_view import calibration
from tests.support import assert_refused, constant_model, edgeweed_command, raw


def replayed(path, *others):
    again, pulses = Replay(Recording(path), *others), []
    again.on_pulse = pulses.append
    return again.run(), pulses


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    folder, tables = tmp_path_factory.mktemp("filmed"), {"record": {"frames_per_s": 1000}}
    return folder, recorded_drive(folder, edgeweed.load(mode="green"), tables, metres=1, fps=10).finish()


def test_a_replay_uses_the_scale_the_bounds_and_the_link_that_were_measured(tmp_path):
    tables = {"perception": {"mode": "model", "model": "unused.onnx"}, "board": {"kind": "modbus"}}
    flaws = {"view_error_percent": 15, "turn_camera_deg": 2, "camera_ms": 80, "reply_held_ms": 16}
    drive = recorded_drive(tmp_path, None, tables, metres=2, speed_m_s=1, accel_m_s2=2, **flaws).finish()
    result, pulses = replayed(tmp_path)
    assert (result["exact"], pulses) == (True, drive.pulses)
    assert len(pulses) > 10


def test_a_replay_gives_the_very_pulses_of_the_run(drive):
    result, pulses = replayed(drive[0])
    assert len(pulses) > 50
    assert pulses == drive[1].pulses
    assert (result["exact"], result["gaps"], result["cut_short"]) == (True, 0, False)
    assert result["recorded"] == result["replayed"]
    assert result["replayed"]["pulses"] == drive[1].trial.run.status.pulses
    assert result["recorded"]["ground_m2"]["weed while disarmed"] > 0


def test_cut_off_at_any_byte_it_replays_as_far_as_it_goes(tmp_path):
    drive = recorded_drive(tmp_path / "whole", tables={"record": {"frames_per_s": 0}}, metres=1, fps=10).finish()
    data, counts = drive.recorder.store.path.read_bytes(), []
    for size in sorted({0, 3, 8, 40, 130, len(data) - 1, *np.random.default_rng(0).integers(len(data), size=12)}):
        # After a power cut, a file system may also leave zeros where the last write was to go.
        (tmp_path / "cut.mcap").write_bytes(data[:size] + bytes(4096 * (size % 2 and size > 8)))
        result, pulses = replayed(tmp_path / "cut.mcap")
        assert result["exact"]
        assert pulses == drive.pulses[: len(pulses)]
        counts.append(result["steps"])
    assert counts == sorted(counts)
    assert (counts[0], pulses) == (0, drive.pulses)
    assert len(set(counts)) >= 3


def test_a_tampered_pulse_is_noticed(drive, tmp_path):
    with drive[1].recorder.store.path.open("rb") as source, (tmp_path / "run.mcap").open("wb") as file:
        writer, reader, channels = Writer(file), make_reader(source), {}
        writer.start()
        writer.add_metadata("edgeweed", {"version": "1"})
        for _, channel, message in reader.iter_messages(log_time_order=False):
            channels.setdefault(channel.topic, None)
            channels[channel.topic] = channels[channel.topic] or writer.register_channel(channel.topic, "json", 0)
            data = message.data.replace(b'"lane":3', b'"lane":4')
            writer.add_message(channels[channel.topic], message.log_time, data, message.log_time, message.sequence)
        writer.finish()
    result = edgeweed_command("replay", tmp_path / "run.mcap")
    assert result.returncode == 1
    assert "The pulses differ in" in result.stdout


def test_another_config_is_tried_without_opening_its_ports(drive, tmp_path):
    tables = robot_tables(tool={"margin_mm": 60}, board={"kind": "edgeweed", "port": "no-such-port"})
    (tmp_path / "wider.toml").write_text(tomlkit.dumps(tables))
    options = "--config", tmp_path / "wider.toml", "--report", tmp_path / "page.html", "--json"
    result = json.loads(edgeweed_command("replay", drive[0], *options).stdout)
    recorded, again = (result[side]["ground_m2"]["treated"] for side in ("recorded", "replayed"))
    assert again > 1.3 * recorded
    assert (result["exact"], result["perceived_anew"]) == (False, False)
    assert "This is a replay" in (tmp_path / "page.html").read_text()


def test_another_model_runs_on_the_recorded_frames(filmed, tmp_path):
    config = first_config(Recording(filmed[0]))
    result, _ = replayed(filmed[0], config, edgeweed.load(mode="green"))
    assert result["frames"] == result["sightings"]
    assert result["replayed"]["saved_share"] == pytest.approx(result["recorded"]["saved_share"], abs=0.03)
    blind = constant_model(tmp_path / "blind.onnx", [raw(6)])
    result = json.loads(edgeweed_command("replay", filmed[0], "--model", blind, "--json").stdout)
    assert result["recorded"]["pulses"] > 0 == result["replayed"]["pulses"]


@pytest.mark.parametrize("model", [False, True])
def test_frames_export_as_a_data_set_that_training_reads(filmed, tmp_path, model):
    path = constant_model(tmp_path / "m.onnx", [raw(6, [32, 32, 16, 8, 0, 0.9])])
    see, run = edgeweed.load(path) if model else edgeweed.load(mode="green"), Recording(filmed[0])
    count = export_frames(run, first_config(run), see, tmp_path / "set")
    samples = open_dataset(tmp_path / "set", split="all").samples
    assert len(samples) == count > 10
    boxes = samples[-1].labels().boxes
    if model:
        np.testing.assert_allclose(boxes, [[240, 200, 400, 280]], atol=0.1)
    assert len(boxes)
    assert "model-labelled" in (tmp_path / "set/README.txt").read_text()
    with pytest.raises(InputError, match="may hold corrected labels"):
        export_frames(run, first_config(run), see, tmp_path / "set")


def test_build_calibrates_on_a_recording(filmed):
    photos = load_photos(filmed[0], Manifest(classes=("weed",), height_px=48, width_px=64))
    assert len(photos.calibration) + len(photos.held_out) == len(list(Recording(filmed[0]).images()))


def test_a_recording_keeps_the_calibration_and_no_secret(tmp_path):
    camera = {"source": "http://me:hunter2@camera/", "calibration": calibration(), "view_width_mm": None}
    camera["view_width_mm"] = camera["calibration"].view_width_mm
    tables = {"camera": camera, "tool": {"lanes": 4}, "web": {"token": "hunter2" * 3}}
    drive = recorded_drive(tmp_path, tables=tables, metres=1)
    drive.until(0.1)
    config = first_config(Recording(tmp_path))
    assert config.camera[0].calibration == camera["calibration"]
    assert config.tool == robot_config(tool={"lanes": 4}).tool
    assert "hunter2" not in config.model_dump_json()


def test_what_is_not_a_recording_of_ours_is_refused(drive, tmp_path):
    (tmp_path / "notes.mcap").write_text("not a recording at all")
    assert_refused(edgeweed_command("replay", tmp_path / "notes.mcap"), "is not an edgeweed recording")
    later = shutil.copy(drive[1].recorder.store.path, tmp_path / "later.mcap")
    later.write_bytes(later.read_bytes().replace(b"version\x01\x00\x00\x001", b"version\x01\x00\x00\x009"))
    with pytest.raises(InputError, match="version '9', not 1; upgrade"):
        replayed(later)


def test_a_run_that_the_crop_watch_closed_replays_exactly(tmp_path):
    """It is closed by the share that the model states, which only the recording's metadata holds."""
    see = edgeweed.load("starter")
    see.manifest = see.manifest.model_copy(update={"crop_share": 1.0})
    tables = {"perception": {"mode": "model", "model": "starter"}, "record": {"frames_per_s": 0}}
    drive = recorded_drive(tmp_path, see, tables, metres=1, weeds_m2=200).finish()
    assert drive.run.status.held == "too little crop"
    assert replayed(tmp_path)[0]["exact"]
