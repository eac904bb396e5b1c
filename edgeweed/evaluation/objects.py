"""One photo's labelled and detected plants, as boxes or as masks, and which detection found which plant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval.core import mask as coco_mask

from edgeweed.core.masks.patch import Patch

MATCH_IOU = 0.5
UNMATCHED, EXCUSED = -1, -2

Runs = dict[str, Any]  # COCO's compressed run lengths


@dataclass(frozen=True, eq=False)
class Objects:
    classes: np.ndarray
    shapes: Sequence[Any]  # all [x, y, width, height], or all Runs
    areas_px: np.ndarray


@dataclass(frozen=True, eq=False)
class Pairing:
    truth: Objects
    crowd: np.ndarray  # for each truth: it is never missed, and a detection inside it is no error
    found: Objects  # best first
    scores: np.ndarray
    overlaps: np.ndarray  # [found, truth]
    matches: np.ndarray  # for each detection: the truth of its class that it found, UNMATCHED or EXCUSED

    def confusion(self, classes: int, conf: float) -> np.ndarray:
        """[labelled, detected], where row and column 0 are the background."""
        counts = np.zeros((classes + 1, classes + 1), np.int64)
        sure = self.scores > conf
        free = ~self.crowd
        free[self.matches[sure & (self.matches >= 0)]] = False
        for index in np.flatnonzero(sure & (self.matches != EXCUSED)):
            match = self.matches[index]
            if match == UNMATCHED and (match := _best(self.overlaps[index], free)) >= 0:
                free[match] = False
            counts[self.truth.classes[match] + 1 if match >= 0 else 0, self.found.classes[index] + 1] += 1
        np.add.at(counts[:, 0], self.truth.classes[free] + 1, 1)
        return counts


def pair(truth: Objects, crowd: np.ndarray, found: Objects, scores: np.ndarray) -> Pairing:
    """As COCO does: each detection in turn takes the free plant of its class that it overlaps most."""
    overlaps = np.zeros((len(scores), len(crowd)), np.float32)
    if overlaps.size:
        overlaps[:] = coco_mask.iou(found.shapes, truth.shapes, crowd.astype(int).tolist())
    own = overlaps * (found.classes[:, None] == truth.classes)
    matches, free = np.full(len(scores), UNMATCHED), ~crowd
    for index in np.flatnonzero((own >= MATCH_IOU).any(axis=1)):
        if (match := _best(own[index], free)) >= 0:
            matches[index], free[match] = match, False
        elif _best(own[index], crowd) >= 0:
            matches[index] = EXCUSED
    return Pairing(truth, crowd, found, scores, overlaps, matches)


def as_boxes(classes: np.ndarray, corners: np.ndarray, areas_px: np.ndarray | None = None) -> Objects:
    boxes = np.array(corners, np.float64).reshape(-1, 4)
    boxes[:, 2:] -= boxes[:, :2]
    return Objects(classes, boxes.tolist(), boxes[:, 2:].prod(axis=1) if areas_px is None else areas_px)


def as_masks(classes: np.ndarray, masks: Sequence[Patch], size: tuple[int, int]) -> Objects:
    return Objects(classes, [to_runs(mask, size) for mask in masks], np.array([mask.area_px for mask in masks]))


def to_runs(mask: Patch, size: tuple[int, int]) -> Runs:
    """COCO counts down each column of the whole photo. This visits only the patch."""
    width, height = size
    padded = np.zeros((mask.pixels.shape[1], mask.pixels.shape[0] + 2), bool)
    padded[:, 1:-1] = mask.pixels.T
    columns, rows = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), padded.shape[1] - 1)
    edges = (columns + mask.left) * height + rows + mask.top
    if len(mask.pixels) == height:  # a run may go on from one column's foot to the next one's top
        edges, repeats = np.unique(edges, return_counts=True)
        edges = edges[repeats == 1]
    edges = np.concatenate(([0], edges[edges < width * height], [width * height]))
    counts = (edges[1:] - edges[:-1]).tolist()
    return coco_mask.frPyObjects({"size": [height, width], "counts": counts}, height, width)


def _best(overlaps: np.ndarray, allowed: np.ndarray) -> int:
    overlaps = overlaps * allowed
    return int(overlaps.argmax()) if overlaps.size and overlaps.max() >= MATCH_IOU else UNMATCHED
