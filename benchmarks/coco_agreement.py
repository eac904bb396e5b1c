"""Our mAP beside pycocotools', on the same labels and predictions. Exits with 1 if they differ by over 0.001."""

import sys

import edgeweed
from benchmarks.report import report
from edgeweed.datasets.open import open_dataset
from edgeweed.evaluation.score import MAP_CONF, score
from edgeweed.rigs import photos
from edgeweed.rigs.coco_reference import FIGURES, our_figures, their_figures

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
