"""A detector's rows to boxes: the confidence threshold, then NMS class by class."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.core.errors import ModelOutputError
from edgeweed.core.vision.manifest import Layout

_CLASS_SPACING_PX = 1e6  # classes are moved this far apart, so that one pass of NMS keeps them separate


@dataclass(frozen=True)
class Boxes:
    corners: np.ndarray  # [n, 4]: x1, y1, x2, y2 in the network's input pixels
    scores: np.ndarray
    classes: np.ndarray
    coefficients: np.ndarray  # [n, prototypes], or a pose model's keypoints; no columns for any other

    def pick(self, indices: np.ndarray) -> "Boxes":
        return Boxes(self.corners[indices], self.scores[indices], self.classes[indices], self.coefficients[indices])


def decode_boxes(output: np.ndarray, layout: Layout, classes: int, conf: float, iou: float | None) -> Boxes:
    """The boxes of one image, best first. `iou` is None for a model that needs no NMS."""
    if layout in ("final", "candidates"):
        rows = output[output[:, 4] > conf]
        boxes = Boxes(rows[:, :4], rows[:, 4], rows[:, 5].astype(int), rows[:, 6:])
        check_classes(rows[:, 5], classes)
        return _suppress(boxes, conf, iou) if layout == "candidates" else boxes.pick(np.argsort(-boxes.scores))
    if layout == "raw":
        rows = output[:, output[4 : 4 + classes].max(axis=0) > conf].T
        scores, coefficients = rows[:, 4 : 4 + classes], rows[:, 4 + classes :]
    else:
        rows = output[output[:, 4] > conf]
        scores, coefficients = rows[:, 5 : 5 + classes] * rows[:, 4:5], rows[:, 5 + classes :]
    centres, halves = rows[:, :2], rows[:, 2:4] / 2
    corners = np.hstack([centres - halves, centres + halves])
    return _suppress(Boxes(corners, scores.max(axis=1), scores.argmax(axis=1), coefficients), conf, iou)


def check_classes(indices: np.ndarray, classes: int) -> None:
    if not indices.size:
        return
    fractional = indices.dtype.kind == "f" and (indices % 1).any()
    if fractional or (indices.dtype.kind != "u" and indices.min() < 0) or indices.max() >= classes:
        raise ModelOutputError(f"the model gave a class that is not one of its {classes}; check classes and layout")


def _suppress(boxes: Boxes, conf: float, iou: float | None) -> Boxes:
    """There is no cap on the number of boxes, since the one cut off could be crop."""
    if iou is None:
        return boxes.pick(np.argsort(-boxes.scores))
    corners = boxes.corners.astype(np.float64)
    corners[:, 2:] -= corners[:, :2]
    corners[:, 0] += boxes.classes * _CLASS_SPACING_PX
    return boxes.pick(np.asarray(cv2.dnn.NMSBoxes(corners.tolist(), boxes.scores.tolist(), conf, iou), int))
