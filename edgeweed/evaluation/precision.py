"""Precision, recall and COCO's average precision, by class and by object size."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from edgeweed.evaluation.objects import UNMATCHED, Objects, Pairing

SIZES_PX = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


@dataclass(frozen=True)
class Row:
    """A figure is None where nothing was there to measure it on."""

    labels: int
    precision: float | None
    recall: float | None
    map50: float | None
    map50_95: float | None


@dataclass(frozen=True, eq=False)
class ObjectScores:
    all: Row  # the mean over the classes that have labels
    by_class: dict[str, Row]
    by_size: dict[str, Row]
    curves: dict[str, np.ndarray]  # the precision at IoU 0.5, for recalls of 0, 0.01 ... 1
    confusion: np.ndarray  # [labelled, detected], where row and column 0 are the background


def score_objects(photos: Sequence[Pairing], names: Sequence[str], conf: float, masks: bool) -> ObjectScores:
    precision = _coco_precision(photos, len(names), masks)
    rows = {}
    for size, (label, (low, high)) in enumerate(SIZES_PX.items()):
        counts = zip(*count(photos, len(names), conf, low, high).tolist(), strict=True)
        rows[label] = [
            Row(labels, right / (right + wrong or 1), right / labels, float(curves[0].mean()), float(curves.mean()))
            if labels
            else Row(0, 0.0 if wrong else None, None, None, None)
            for (labels, right, wrong), curves in zip(counts, np.moveaxis(precision[..., size], 2, 0), strict=True)
        ]
    by_class = dict(zip(names, rows.pop("all"), strict=True))
    return ObjectScores(
        _mean_row(by_class.values()),
        by_class,
        {label: _mean_row(classes) for label, classes in rows.items()},
        {name: precision[0, :, index, 0] for index, name in enumerate(names) if by_class[name].labels},
        np.sum([photo.confusion(len(names), conf) for photo in photos], axis=0),
    )


def count(photos: Sequence[Pairing], classes: int, conf: float, low: float = 0, high: float = np.inf) -> np.ndarray:
    """Labels, right detections and wrong ones, for each class, among objects with an area from `low` to `high`."""
    counts = np.zeros((3, classes), np.int64)
    for photo in photos:
        truth, found, sure = photo.truth, photo.found, photo.scores > conf
        counted = ~photo.crowd & (truth.areas_px >= low) & (truth.areas_px <= high)
        hit = photo.matches[sure & (photo.matches >= 0)]
        wrong = sure & (photo.matches == UNMATCHED) & (found.areas_px >= low) & (found.areas_px <= high)
        for row, chosen in enumerate((truth.classes[counted], truth.classes[hit][counted[hit]], found.classes[wrong])):
            counts[row] += np.bincount(chosen, minlength=classes)
    return counts


def _mean_row(classes: Iterable[Row]) -> Row:
    rows = [row for row in classes if row.labels]
    if not rows:
        return Row(0, None, None, None, None)
    means = np.array([(row.precision, row.recall, row.map50, row.map50_95) for row in rows]).mean(axis=0)
    return Row(sum(row.labels for row in rows), *means.tolist())


def _coco_precision(photos: Sequence[Pairing], classes: int, masks: bool) -> np.ndarray:
    """[IoU threshold, recall, class, size]"""
    truth = _coco([(photo.truth, "iscrowd", photo.crowd.astype(int)) for photo in photos], classes, masks)
    found = _coco([(photo.found, "score", photo.scores) for photo in photos], classes, masks)
    evaluation = COCOeval_faster(truth, found, "segm" if masks else "bbox", print_function=lambda *_: None)
    evaluation.params.maxDets = [max(1, *(len(photo.scores) for photo in photos))]  # each was cut to its limit already
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][..., 0]


def _coco(photos: Sequence[tuple[Objects, str, np.ndarray]], classes: int, masks: bool) -> COCO:
    annotations: list[dict[str, Any]] = []
    for image, (objects, key, values) in enumerate(photos):
        rows = zip(objects.classes.tolist(), objects.shapes, objects.areas_px.tolist(), values.tolist(), strict=True)
        for index, shape, area_px, value in rows:
            annotation = {"id": len(annotations) + 1, "image_id": image, "category_id": index, "area": float(area_px)}
            annotations.append(annotation | {"iscrowd": 0, key: value, "segmentation" if masks else "bbox": shape})
    images = [{"id": image, "width": 1, "height": 1} for image in range(len(photos))]  # runs carry their own size
    categories = [{"id": index} for index in range(classes)]
    return COCO(
        {"images": images, "annotations": annotations, "categories": categories}, print_function=lambda *_: None
    )
