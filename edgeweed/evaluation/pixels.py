"""IoU and accuracy of class maps."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

BACKGROUND = "background"


@dataclass(frozen=True, eq=False)
class PixelScores:
    miou: float | None  # over the background and each class that is labelled or predicted
    macc: float | None  # over the background and each class that is labelled
    iou: dict[str, float | None]
    accuracy: dict[str, float | None]
    confusion: np.ndarray  # [labelled, predicted], where row and column 0 are the background


def pixel_confusion(labelled: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Both are uint8 codes. Ignored pixels fall outside the histogram."""
    counts = np.zeros((classes + 1, classes + 1), np.int64)
    rows = max(1, 2**24 // labelled.shape[1])  # OpenCV gives its counts as float32
    for top in range(0, len(labelled), rows):
        planes = [labelled[top : top + rows], predicted[top : top + rows]]
        counts += cv2.calcHist(planes, [0, 1], None, [classes + 1] * 2, [0, classes + 1] * 2).astype(np.int64)
    return counts


def score_pixels(confusion: np.ndarray, names: Sequence[str]) -> PixelScores:
    right, labelled = confusion.diagonal(), confusion.sum(axis=1)

    def shares(totals: np.ndarray) -> dict[str, float | None]:
        rows = zip((BACKGROUND, *names), right.tolist(), totals.tolist(), strict=True)
        return {name: part / total if total else None for name, part, total in rows}

    iou, accuracy = shares(labelled + confusion.sum(axis=0) - right), shares(labelled)
    return PixelScores(_mean(iou), _mean(accuracy), iou, accuracy, confusion)


def _mean(shares: dict[str, float | None]) -> float | None:
    known = [share for share in shares.values() if share is not None]
    return sum(known) / len(known) if known else None
