"""Frame to weed cells on 1920x1440 frames, side by side with Ultralytics.

Usage: python -m benchmarks.speed [MODEL], where MODEL is a Furrow that stands in for `starter`.
"""

import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import edgeweed
from benchmarks.bands import chosen
from benchmarks.report import report, report_ratio
from edgeweed.core.vision.band import Band
from edgeweed.evaluation.score import score
from edgeweed.perception.perceiver import Perceiver
from edgeweed.rigs.photos import MODELS, PEANUT, PEANUT_TRAIN, build, labelled, photos, require_shared, weed_f1

HERE = Path(__file__).resolve().parent
PEER_HOME = HERE.parent / ".venv-peer"
MODEL = MODELS / "yolo11n-peanut.onnx"
ROUNDS = 7


@contextmanager
def peer() -> Iterator[Callable[..., Any]]:
    """A function that asks the peer's process."""
    command = [PEER_HOME / "bin/python", HERE / "peer_ultralytics.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(**request: str) -> Any:
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def peer_int8(ask: Callable[..., str]) -> str:
    """The peer's own OpenVINO INT8 export, calibrated on the same photos. It is made once."""
    folder = PEER_HOME / "exports"
    exported = folder / f"{MODEL.stem}_int8_openvino_model"
    if not exported.is_dir():
        for part in ("images", "labels"):  # the peer writes a cache beside its data
            (folder / part).mkdir(parents=True, exist_ok=True)
            for path in (PEANUT_TRAIN / part).iterdir():
                shutil.copyfile(path, folder / part / path.name)
        (folder / "data.yaml").write_text(json.dumps({"train": "images", "val": "images", "names": ["crop", "weed"]}))
        weights = shutil.copyfile(MODEL.with_suffix(".pt"), folder / f"{MODEL.stem}.pt")
        ask(export=str(weights), data=str(folder / "data.yaml"))
    return str(exported)


def time_ours(
    see: Perceiver, frames: np.ndarray, outside_shares: list[float], bands: Iterator[Band | None] | None = None
) -> list[float]:
    times_s = []
    for frame, band in zip(frames, bands or itertools.repeat(None), strict=False):
        started_s = time.perf_counter()
        plants = see(frame, band)
        plants.weed_cells(6, 8)
        times_s.append(time.perf_counter() - started_s)
        outside_shares.append(1 - plants.stages_s["infer"] / times_s[-1])
    return times_s


def main(folder: Path, furrow: str = "starter") -> bool:
    frames = np.stack([cv2.resize(image, (1920, 1440)) for _, image in photos(PEANUT)])
    np.save(saved := str(folder / "frames.npy"), frames)
    with peer() as ask:
        exported, outside = peer_int8(ask), []
        as_given, int8 = edgeweed.load(MODEL), edgeweed.load(build(MODEL.stem, "int8", folder))
        bands = chosen((starter := edgeweed.load(furrow)).prepare_bands(frames[0]))
        runs = {
            "Ultralytics, the ONNX file": lambda: ask(time=str(MODEL), frames=saved),
            f"edgeweed, the ONNX file, on {as_given.backend}": lambda: time_ours(as_given, frames, outside),
            "Ultralytics, its OpenVINO INT8": lambda: ask(time=exported, frames=saved),
            f"edgeweed, its INT8, on {int8.backend}": lambda: time_ours(int8, frames, []),
            f"edgeweed, starter, on {starter.backend}": lambda: time_ours(starter, frames, []),
            "edgeweed, starter on bands": lambda: time_ours(starter, frames, [], bands),
        }
        times_s = defaultdict(list)
        for turn in range(ROUNDS + 1):  # by turns, so that a busy moment falls on all; the first only warms up
            for name, run in runs.items():
                time.sleep(0.3)  # for the last one's worker threads to stop spinning
                times_s[name] += run()[: len(frames) if turn else 0]
    for name, samples in times_s.items():
        print(f"{name:<44} median {np.median(samples) * 1000:5.2f} ms, p95 {np.percentile(samples, 95) * 1000:5.1f} ms")
    print(f"weed cell F1: {weed_f1(as_given):.4f} as given, {weed_f1(int8):.4f} as INT8")
    peer_s, ours_s, peer_int8_s, int8_s, starter_s, bands_s = map(np.median, times_s.values())
    ratios = {
        "the file as given, against the peer on it": (peer_s / ours_s, 1.25),
        "INT8, against the peer on the ONNX file": (peer_s / int8_s, 2),
        "INT8, against the peer's INT8": (peer_int8_s / int8_s, 1.25),
        "starter, against the peer's INT8": (peer_int8_s / starter_s, 10),
        "starter on bands, against the peer's INT8": (peer_int8_s / bands_s, 22),
    }
    met = [report_ratio(name, ratio, least) for name, (ratio, least) in ratios.items()]
    cells = score(starter, labelled(PEANUT)).cells
    for role, f1, least in (("weed", cells.weed_f1, 0.81), ("crop", cells.crop_f1, 0.97)):
        met.append(report(f"starter's {role} cell F1", f"{f1:.4f}", f"{least}", f1 >= least))
    share = np.median(outside)
    return all([*met, report("time outside the network", f"{share:.1%}", "15%", share <= 0.15)])


if __name__ == "__main__":
    require_shared()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch), *sys.argv[1:]) else 1)
