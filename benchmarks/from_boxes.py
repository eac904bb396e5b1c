"""The three commands that take a new user from box labels to an INT8 model, timed. Exits with 1 on a miss."""

import sys
import tempfile
import time
from pathlib import Path

import edgeweed
from benchmarks.report import report
from edgeweed.rigs.photos import PEANUT, PEANUT_TRAIN, edgeweed_json, require_shared, weed_f1

MINUTES = 5


def main(folder: Path) -> bool:
    started_s = time.perf_counter()
    trained = edgeweed_json("train", "furrow", PEANUT.parent / "data.yaml", "--minutes", MINUTES, "--out", folder)
    exported = edgeweed_json("export", trained["best"])
    calibration = ["--calibration", PEANUT_TRAIN / "images", "--cache", folder]
    built = edgeweed_json("build", exported["out"], "--precision", "int8", *calibration)
    minutes, f1 = (time.perf_counter() - started_s) / 60, weed_f1(edgeweed.load(built["out"]))
    return report("from boxes to INT8", f"{minutes:.1f} min", "15 min", minutes <= 15) & report(
        "its weed cell F1, against the true masks", f"{f1:.3f}", "0.70", f1 >= 0.7
    )


if __name__ == "__main__":
    require_shared()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else 1)
