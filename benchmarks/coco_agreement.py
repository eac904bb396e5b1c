"""Our mAP beside pycocotools', on the same labels and predictions. Exits with 1 if they differ by over 0.001."""

import contextlib
import io
import sys

import numpy as np
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import edgeweed
from benchmarks.report import report
from edgeweed.core.masks.patch import Patch
from edgeweed.datasets.dataset import Dataset
from edgeweed.datasets.open import open_dataset
from edgeweed.evaluation.precision import ObjectScores
from edgeweed.evaluation.score import MAP_CONF, score
from edgeweed.perception.perceiver import Perceiver
from edgeweed.rigs import photos

FIGURES = ("mAP50-95", "mAP50", "small", "medium", "large")


def our_figures(scores: ObjectScores) -> list[float]:
    figures = [scores.all.map50_95, scores.all.map50, *(row.map50_95 for row in scores.by_size.values())]
    return [-1 if figure is None else figure for figure in figures]


def their_figures(see: Perceiver, dataset: Dataset, kinds: list[str]) -> dict[str, list[float]]:
    """Every prediction goes to pycocotools, with its default settings. The model's classes must be the data's."""
    images, labels, found = [], [], {"bbox": [], "segm": []}
    for image, sample in enumerate(dataset.samples):
        images.append({"id": image, "width": sample.size[0], "height": sample.size[1]})
        for plant in sample.plants()[0]:
            label = {"id": len(labels) + 1, "image_id": image, "category_id": plant.code, "iscrowd": int(plant.crowd)}
            shape = {"bbox": _corner_and_size(plant.box), "segmentation": _encode(plant.mask, sample.size)}
            labels.append(label | shape | {"area": plant.mask.area_px})
        findings = see.survey(sample.image()).findings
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


if __name__ == "__main__":
    photos.require_shared()
    peanut, results = open_dataset(photos.PEANUT), []
    for name in photos.MODEL_NAMES[:2]:
        see = edgeweed.load(photos.MODELS / f"{name}.onnx", conf=MAP_CONF)
        scored = score(see, peanut)
        ours = {
            kind: our_figures(scores) for kind, scores in (("bbox", scored.boxes), ("segm", scored.masks)) if scores
        }
        for kind, theirs in their_figures(see, peanut, list(ours)).items():
            for figure, our, their in zip(FIGURES, ours[kind], theirs, strict=True):
                gap = abs(our - their)
                results.append(
                    report(f"{name}, {kind} {figure} {our:.4f}, off by", f"{gap:.1e}", "0.001", gap <= 0.001)
                )
    sys.exit(0 if all(results) else 1)
