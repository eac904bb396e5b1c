"""The accuracy gate: does a lower precision find the same weeds and the same crop as FP32?"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from edgeweed.core.vision.manifest import Precision
from edgeweed.core.vision.plants import Plants
from edgeweed.evaluation.cells import CellScore

# The least agreement with FP32: cell F1, and the share of its plants of one size that are still found.
_LEAST_CELL_F1: dict[Precision, dict[str, float]] = {
    "fp32": {"weed": 0.99, "crop": 0.99},
    "fp16": {"weed": 0.98, "crop": 0.99},
    "int8": {"weed": 0.93, "crop": 0.97},
}
_LEAST_FOUND: dict[Precision, float] = {"fp32": 0.98, "fp16": 0.95, "int8": 0.85}
# A plant's size, by the least share of the frame that it covers. Specks under the first are not plants.
_SIZES = (("small", 0.0003), ("medium", 0.003), ("large", 0.03))
_NEARLY, _NEARLY_FOUND = {"weed cell F1": 0.02, "crop cell F1": 0.01}, 0.05
DOUBT = 0.04  # a score this close to the threshold may fall on either side of it
_FOUND_SHARE = 0.25
_FEWEST_PLANTS = 10  # of one size, for their share to mean anything


def compare(candidate: Sequence[Plants], reference: Sequence[Plants]) -> dict[str, float]:
    """A role or a size that neither shows has no score."""
    scores = {}
    for role in ("weed", "crop"):
        cells, found = CellScore(), defaultdict(list)
        for ours, theirs in zip(candidate, reference, strict=True):
            mask, expected = getattr(ours, role), getattr(theirs, role)
            cells.add(mask, expected)
            count, labels, stats, _ = cv2.connectedComponentsWithStats(expected.view(np.uint8))
            covered = np.bincount(labels[mask], minlength=count)
            for area, kept in zip(stats[1:, cv2.CC_STAT_AREA], covered[1:], strict=True):
                if sizes := [name for name, share in _SIZES if area >= share * mask.size]:
                    found[sizes[-1]].append(kept >= _FOUND_SHARE * area)
        if cells.true or cells.predicted:
            scores[f"{role} cell F1"] = round(cells.f1, 4)
        for size, _ in _SIZES:
            if len(found[size]) >= _FEWEST_PLANTS:
                scores[f"{size} {role} found"] = round(float(np.mean(found[size])), 4)
    return scores


def give_the_doubt(sure: Plants, unsure: Plants, reference: Plants) -> Plants:
    """`sure` and `unsure` were found just above and just below the threshold. What lies between may side with FP32."""
    return replace(
        sure, weed=sure.weed | (unsure.weed & reference.weed), crop=sure.crop | (unsure.crop & reference.crop)
    )


def is_nearly_as_good(scores: dict[str, float], other: dict[str, float]) -> bool:
    return all(scores.get(name, 0) >= score - _NEARLY.get(name, _NEARLY_FOUND) for name, score in other.items())


def shortfalls(scores: dict[str, float], precision: Precision) -> list[str]:
    least = {
        name: _LEAST_FOUND[precision] if name.endswith("found") else _LEAST_CELL_F1[precision][name.split()[0]]
        for name in scores
    }
    return [f"{name} is {score:.3f}, under {least[name]}" for name, score in scores.items() if score < least[name]]
