"""The accuracy gate: does a lower precision find the same weeds and the same crop as FP32?"""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from edgeweed.compiler.photos import Photos, choose_views, view_of
from edgeweed.compiler.progress import progress
from edgeweed.compiler.scores import Masks, Score, compare
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.vision.manifest import Precision
from edgeweed.core.vision.plants import resize_mask
from edgeweed.datasets.open import open_dataset
from edgeweed.evaluation.photo import Examiner
from edgeweed.perception.perceiver import Perceiver

log = logging.getLogger(__name__)

# To tell 96% from 93% takes hundreds of plants, so photos are shown again in other views. FP16 is far from any limit.
_FEWEST_PICTURES: dict[Precision, int] = {"fp32": 0, "fp16": 16, "int8": 240}


class Gate:
    def __init__(self, photos: Photos, fp32: Perceiver, precision: Precision) -> None:
        self._photos, self._precision = photos.held_out, precision
        self._views = choose_views(len(self._photos), max(len(self._photos), _FEWEST_PICTURES[precision]))
        self._expected = list(self._masks(fp32, "running FP32"))
        if not any(masks.weed.any() or masks.crop.any() for masks in self._expected):
            raise InputError("it finds no plants in these pictures, so nothing can be checked; give some with plants")
        try:
            self._labels = _read_labels(photos, fp32)
        except InputError as error:  # a build needs no labels, so bad ones do not stop it
            self._labels = {}
            if "holds no labelled photos" not in str(error):
                log.warning("the gate goes without the labels of %s: %s", photos.source, first_line(error))

    def score(self, see: Perceiver, what: str) -> list[Score]:
        labels = map(self._labels_in, self._views, self._expected)
        return compare(zip(self._masks(see, what), self._expected, labels, strict=True), self._precision)

    def _masks(self, see: Perceiver, what: str) -> Iterator[Masks]:
        for photo, view in progress(self._views, what):
            plants = see(view_of(self._photos[photo], view))
            yield Masks(plants.weed, plants.crop, stems_px=tuple(each.stem for each in plants.detections if each.stem))

    def _labels_in(self, shown: tuple[int, int], like: Masks) -> Masks | None:
        photo, view = shown
        if photo not in self._labels:
            return None
        viewed = (view_of(mask.view(np.uint8), view, cv2.INTER_NEAREST) for mask in self._labels[photo])
        weed, crop, ignored = (resize_mask(mask, *like.weed.shape[::-1]) for mask in viewed)
        return Masks(weed, crop, ignored)


def _read_labels(photos: Photos, see: Perceiver) -> dict[int, list[np.ndarray]]:
    """Weed, crop and what is ignored, for each held-out photo that has labels, by its number."""
    if not any(photos.held_out_files):
        return {}
    dataset = open_dataset(photos.source, split="all")
    examiner = Examiner(see, dataset, see.settings.conf)
    samples = {Path(os.path.abspath(sample.photo)): sample for sample in dataset.samples}
    labels = {}
    for index, (file, image) in enumerate(zip(photos.held_out_files, photos.held_out, strict=True)):
        if file and (sample := samples.get(file)):
            masks = examiner.truth(sample, *sample.plants())
            labels[index] = [resize_mask(mask, *image.shape[1::-1]) for mask in masks]
    log.info("the gate has labels for %d photos: %s", len(labels), dataset.format)
    return labels
