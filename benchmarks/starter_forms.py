"""`starter` in INT8 and FP32 on each CPU back end: its CPU time on one thread, and its F1. Exits with 1 on a miss."""

import sys
import time

import numpy as np

import edgeweed
from benchmarks.report import report
from edgeweed.backends.choose import CPU_BACKENDS
from edgeweed.evaluation.score import score
from edgeweed.rigs.photos import PEANUT, labelled, photos, require_shared


def compare(backend: str) -> list[bool]:
    forms = [edgeweed.load(f"starter-{form}", backend=backend, threads=1) for form in ("int8", "fp32")]
    times_s = []
    for _, image in photos(PEANUT):
        for see in forms:  # in turn, so that a busy machine slows both alike
            started_s = time.process_time()
            see(image)
            times_s.append(time.process_time() - started_s)
    int8_ms, fp32_ms = 1000 * np.median(np.reshape(times_s, (-1, 2)), axis=0)
    int8_f1, fp32_f1 = (score(see, labelled(PEANUT)).cells.weed_f1 for see in forms)
    return [
        report(f"{backend}: INT8, a frame", f"{int8_ms:.1f} ms", f"FP32's {fp32_ms:.1f}", int8_ms < fp32_ms),
        report(f"{backend}: INT8, weed cell F1", f"{int8_f1:.3f}", f"FP32's {fp32_f1:.3f}", int8_f1 > fp32_f1 - 0.01),
    ]


if __name__ == "__main__":
    require_shared()
    results = [met for backend in CPU_BACKENDS for met in compare(backend)]
    sys.exit(0 if all(results) else 1)
