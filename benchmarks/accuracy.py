"""Agreement with Ultralytics, the green mode's cell F1, and what FP16 and INT8 cost. Exits with 1 on a miss."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import edgeweed
from benchmarks.report import report
from edgeweed.backends.choose import CPU_BACKENDS
from edgeweed.rigs import photos

LIMITS = {"worst box px": (0, 1), "worst score": (0, 0.01), "weed IoU": (0.95, 1), "crop IoU": (0.95, 1)}
MOST_LOSS = {"fp16": 0.002, "int8": 0.01}


def checks(folder: Path) -> Iterator[bool]:
    peanut, beet = (photos.vegetation_score(edgeweed.load(mode="green"), data) for data in (photos.PEANUT, photos.BEET))
    yield report("green on peanut, vegetation cell F1", f"{peanut.f1:.3f}", "0.83", peanut.f1 >= 0.83)
    share = beet.empty_marked_share
    yield report(f"green on beet (F1 {beet.f1:.3f}), bare cells marked", f"{share:.2%}", "0.5%", share <= 0.005)
    for name in photos.MODEL_NAMES:
        built = {precision: photos.build(name, precision, folder) for precision in MOST_LOSS}
        for backend in CPU_BACKENDS:
            see = edgeweed.load(photos.MODELS / f"{name}.onnx", backend=backend)
            fp32 = photos.weed_f1(see)
            print(f"{name} on {backend}: weed cell F1 {fp32:.4f}")
            for key, value in photos.agreement(see, name).items():
                low, high = LIMITS[key]
                yield report(f"  against Ultralytics, {key}", f"{value:.4f}", f"{low or high}", low <= value <= high)
            for precision, most in MOST_LOSS.items():
                loss = fp32 - photos.weed_f1(edgeweed.load(built[precision], backend=backend))
                yield report(f"  weed cell F1 lost in {precision}", f"{loss:.4f}", f"{most}", loss <= most)


if __name__ == "__main__":
    photos.require_shared()
    with tempfile.TemporaryDirectory() as scratch:
        results = list(checks(Path(scratch)))
    sys.exit(0 if all(results) else 1)
