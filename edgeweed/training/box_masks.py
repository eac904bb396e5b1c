"""A class map from boxes alone: in each box, the plant is the greener part."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from edgeweed.datasets.dataset import IGNORED, Dataset, Plant, Sample

_RIM_PX = 3  # a box that its plant fills has soil only just outside it
_MUCH_SMALLER = 0.25


def class_map_from_boxes(image: np.ndarray, boxes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Where boxes of two classes claim a pixel, a much smaller one wins. Otherwise the pixel is not learnt."""
    redness = cv2.cvtColor(cv2.GaussianBlur(image, (3, 3), 0), cv2.COLOR_BGR2Lab)[..., 1]
    class_map, claimed_by = np.zeros(image.shape[:2], np.uint8), np.zeros(image.shape[:2], np.float32)
    corners = np.round(boxes).astype(int).clip(0, image.shape[1::-1] * 2)
    areas = (corners[:, 2:] - corners[:, :2]).prod(axis=1)
    for index in np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]:
        left, top, right, bottom = corners[index]
        around = redness[max(0, top - _RIM_PX) : bottom + _RIM_PX, max(0, left - _RIM_PX) : right + _RIM_PX]
        box = np.s_[top:bottom, left:right]
        plant = redness[box] <= cv2.threshold(around, 0, 1, cv2.THRESH_OTSU)[0]
        label = int(classes[index]) + 1
        contested = (class_map[box] != 0) & (class_map[box] != label) & (areas[index] > _MUCH_SMALLER * claimed_by[box])
        class_map[box][plant] = np.where(contested, IGNORED, label)[plant]
        claimed_by[box][plant] = areas[index]
    return class_map


def with_box_masks(data: Dataset) -> Dataset:
    """For validation. Against filled boxes, a network that marks too much would beat one that is right."""
    samples = tuple(replace(sample, source=_BoxMasks(sample)) for sample in data.samples)
    return replace(data, samples=samples, has_masks=True)


@dataclass(frozen=True)
class _BoxMasks:
    sample: Sample
    has_masks: bool = True

    def read(self, size: tuple[int, int], codes: np.ndarray) -> tuple[list[Plant], np.ndarray | None]:
        labels = self.sample.labels()
        return [], class_map_from_boxes(self.sample.image(), labels.boxes, labels.classes)
