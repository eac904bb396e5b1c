"""The commands and the live pipeline over the doubles. test_runner.py runs these in a process of their own."""

# ruff: noqa: F811
import json
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tomlkit
from typer.testing import CliRunner

import edgeweed
from edgeweed.backends import host
from edgeweed.cameras.playback import Playback
from edgeweed.cli.main import app
from edgeweed.config.file import load_config
from edgeweed.core.errors import InputError
from edgeweed.core.vision.frame import Frame
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.perception.reference import drawn_plants
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.sim.robot import robot_tables
from tests.gpu import double_cuda, double_tensorrt
from tests.gpu.doubles import driver, trt  # noqa: F401
from tests.support import constant_model, raw

SIZES = (480, 640), (360, 640), (300, 200), (384, 512), (97, 131)


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    for seed, size in enumerate(SIZES):
        cv2.imwrite(f"photos/{seed}.png", drawn_plants(seed, *size))


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def robot_file(folder, cameras=1, **perception):
    tables = robot_tables(
        odometry={"source": "fixed", "speed_m_s": 1.0},
        tool={"lanes": 4 * cameras, "lane_width_mm": 160},
        board={"kind": "none"},
        perception={"mode": "model", "model": "starter"} | perception,
        camera={"source": "photos"},
    )
    places = [{"left_mm": 320 * (cameras - 1) - 640 * index} for index in range(cameras)]
    tables["camera"] = [tables["camera"][0] | place for place in places]
    (folder / "robot.toml").write_text(tomlkit.dumps(tables))
    return folder / "robot.toml"


def start(path, see=None):
    config = load_config(path)
    cameras = [Playback("", iter(())) for _ in config.camera]
    return Pipeline(config, cameras, see or make_perceiver(config.perception)).cycle


def perceive(cycle, images):
    """One frame from each camera, all ready at once."""
    for camera, image in enumerate(images):
        cycle.frames.put(Frame(image, 0, 0.0, 0.0, camera), camera)
    cycle.perception.sightings.clear()
    cycle.perception.take_and_perceive(cycle.frames, 0.0)
    return list(cycle.perception.sightings)


@pytest.mark.parametrize("cameras", [1, 4])
def test_starter_builds_two_engines_at_its_first_start_and_none_for_any_frame(trt, tmp_path, cameras):
    cycle = start(robot_file(tmp_path, cameras))
    assert len(trt.builds) == 2
    for is_armed, size in zip((True, False, True, False), SIZES, strict=False):
        cycle.perception.guidance = replace(cycle.perception.guidance, may_compile=not is_armed)
        for _ in range(2):
            sightings = perceive(cycle, [drawn_plants(0, *size)] * cameras)
        assert len(sightings) == cameras
        assert all(sighting.plants.weed.any() for sighting in sightings)
    start(tmp_path / "robot.toml")
    assert len(trt.builds) == 2


def test_a_band_that_is_not_wanted_or_does_not_build_is_not_built_in_the_run(trt, tmp_path, caplog):
    see = edgeweed.load("starter")
    assert perceive(start(robot_file(tmp_path, bands=False), see), [drawn_plants(0, 480, 640)])
    assert len(trt.builds) == 1
    trt.refuse = {"build_serialized_network"}
    cycle = start(robot_file(tmp_path), see)
    trt.refuse = set()
    assert perceive(cycle, [drawn_plants(0, 480, 640)])
    assert (len(trt.builds), "inferring on whole frames" in caplog.text) == (1, True)


def test_cameras_that_are_ready_together_are_on_the_gpu_together(driver, tmp_path, monkeypatch):
    cycle, images = start(robot_file(tmp_path, 3)), [drawn_plants(seed, 360, 640) for seed in range(3)]
    perceive(cycle, images)
    calls, dispatch = [], driver.dispatch
    monkeypatch.setattr(driver, "dispatch", lambda name, arguments: calls.append(name) or dispatch(name, arguments))
    sightings = perceive(cycle, images)
    launch, wait = "cuGraphLaunch", "cuEventSynchronize"
    assert [name for name in calls if name in (launch, wait)] == [launch] * 3 + [wait] * 3
    alone = edgeweed.load("starter")
    for sighting, image in zip(sightings, images, strict=True):
        assert np.array_equal(sighting.plants.weed, alone(image).weed)


@pytest.mark.parametrize("model", ["starter", "starter-int8", "dynamic.onnx"])
def test_a_folder_of_mixed_photos_needs_one_engine_of_the_networks_own_size(trt, driver, model):
    constant_model("dynamic.onnx", [raw(6)], shape=(1, 3, "height", "width"), imgsz="64")
    assert len(command("detect", "photos", "--model", model).stdout.splitlines()) == len(SIZES)
    assert len(trt.builds) == 1


@pytest.mark.parametrize("ahead", ["build", "doctor"])
def test_build_and_doctor_each_prepare_all_that_a_run_needs(trt, tmp_path, monkeypatch, ahead):
    monkeypatch.setattr("edgeweed.doctor.sight._MEASURE_S", 0)
    path = robot_file(tmp_path, model="starter-fp16.onnx" if ahead == "build" else "starter")
    command(*(("build", "starter") if ahead == "build" else ("doctor", path)))
    assert len(trt.builds) == 2
    start(path)
    assert len(trt.builds) == 2


@pytest.mark.parametrize(
    ("gpu", "library", "starts", "outcome"),
    [
        ("jetson", True, False, "NO_DEVICE.*groups video and render"),
        ("jetson", False, True, "TensorRT does not load.*--system-site-packages"),
        ("card", True, False, "NO_DEVICE.*back end cpu"),
        ("card", False, True, "a warning"),
        ("hidden", True, False, "the CPU"),
        (None, True, False, "the CPU"),
    ],
)
def test_auto_never_hides_a_gpu_that_does_not_work(driver, monkeypatch, caplog, gpu, library, starts, outcome):
    monkeypatch.setattr("platform.release", lambda: "5.15.148-tegra" if gpu == "jetson" else "6.8.0")
    monkeypatch.setattr(host, "has_nvidia_gpu", lambda: bool(gpu))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "" if gpu == "hidden" else "0")
    monkeypatch.setitem(sys.modules, "tensorrt", double_tensorrt if library else None)
    driver.failures = {} if starts else {"cuInit": double_cuda.NO_DEVICE}
    model = constant_model("m.onnx", [raw(6)])
    if outcome in ("a warning", "the CPU"):
        assert not edgeweed.load(model).on_gpu
        assert ("GPU is not used" in caplog.text) == (outcome == "a warning")
    else:
        with pytest.raises(InputError, match=outcome):
            edgeweed.load(model)


def test_one_command_proves_the_cuda_layer_and_each_precision(driver, tmp_path, monkeypatch):
    monkeypatch.setattr(host, "has_nvidia_gpu", lambda: True)
    monkeypatch.setattr("edgeweed.doctor.proof.installed_backends", lambda: ["tensorrt"])
    monkeypatch.setattr("edgeweed.doctor.backends._MOST_ROUNDS", 2)
    monkeypatch.setattr("edgeweed.doctor.cuda_layer._ROUNDS", 2)
    result = command("doctor", "--backends", "--photos", "photos", "--json")
    found = {each["check"]: each for each in json.loads(result.stdout)}
    assert result.exit_code == 0
    for precision in ("fp32", "fp16", "int8"):
        one, four = (found[f"starter-{precision} on tensorrt{more}"] for more in ("", ", 4 cameras"))
        assert (one["level"], four["level"]) == ("ok", "ok")
        assert all(words in one["found"] for words in (f"{precision.upper()} on the GPU", "execute 4.00"))
    assert found["CUDA layer, mapped buffers"]["found"] in (tmp_path / "edgeweed-backends.txt").read_text()

    driver.failures = {"cuMemcpyDtoHAsync": 0}  # it succeeds, and copies nothing
    result = command("doctor", "--backends", "--model", "starter-fp16", "--json")
    failed = [each["check"] for each in json.loads(result.stdout) if each["level"] == "failed"]
    assert (result.exit_code, failed) == (1, ["CUDA layer, copied buffers", "starter-fp16 on tensorrt"])
