"""Each feature's time and memory on small and large inputs. It has no targets; it shows what grows.

Usage: python -m benchmarks.scaling [frames] [plants] [photos] [recordings] [fields] [loader]
"""

import functools
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import tomlkit

import edgeweed
from benchmarks.big_field import make_field
from edgeweed.control.commands import Arm
from edgeweed.control.inputs import CameraReport, Equipment, Inputs, ModelReport
from edgeweed.control.weeder import Weeder
from edgeweed.core.orders import BoardReport
from edgeweed.core.vision.plants import Plants
from edgeweed.odometry.estimation.odometer import FixedOdometer
from edgeweed.perception.instances import describe
from edgeweed.perception.overlay import draw_overlay
from edgeweed.rigs.constant_model import constant_model
from edgeweed.rigs.endless import EndlessWorld, see_the_strip
from edgeweed.rigs.mixed_robot import mixed_tables
from edgeweed.rigs.photos import BEET, MODELS, PEANUT, PEANUT_TRAIN, require_shared
from edgeweed.rigs.recorded import RecordedDrive
from edgeweed.rigs.virtual_dashboard import served_robot
from edgeweed.sim.robot import robot_config
from edgeweed.sim.virtual import VirtualRun

SIZES = ((320, 240), (1280, 720), (3840, 2160))
COMMAND = [sys.executable, "-m", "edgeweed"]
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def median_ms(work: Callable[[], object], runs: int = 15) -> float:
    times_s = []
    for _ in range(runs + 1):
        started_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - started_s)
    return 1000 * float(np.median(times_s[1:]))


def fetch(address: str, body: bytes | None = None) -> bytes:
    return _OPENER.open(address, body).read()


def control_ms(plants: Plants) -> float:
    """To put one result on the map and take one control step, at 2 m/s and 30 fps."""
    weeder, times_s = Weeder(robot_config(), FixedOdometer(2, 0), Equipment()), itertools.count(0, 1 / 30)
    weeder.command(Arm(), 0.0)
    inputs = Inputs(BoardReport(ready=True), (CameraReport(),), ModelReport(answered=frozenset([0])))
    return median_ms(lambda: (weeder.add_sighting(plants, at_s := next(times_s)), weeder.step(at_s, inputs)), 40)


def command(*arguments: object) -> str:
    """Its seconds and peak memory. A small process starts it, since a child's peak counts from its parent's size."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3, stderr=-3);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000)"
    )
    started_s = time.perf_counter()
    mb = subprocess.check_output([sys.executable, "-c", measure, *COMMAND, *map(str, arguments)], text=True).strip()
    return f"{time.perf_counter() - started_s:.1f} s, {mb} MB"


def frames(folder: Path) -> None:
    photo = cv2.imread(str(min((BEET / "images").iterdir())))
    images = [cv2.resize(photo, size) for size in SIZES]
    detector = MODELS / "yolo11n-peanut.onnx"
    print("ms at", SIZES)
    for name, see in {
        "green": edgeweed.load(mode="green"),
        "starter": edgeweed.load("starter"),
        "boxes": edgeweed.load(detector),
        "indirect": edgeweed.load(detector, mode="indirect"),
        "instance masks": edgeweed.load(MODELS / "yolo11n-seg-peanut.onnx"),
    }.items():
        cells_ms = [round(median_ms(lambda: see(image).weed_cells(6, 8)), 1) for image in images]  # noqa: B023
        print(f"  {name}: frame to cells {cells_ms}, map and control {[round(control_ms(see(i)), 1) for i in images]}")
    options = ["serve", "--model", "starter", "--port", "0", "--history", folder / "history.sqlite"]
    with subprocess.Popen([*COMMAND, *options], stderr=subprocess.PIPE, text=True) as server:
        address = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+/", line)))
        jpegs = [cv2.imencode(".jpg", image)[1].tobytes() for image in images]
        print("  serve, starter:", [round(median_ms(lambda j=j: fetch(address + "api/photos", j))) for j in jpegs])
        server.terminate()


def crowded_model(path: Path, kind: str, count: int, classes: int) -> Path:
    """It finds `count` plants in any frame, and costs next to nothing itself."""
    rows, columns = np.divmod(np.arange(count), 45)
    centres, kinds, names = (
        14 * np.stack([columns, rows]) + 8,
        np.arange(count) % classes,
        [f"weed: {n}" for n in range(classes)],
    )
    if kind == "semantic":
        indices = np.zeros((1, 640, 640), np.uint8)
        for (x, y), index in zip(centres.T, kinds, strict=True):
            indices[0, y - 4 : y + 4, x - 4 : x + 4] = index + 1
        return constant_model(path, [indices], (1, 3, 640, 640), names=repr(["soil", *names]), task="semantic")
    output = np.zeros((1, 4 + classes + 32 * (kind == "masks"), 8400), np.float32)
    output[0, :2, :count], output[0, 2:4], output[0, 4 + classes :] = centres, 8, 1
    output[0, 4 + kinds, np.arange(count)] = 0.9
    prototypes = [np.ones((1, 32, 160, 160), np.float32)] * (kind == "masks")
    return constant_model(path, [output, *prototypes], (1, 3, 640, 640), names=repr(names))


def plants(folder: Path) -> None:
    image, counts = np.full((1280, 1280, 3), 100, np.uint8), (0, 50, 2000)
    print("ms outside the network, for", counts, "plants")
    for kind, classes in itertools.product(("boxes", "masks", "semantic"), (1, 24)):
        columns: dict[str, list[float]] = {"to cells": [], "map and control": [], "JSON and overlay": []}
        for count in counts:
            see = edgeweed.load(crowded_model(folder / "m.onnx", kind, count, classes), backend="onnxruntime")
            stages_s, found = [see(image).stages_s for _ in range(9)], see(image)
            columns["to cells"].append(1000 * np.median([sum(each.values()) - each["infer"] for each in stages_s]))
            columns["map and control"].append(control_ms(found))
            shown = lambda f=found: (describe(f, (6, 8)), draw_overlay(image, f, f.weed_cells(6, 8), 15))  # noqa: E731
            columns["JSON and overlay"].append(median_ms(shown, 3))
        print(f"  {kind}, {classes} classes:", {name: np.round(ms, 1).tolist() for name, ms in columns.items()})


def photos(folder: Path) -> None:
    sources = sorted((PEANUT / "images").iterdir())
    for count in (10, 1000, 10_000):
        for part in ("images", "masks"):
            (folder / f"{count}" / part).mkdir(parents=True)
        for number, source in zip(range(count), itertools.cycle(sources)):
            os.symlink(source, folder / f"{count}/images/{number}.jpg")
            os.symlink(PEANUT / "masks" / f"{source.stem}.png", folder / f"{count}/masks/{number}.png")
        detect = command("detect", folder / f"{count}/images", "--model", "starter", "--json")
        print(f"{count} photos: detect {detect}; eval {command('eval', folder / f'{count}', '--model', 'starter')}")


def recordings(folder: Path) -> None:
    config = robot_config(board={"kind": "edgeweed"}, record={"folder": str(folder)})
    drive = RecordedDrive(VirtualRun(EndlessWorld(config, 1), see_the_strip, fps=30))
    for minutes in (1, 60):
        drive.until(60 * minutes)
        mb = sum(path.stat().st_size for path in folder.glob("*.mcap")) / 1e6
        report, replay = command("report", folder, "--out", folder / "run.html"), command("replay", folder)
        print(f"{minutes} min recorded, {mb:.0f} MB: report {report}; replay {replay}")


def fields(folder: Path) -> None:
    """A robot with every kind of tool, on a plot with a new job, and on 100 ha with nine tenths of its job done."""
    make_field(folder)
    large = {"boundary": str(folder / "field.geojson"), "job": "big", "jobs_folder": str(folder)}

    def in_large_field(tables: dict) -> None:
        tables["field"], tables["tool"][0]["name"] = large, "tool"  # the name that the job has

    for name, edit in (("a plot", lambda tables: None), ("100 ha", in_large_field)):
        edit(tables := mixed_tables(folder))
        (path := folder / "robot.toml").write_text(tomlkit.dumps(tables))
        print(f"{name}: job {command('job', path)}; sim {command('sim', path, '--true-masks', '--metres', 5)}")
        with served_robot(edit, mixed=True) as robot:
            for page in ("api/status", "metrics", "api/field", "api/field?close_up=1"):
                get = functools.partial(fetch, robot.address + page)
                print(f"  {page}: {median_ms(get):.1f} ms, {len(get()) / 1000:.0f} kB")


def loader(_: Path) -> None:
    from edgeweed.datasets.open import open_dataset
    from edgeweed.networks.registry import find_network
    from edgeweed.training.batches import Batches
    from edgeweed.training.examples import Examples
    from edgeweed.training.recipes import recipe_for

    cv2.setNumThreads(1)
    samples = open_dataset(PEANUT_TRAIN.parent, split="train").samples[:64]
    for network, size in (("furrow", (384, 512)), ("hdms-yolo", (480, 640)), ("cpd-weednet", (480, 640))):
        rates = []
        for cache_bytes in (0, 1 << 30):
            examples = Examples(samples, find_network(network).task, size, cache_bytes)
            batches, numbers = (
                Batches(examples, recipe_for(network).augmentation, 16, np.arange(256) == 2, 0),
                itertools.count(),
            )
            rates.append(round(16_000 / median_ms(lambda b=batches, n=numbers: b[next(n), True], 11)))
        print(f"the loader for {network}: {rates[0]} pictures a second on one core, and {rates[1]} once decoded")


if __name__ == "__main__":
    require_shared()
    for part in (frames, plants, photos, recordings, fields, loader):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
