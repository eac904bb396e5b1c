"""How soon the commands answer, and `detect` on a folder of JPEGs beside Ultralytics. Exits with 1 on a miss."""

import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks.report import report, report_ratio
from benchmarks.speed import MODEL, peer, peer_int8
from edgeweed.rigs.course import SWING
from edgeweed.rigs.outside import running_robot, wait_for
from edgeweed.rigs.photos import PEANUT, build, photos, require_shared
from edgeweed.sim.field import Field
from edgeweed.sim.world import Drive, World

COMMAND = [str(Path(sys.executable).with_name("edgeweed"))]
COPIES, ROUNDS = 4, 3


def seconds(*arguments: object) -> float:
    started_s = time.perf_counter()
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - started_s


def until_armed_s(folder: Path) -> float:
    tables = {"perception": {"mode": "model", "model": "starter"}, "board": {"kind": "edgeweed"}}
    tables |= {"web": {"port": 0}, "record": {"folder": str(folder)}}
    with running_robot(lambda c: World(c, Field([]), Drive(SWING, 5)), wait_until_armed=False, **tables) as robot:
        started_s = time.perf_counter()
        wait_for(lambda: "armed" in robot.log)
        return time.perf_counter() - started_s


def photos_a_second(model: object, folder: Path) -> float:
    """From the first result to the last, as the peer is timed too."""
    command = [*COMMAND, "detect", folder, "--model", model, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        times_s = [time.perf_counter() for _ in process.stdout]
    return (len(times_s) - 1) / (times_s[-1] - times_s[0])


def main(scratch: Path) -> bool:
    (folder := scratch / "photos").mkdir()
    for number, (_, image) in enumerate(photos(PEANUT)):
        for copy in range(COPIES):
            cv2.imwrite(
                str(folder / f"{copy}-{number}.jpg"), cv2.resize(image, (1920, 1440)), [cv2.IMWRITE_JPEG_QUALITY, 90]
            )
    met = []
    for name, measure, most_s in (
        ("edgeweed --help", lambda: seconds("--help"), 0.3),
        ("detect on one photo, with starter", lambda: seconds("detect", folder / "0-0.jpg", "--model", "starter"), 1.5),
        ("run, until it is armed", lambda: until_armed_s(scratch / "recordings"), 3),
    ):
        took_s = np.median([measure() for _ in range(6)][1:])
        met.append(report(name, f"{took_s:.2f} s", f"{most_s} s", took_s <= most_s))

    int8, rates = build(MODEL.stem, "int8", scratch), defaultdict(list)
    with peer() as ask:
        exported = peer_int8(ask)
        for _ in range(ROUNDS):
            rates["Ultralytics, its OpenVINO INT8"].append(ask(stream=exported, folder=str(folder)))
            for name, model in (("detect, its INT8", int8), ("detect, starter", "starter")):
                rates[name].append(photos_a_second(model, folder))
    peers, ours, starters = medians = [np.median(rate) for rate in rates.values()]
    print(*(f"{name}: {rate:.1f} photos a second" for name, rate in zip(rates, medians, strict=True)), sep="\n")
    for name, ratio, least in (("the same weights", ours / peers, 1.5), ("starter", starters / peers, 3)):
        met.append(report_ratio(f"a folder of JPEGs, with {name}", ratio, least))
    return all(met)


if __name__ == "__main__":
    require_shared()
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if main(Path(temporary)) else 1)
