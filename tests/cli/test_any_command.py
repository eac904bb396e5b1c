"""What every command does with input that is no file, and with output that has no room."""

import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import cv2
import onnx
import pytest
import tomlkit

from edgeweed.config.file import load_config
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.vision.doubt import Doubt
from edgeweed.ground.map import SQUARES_A_CELL, GroundMap
from edgeweed.ground.view import make_view
from edgeweed.perception.perceiver import Perceiver
from edgeweed.sim.robot import robot_config, robot_tables
from tests.support import constant_model, raw, soil

READERS = [
    "sim bad.toml",
    "run bad.toml",
    "bridge bad.toml",
    "doctor bad.toml",
    "sim names-bad.json.toml",
    "calibrate encoder bad.toml --distance-m 20 --counts 20000",
    "detect bad.jpg --mode green",
    "detect bad.mp4 --mode green",
    "detect model.onnx --model bad.onnx",
    "report bad.mcap",
    "replay bad.mcap",
    "eval bad.yaml --mode green",
    "eval bad.json --mode green",
    "export bad.safetensors",
    "build model.onnx --target cpu --calibration bad.mcap",
    "build bad.onnx --target cpu",
]


@pytest.mark.parametrize("kind", ["device", "pipe"])
@pytest.mark.parametrize("line", READERS)
def test_a_device_or_an_idle_pipe_is_refused(command, tmp_path, monkeypatch, line, kind):
    monkeypatch.chdir(tmp_path)
    bad = tmp_path / re.search(r"bad\.\w+", line)[0]
    os.mkfifo(bad) if kind == "pipe" else bad.symlink_to("/dev/zero")
    constant_model(tmp_path / "model.onnx", [raw(6)])
    (tmp_path / "names-bad.json.toml").write_text(tomlkit.dumps(robot_tables(camera={"calibration": "bad.json"})))
    status, _, errors = command(*line.split())
    assert (status, errors.count("error: ")) == (2, 1)
    assert f"{bad.name} is a {kind}" in errors


def test_a_config_may_come_through_a_pipe_that_ends(tmp_path):
    (tmp_path / "robot.toml").write_text(tomlkit.dumps(robot_tables()))

    def piped(path):
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
            return load_config(Path(f"/dev/fd/{cat.stdout.fileno()}"))

    assert piped(tmp_path / "robot.toml").tool.lanes == 8
    with pytest.raises(InputError, match="over the limit of 64 kB"):
        piped("/dev/zero")


def test_a_huge_file_is_refused_unread(command, tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(1 << 36)
    for line in (["sim"], ["detect", "--mode", "green"]):
        status, _, errors = command(*line, tmp_path / "huge.jpg")
        assert (status, "over the limit" in errors) == (2, True)


def test_a_map_too_large_is_refused_with_a_cell_size_that_fits():
    camera = {"view_width_mm": 6000, "ahead_mm": 6000, "width_px": 480, "height_px": 1920}
    with pytest.raises(InputError, match=r"cell_mm = 4 is too fine .* use 10 or more"):
        robot_config(camera=camera, tool={"cell_mm": 4})
    config = robot_config(camera=camera, tool={"cell_mm": 10})
    reach_mm = make_view(config.camera[0], 480, 1920).reach_mm + config.tool.crop_buffer_mm
    assert len(GroundMap(10 / SQUARES_A_CELL, reach_mm, 0.4).flags) <= 8192
    robot_config(camera={"view_width_mm": 6000, "ahead_mm": 3000}, tool={"cell_mm": 4})


@pytest.mark.parametrize("line", ["detect a.png --mode green --json", "init", "--help"])
def test_a_full_standard_output_is_one_error(tmp_path, line):
    cv2.imwrite(str(tmp_path / "a.png"), soil())
    with open("/dev/full", "w") as full:
        words = [sys.executable, "-m", "edgeweed", *line.split()]
        result = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True, cwd=tmp_path, check=False)
    errors = [line for line in result.stderr.splitlines() if not line.startswith("warning: ")]
    assert (result.returncode, len(errors)) == (1, 1), result.stderr
    assert "cannot write the output: No space left" in errors[0]


def test_a_librarys_error_keeps_its_cause(command, tmp_path):
    model = onnx.load(path := constant_model(tmp_path / "m.onnx", [raw(6)]))
    model.ir_version = 99
    onnx.save(model, path)
    cv2.imwrite(str(tmp_path / "a.png"), soil())
    status, _, errors = command("detect", tmp_path / "a.png", "--model", path)
    assert (status, "Unsupported model IR version: 99" in errors, "model.cc" in errors) == (2, True, False)
    long = first_line(RuntimeError("In a node: " + "detail " * 5000 + "the cause"))
    assert (long.startswith("In a node"), long.endswith("the cause"), len(long) < 1000) == (True, True, True)


def test_version(command):
    assert command("--version")[:2] == (0, f"edgeweed {version('edgeweed')}\n")


def test_an_ignored_class_is_left_alone_with_no_warning_and_a_build_keeps_that(command, tmp_path):
    cv2.imwrite(str(photo := tmp_path / "a.png"), soil())
    model = constant_model(
        tmp_path / "m.onnx", [raw(7, (20, 30, 20, 10, 0, 0, 0.75))], names="['crop', 'weed', 'stone']"
    )
    assert "no role for stone" in command("detect", photo, "--model", model)[2]
    assert command("build", model, "--target", "cpu", "--ignore", "stone")[0] == 0
    for options in ([model, "--ignore", "stone"], [tmp_path / "m-fp32.onnx"]):
        status, out, errors = command("detect", photo, "--json", "--model", *options)
        assert (status, "no role" in errors, json.loads(out)["weed_cells"]) == (0, False, [])


def test_detect_says_which_photo_it_doubts(command, tmp_path, monkeypatch):
    see = Perceiver.__call__
    monkeypatch.setattr(Perceiver, "__call__", lambda *given: see(*given).doubting(True, Doubt.COVERED))
    cv2.imwrite(str(tmp_path / "a.png"), soil())
    status, out, errors = command("detect", tmp_path / "a.png", "--mode", "green", "--json")
    assert (status, bool(doubt := json.loads(out)["doubt"])) == (0, True)
    assert f"warning: {tmp_path / 'a.png'}: {doubt}" in errors
