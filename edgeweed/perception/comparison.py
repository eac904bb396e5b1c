"""How far one back end's outputs are from another's: where each class is, and not only how much of it there is."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import SupportsFloat

import cv2
import numpy as np

from edgeweed.core.vision.manifest import Layout, Precision
from edgeweed.perception.decode import Boxes, decode_boxes

Limits = dict[Precision, float]

# The share by which each part may differ. Kernels round differently, and INT8 magnifies that.
_MOST_MISPLACED: Limits = {"fp32": 0.03, "fp16": 0.05, "int8": 0.12}
_MOST_UNMATCHED: Limits = {"fp32": 0.1, "fp16": 0.2, "int8": 0.5}
_MOST_OFF: Limits = {"fp32": 0.03, "fp16": 0.06, "int8": 0.25}

_SPECK_SHARE = 0.002  # of a map; a class that covers much less cannot fail the check alone
_BOXES_A_CLASS, _STRAY_BOXES = 20, 2
_FAINTEST_SCORE = 0.05
_SCORE_RATIO = 0.6  # a box must be found again with this share of its score
_BOX_LEEWAY = 0.012  # of the input's width or height, for each edge
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Comparison:
    """Sums up any number of pictures. Outputs are a runner's, for an input of `size`, which is a height and a width."""

    def __init__(self, classes: Sequence[str], layout: Layout, size: tuple[int, int], precision: Precision) -> None:
        self._classes, self._layout, self._precision = classes, layout, precision
        self._leeway_px = _BOX_LEEWAY * np.array(size[::-1] * 2)
        self._wrong: dict[str, float] = {}
        self._totals: dict[str, float] = {}
        self._limits: dict[str, float] = {}
        self.pictures_with: Counter[int] = Counter()  # by class, those in which the expected outputs held enough of it

    def add(self, found: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> None:
        ours, theirs = (sorted((each[0] for each in side if each.ndim > 1), key=np.ndim) for side in (found, expected))
        for health, expected_health in zip(found, expected, strict=True):
            if expected_health.ndim == 1:
                self._add_values("the size of its last layers' outputs", health, expected_health)
        if self._layout == "semantic":
            self._add_maps(_class_map(ours[0]), _class_map(theirs[0]))
        else:
            self._add_boxes(*(self._boxes(side[0]) for side in (ours, theirs)))
        if len(theirs) > 1 and self._layout == "semantic":
            self._add_values("crop's probability", ours[1], theirs[1], least=255 * _SPECK_SHARE * theirs[1].size)
        elif len(theirs) > 1:
            self._add_values("its masks", ours[1], theirs[1])

    def shares(self) -> dict[str, float]:
        """By part. Infinity for NaN."""
        shares = {part: self._wrong[part] / total for part, total in self._totals.items()}
        return {part: math.inf if math.isnan(share) else share for part, share in shares.items()}

    def fault(self) -> str | None:
        """The part that is farthest over its limit, if any is."""
        shares = self.shares()
        part = max(shares, key=lambda part: shares[part] / self._limits[part], default=None)
        if part is None or shares[part] <= self._limits[part]:
            return None
        return f"by {min(shares[part], 9.99):.0%} in {part}, where {self._limits[part]:.0%} is allowed"

    def _tally(self, part: str, wrong: SupportsFloat, total: SupportsFloat, least: float, limits: Limits) -> None:
        """`least` is counted once, so that a little doubt about very little is no fault."""
        self._wrong[part] = self._wrong.get(part, 0.0) + float(wrong)
        self._totals[part] = self._totals.get(part, least) + float(total)
        self._limits[part] = limits[self._precision]

    def _add_values(self, part: str, found: np.ndarray, expected: np.ndarray, least: float = 1e-6) -> None:
        found, expected = found.astype(np.float64), expected.astype(np.float64)
        self._tally(part, np.abs(found - expected).sum(), np.abs(expected).sum(), least, _MOST_OFF)

    def _add_maps(self, found: np.ndarray, expected: np.ndarray) -> None:
        """A pixel is misplaced if the other map has its class neither there nor beside it."""
        speck_px = _SPECK_SHARE * expected.size
        is_lone = len(self._classes) == 1  # its map has 1 for the class, and 0 for the rest
        for index, name in enumerate(self._classes):
            ours, theirs = ((each == index + is_lone).view(np.uint8) for each in (found, expected))
            wrong = sum(np.count_nonzero(a > cv2.dilate(b, _NEIGHBOURS)) for a, b in ((ours, theirs), (theirs, ours)))
            total = np.count_nonzero(ours) + np.count_nonzero(theirs)
            self._tally(f"where {name} is", wrong, total, speck_px, _MOST_MISPLACED)
            self.pictures_with[index] += int(np.count_nonzero(theirs) > speck_px)

    def _boxes(self, output: np.ndarray) -> Boxes:
        return decode_boxes(output.astype(np.float32), self._layout, len(self._classes), _FAINTEST_SCORE / 2, None)

    def _add_boxes(self, found: Boxes, expected: Boxes) -> None:
        """Each side's best boxes must be among the other's. They are taken before NMS, which a near tie would sway."""
        for index, name in enumerate(self._classes):
            ours, theirs = (each.pick(each.classes == index) for each in (found, expected))
            matched = np.concatenate([self._matched(ours, theirs), self._matched(theirs, ours)])
            unmatched = np.count_nonzero(~matched)
            self._tally(f"where {name} is", unmatched, len(matched), _STRAY_BOXES, _MOST_UNMATCHED)
            self.pictures_with[index] += int((theirs.scores > _FAINTEST_SCORE).any())

    def _matched(self, boxes: Boxes, others: Boxes) -> np.ndarray:
        best = boxes.pick(np.flatnonzero(boxes.scores > _FAINTEST_SCORE)[:_BOXES_A_CLASS])
        near = (np.abs(best.corners[:, None] - others.corners) <= self._leeway_px).all(axis=2)
        return (near & (others.scores >= _SCORE_RATIO * best.scores[:, None])).any(axis=1)


def _class_map(output: np.ndarray) -> np.ndarray:
    """A graph that could not be given a class map still gives logits."""
    if output.ndim == 2:
        return output
    return output.argmax(axis=0) if len(output) > 1 else (output[0] > 0).astype(np.uint8)
