"""The ExG stage of `indirect`, from crop boxes to the published 6x8 weed map, beside a plain NumPy version of it.

Both get the Peanut photos at 1792x1344 and the same detector's boxes, by turns, on one thread each. Then each rule's
accuracy, given the true crop boxes. Exits with 1 if a target is missed.
"""

import statistics
import sys
import time

import cv2
import numpy as np

import edgeweed
from benchmarks.report import report
from edgeweed.core.vision.plants import Plants, grow_mask
from edgeweed.evaluation.cells import CellScore
from edgeweed.perception.colour import vegetation_outside
from edgeweed.perception.perceiver import Perceiver
from edgeweed.rigs.photos import MODELS, PEANUT, photos, require_shared
from edgeweed.rigs.plain_colour import GRID, plain_cells

SIZE = (1792, 1344)


def our_cells(see: Perceiver, image: np.ndarray) -> tuple[np.ndarray, float, Plants]:
    """With the seconds that all after the detector took."""
    plants = see(image)
    started_s = time.perf_counter()
    cells = plants.weed_cells(*GRID, "centroid")
    return cells, time.perf_counter() - started_s + plants.stages_s["rasterise"] + plants.stages_s["colour"], plants


def print_accuracy() -> None:
    """With the default margin and least area, at 0.5 mm a pixel."""
    scores = {"otsu": CellScore(), None: CellScore()}
    for path, photo in photos(PEANUT):
        _, crop, weed = cv2.split(cv2.imread(str(PEANUT / "masks" / f"{path.stem}.png")))
        boxes = np.zeros(crop.shape, bool)
        for x, y, width, height, _ in cv2.connectedComponentsWithStats(crop)[2][1:]:
            boxes[y : y + height, x : x + width] = True
        for rule, score in scores.items():
            score.add(vegetation_outside(photo, grow_mask(boxes, 8), rule, 43), weed > 0)
    print(f"weed cell F1 with true crop boxes: {scores['otsu'].f1:.3f} as published, {scores[None].f1:.3f} by default")


def main() -> bool:
    require_shared()
    cv2.setNumThreads(1)
    model = MODELS / "yolo11n-peanut.onnx"
    published, default = (
        edgeweed.load(model, mode="indirect", exg_threshold=rule, threads=1) for rule in ("otsu", None)
    )
    our_cells(published, np.zeros((*SIZE[::-1], 3), np.uint8))
    times_s, differing, marked = [], 0, 0
    for _, photo in photos(PEANUT):
        image = cv2.resize(photo, SIZE)
        cells, published_s, plants = our_cells(published, image)
        started_s = time.perf_counter()
        expected = plain_cells(image, [found.box for found in plants.detections if found.role == "crop"])
        times_s.append((time.perf_counter() - started_s, published_s, our_cells(default, image)[1]))
        differing, marked = differing + int((cells != expected).sum()), marked + int(expected.sum())
    plain_ms, *ours_ms = (statistics.median(column) * 1000 for column in zip(*times_s, strict=True))
    print(f"plain NumPy: {plain_ms:.1f} ms, the median of {len(times_s)} photos")
    results = [
        report(f"ExG stage, {rule}", f"{plain_ms / ms:.1f} times, {ms:.2f} ms", "12 times", plain_ms / ms >= 12)
        for rule, ms in zip(("as published", "by default"), ours_ms, strict=True)
    ]
    same = report(
        "ExG stage, as published: cells that differ", f"{differing} of {marked}", "0", differing == 0 < marked
    )
    print_accuracy()
    return all(results) and same


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
