"""Every command that writes, against a foreign file, a full disk, a second copy of itself, and its own result."""

import os
import resource
import shlex
import shutil
import sys
from pathlib import Path

import cv2
import pytest
import tomlkit

import edgeweed
from edgeweed.calibrate import camera_step
from edgeweed.cli.main import app
from edgeweed.rigs.board_photos import Studio, save_photos
from edgeweed.rigs.recorded import recorded_drive
from edgeweed.sim.robot import robot_tables
from tests.support import constant_model, raw, soil

CONFIG = tomlkit.dumps(
    robot_tables(odometry={"source": "encoder", "counts_per_m": 1000, "port": ""}, board={"kind": "edgeweed"})
)
_TIMING = "--slow-m-s 0.5 --slow-mm '{n}1 {n}1 {n}1' --fast-m-s 2 --fast-mm '{n}1 {n}1 {n}1'"
_BOARD = "--board-mm 252 --thickness-mm 5 --ahead-mm 70{n} --side 0"
# {n} is 0 or 1, so that two copies have different results to lose.
COMMANDS = {
    "bench": "bench --mode green --seconds 1 --fps 1{n} --out {out}",
    "build": "build {given}/model{n}.onnx --target cpu --out {out}/built.onnx",
    "calibrate board": "calibrate board --paper a4 --out {out}",
    "calibrate board, named": "calibrate board --paper a4 --out {out}/notes.pdf",
    "calibrate camera": f"calibrate camera {{config}} --photos {{given}}/board {_BOARD} --out {{out}}",
    "calibrate encoder": "calibrate encoder {config} --distance-m 20 --counts 2000{n} --out {out}",
    "calibrate timing": f"calibrate timing {{config}} {_TIMING} --out {{out}}",
    "demo": "demo --seconds 1 --seed {n} --out {out}",
    "detect": "detect {given}/set{n}/images --mode green --out {out}",
    "eval": "eval {given}/set{n} --mode green --out {out}",
    "export": "export {given}/trained.safetensors --size 64x{n}96 --out {out}/model.onnx",
    "init": "init {out}/robot.toml",
    "replay --export": "replay {given}/run --export {out}",
    "replay --report": "replay {given}/run --report {out}/page.html",
    "report": "report {given}/run --litres-ha 10{n} --out {out}/page.html",
    "sim": "sim {given}/robot.toml --metres 1 --fps 5 --true-masks --seed {n} --out {out}",
    "train": "train furrow-small {given}/set0 --size 64 --batch 2 --epochs 1 --precision fp32 --seed {n} --out {out}",
}
NEVER_REPLACED = ("init", "replay --export", "train")
# The report of `doctor`, the recorder of `run`, the history of `serve`, the lesson of `teach`, a job and a boom's
# files are tested apart.
NO_RESULTS = {"boom", "bridge", "doctor", "job", "models", "run", "serve", "teach"}


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    from edgeweed.networks.checkpoint import Checkpoint, save_checkpoint
    from edgeweed.networks.registry import find_network

    folder = tmp_path_factory.mktemp("given")
    for n in (0, 1):
        constant_model(folder / f"model{n}.onnx", [raw(6, (20, 30, 20, 10, 0, 0.5 + n / 4))])
        for index in range(4):
            photo, mask = soil(64, 64), soil(64, 64)[..., 0] * 0
            photo[8 * n :, :16], mask[8 * n :, :16] = (40, 160, 60), 2
            photo[:, 40 + index :], mask[:, 40 + index :] = (30, 120, 30), 1
            for part, image in (("images", photo), ("masks", mask)):
                (folder / f"set{n}" / part).mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(folder / f"set{n}" / part / f"{index}.png"), image)
    classes = ("soil", "crop", "weed")
    weights = find_network("furrow-small").make(len(classes)).state_dict()
    trained = Checkpoint("furrow-small", classes, dict(zip(classes, classes, strict=True)), 64, 64, weights)
    save_checkpoint(folder / "trained.safetensors", trained)
    (folder / "robot.toml").write_text(CONFIG)
    save_photos(folder / "board", Studio(size_px=(960, 540)).photos(seed=1))
    recorded_drive(folder / "run", edgeweed.load(mode="green"), metres=1, fps=5).finish()
    return folder


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def remembering(function):
    """The same photos are surveyed five times, and finding their corners is the slow part."""
    results = []

    def remembered(*arguments):
        if not results:
            results.append(function(*arguments))
        return results[0]

    return remembered


@pytest.mark.parametrize("name", COMMANDS)
def test_nothing_is_lost(name, given, command, tmp_path, monkeypatch):
    monkeypatch.setattr(camera_step, "read_corners", remembering(camera_step.read_corners))

    def run(out, n=0):
        if not (config := tmp_path / f"config{n}" / "robot.toml").exists():
            config.parent.mkdir()
            config.write_text(CONFIG)
        status, _, errors = command(
            *(word.format(given=given, out=out, config=config, n=n) for word in shlex.split(COMMANDS[name]))
        )
        if not status:
            shutil.rmtree(config.parent)
        return status, errors

    # A second copy runs from start to end while the first is writing.
    out, fsync, second = tmp_path / "shared", os.fsync, {}

    def fsync_with_a_second_copy(handle):
        if not second and Path(os.readlink(f"/proc/self/fd/{handle}")).is_relative_to(out):
            second["started"] = True
            second["status"], second["errors"] = run(out, n=1)
            second["files"] = {path: data for path, data in files_in(out).items() if not path.name.startswith(".")}
        fsync(handle)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync_with_a_second_copy)
        status, errors = run(out)
    after = files_in(out)
    assert second, errors
    assert second["files"].items() <= after.items()
    assert sorted((status, second["status"])) in ([0, 0], [0, 2]), errors + second["errors"]
    assert status or len(after) > len(second["files"])
    assert not any(path.name.startswith(".") for path in after)
    if name == "train":
        assert "another edgeweed command is writing" in second["errors"]

    # A full disk leaves the earlier result as it was, and no part of the new one.
    out = tmp_path / "full"
    if name not in NEVER_REPLACED:
        shutil.copytree(tmp_path / "shared", out)
    before, limits = files_in(out), resource.getrlimit(resource.RLIMIT_FSIZE)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "config0").mkdir(exist_ok=True)
    (tmp_path / "config0/robot.toml").write_text(CONFIG)
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, limits[1]))
    try:
        status, errors = run(out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, errors.count("error: "), files_in(out)) == (2, 1, before), errors
    assert "free some space" in errors
    assert (tmp_path / "config0/robot.toml").read_text() == CONFIG

    # With room again it works, and takes the place of its own earlier result.
    status, errors = run(out)
    assert (status, files_in(out).keys()) == (0, after.keys()), errors

    # Someone else's files have all the names that it uses.
    out = tmp_path / "foreign"
    foreign = dict.fromkeys(after, b'{"notes": "mine"}')
    for path, data in foreign.items():
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        (out / path).write_bytes(data)
    status, errors = run(out)
    assert foreign.items() <= files_in(out).items()
    assert (status, len(files_in(out)) > len(foreign)) in ((0, True), (2, False)), errors
    assert str(out) in errors


def test_no_command_is_left_out():
    verbs = {each.name or each.callback.__name__ for each in app.registered_commands}
    assert verbs - NO_RESULTS <= {name.split()[0] for name in COMMANDS}
