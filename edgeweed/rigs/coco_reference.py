"""mAP as pycocotools works it out, and our own scores in the same order."""

import contextlib
import io
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edgeweed.core.masks.patch import Patch
from edgeweed.datasets.dataset import Dataset
from edgeweed.evaluation.precision import ObjectScores
from edgeweed.perception.findings import Instances
from edgeweed.perception.perceiver import Perceiver

FIGURES = ("mAP50-95", "mAP50", "small", "medium", "large")


def our_figures(scores: ObjectScores) -> list[float]:
    figures = [scores.all.map50_95, scores.all.map50, *(row.map50_95 for row in scores.by_size.values())]
    return [-1 if figure is None else figure for figure in figures]


def their_figures(see: Perceiver, dataset: Dataset, kinds: list[str]) -> dict[str, list[float]]:
    """Every prediction goes to pycocotools, with its default settings. The model's classes must be the data's."""
    images: list[dict[str, Any]] = []
    labels: list[dict[str, Any]] = []
    found: dict[str, list[dict[str, Any]]] = {"bbox": [], "segm": []}
    for image, sample in enumerate(dataset.samples):
        images.append({"id": image, "width": sample.size[0], "height": sample.size[1]})
        for plant in sample.plants()[0]:
            assert plant.mask, "the data needs masks"
            label = {"id": len(labels) + 1, "image_id": image, "category_id": plant.code, "iscrowd": int(plant.crowd)}
            shape = {"bbox": _corner_and_size(plant.box), "segmentation": _encode(plant.mask, sample.size)}
            labels.append(label | shape | {"area": plant.mask.area_px})
        findings = see.survey(sample.image()).findings
        assert isinstance(findings, Instances), "the model must give boxes"
        masks = list(findings.masks()) if "segm" in kinds else []
        for index, detection in enumerate(findings.detections()):
            row = {
                "image_id": image,
                "category_id": dataset.classes.index(detection.name) + 1,
                "score": detection.score,
            }
            found["bbox"].append(row | {"bbox": _corner_and_size(detection.box)})
            if masks:
                found["segm"].append(row | {"segmentation": _encode(masks[index], sample.size)})
    figures = {}
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        categories = [{"id": code} for code in range(1, len(dataset.classes) + 1)]
        truth.dataset = {"info": {}, "images": images, "annotations": labels, "categories": categories}
        truth.createIndex()
        for kind in kinds:
            evaluation = COCOeval(truth, truth.loadRes(found[kind]), kind)
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
            figures[kind] = evaluation.stats[[0, 1, 3, 4, 5]].tolist()
    return figures


def _corner_and_size(box: tuple[float, ...]) -> list[float]:
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def _encode(patch: Patch, size: tuple[int, int]) -> dict:
    pixels = np.zeros(size[::-1], np.uint8, order="F")
    pixels[patch.window] = patch.pixels
    return coco_mask.encode(pixels)
