"""Labelled photos in the form that one task trains on, decoded once where memory allows."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.datasets.dataset import Sample
from edgeweed.networks.registry import Task
from edgeweed.training.box_masks import class_map_from_boxes

_SPARE_DETAIL = 1.5  # kept above the input's scale, for when augmentation enlarges


@dataclass(frozen=True)
class Example:
    image: np.ndarray
    boxes: np.ndarray  # [n, 4] corners
    classes: np.ndarray
    raster: np.ndarray | None  # instances for "segment", the class map for "semantic"
    scale: float = 1.0  # input pixels to one of these


class Examples:
    def __init__(
        self, samples: Sequence[Sample], task: Task, size: tuple[int, int], cache_bytes: int, zooms: bool = True
    ) -> None:
        """Without `zooms`, a photo is scaled once, to the very pixels that the robot would give the network."""
        self._detail = _SPARE_DETAIL if zooms else 1.0
        self._samples, self.task, self.size, self._free_bytes = samples, task, size, cache_bytes
        self._kept: dict[int, Example] = {}

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int) -> Example:
        if index in self._kept:
            return self._kept[index]
        example = self._load(self._samples[index])
        # Photos are taken at random, so putting one out to let another in would gain nothing.
        self._free_bytes -= example.image.nbytes + (0 if example.raster is None else example.raster.nbytes)
        if self._free_bytes > 0:
            self._kept[index] = example
        return example

    def _load(self, sample: Sample) -> Example:
        image, labels = sample.image(), sample.labels()
        boxes, raster = labels.boxes, {"segment": labels.instances, "semantic": labels.class_map}.get(self.task)
        height, width = image.shape[:2]
        fit = min(self.size[0] / height, self.size[1] / width)
        if (shrink := fit * self._detail) < 1:
            size = max(1, round(width * shrink)), max(1, round(height * shrink))
            # The robot resizes in this way too, so the network meets the same grain there.
            image = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
            raster = None if raster is None else cv2.resize(raster, size, interpolation=cv2.INTER_NEAREST_EXACT)
            boxes, fit = boxes * shrink, fit / shrink
        if self.task == "semantic" and raster is None:
            raster = class_map_from_boxes(image, boxes, labels.classes)
        return Example(image, boxes, labels.classes, raster, fit)
