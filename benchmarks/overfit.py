"""Can each network learn? It must come to know 8 real photos by heart. Exits with 1 if one cannot.

Usage: python -m benchmarks.overfit [NETWORK...]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.report import report
from edgeweed.datasets.dataset import Dataset, Sample
from edgeweed.datasets.open import Splits
from edgeweed.rigs.photos import PEANUT, PUBLISHED, SOY, require_shared
from edgeweed.training.machine import join_machine
from edgeweed.training.plan import make_plan
from edgeweed.training.run import Run
from edgeweed.training.settings import TrainSettings
from edgeweed.training.start import first_network

PHOTOS, SIZE, MOST_STEPS = 8, "128", 500
CHANGES = {"dsc-deeplabv3plus": {"size": "192", "rate": 0.003}}
TARGETS = {"detect": {"box mAP50": 0.9}, "segment": {"box mAP50": 0.9, "mask mAP50": 0.9}, "semantic": {"mIoU": 0.8}}


def eight(data: Dataset) -> Dataset:
    """Of the photos with three plants or more, those whose smallest is largest: a speck is no box at this size."""

    def least_side(sample: Sample) -> float:
        boxes = np.array([plant.box for plant in sample.plants()[0]])
        return (boxes[:, 2:] - boxes[:, :2]).min() if len(boxes) >= 3 else 0

    return replace(data, samples=tuple(sorted(data.samples, key=least_side)[-PHOTOS:]))


def learns(network: str, folder: Path) -> bool:
    data = SOY if network == "cpd-weednet" else PEANUT.parent / ("" if "deeplab" in network else "data.yaml")
    quick = {"size": SIZE, "batch": PHOTOS, "epochs": 1, "augment": False} | CHANGES.get(network, {})
    plan = make_plan(TrainSettings(network=network, data=[str(data)], **quick), 1)
    photos, targets = eight(plan.data.train), TARGETS[plan.spec.task]
    plan = replace(plan, data=Splits(photos, photos), steps=MOST_STEPS, steps_an_epoch=10)
    with join_machine() as machine:
        run = Run(plan, machine, folder, first_network(plan))

        def falls_short() -> bool:
            return not run.progress.scores or any(run.progress.scores[-1][k] < least for k, least in targets.items())

        run.train(lambda _: None, falls_short)
    scores = run.progress.scores[-1]
    name = f"{network}, {scores['epoch'] * plan.steps_an_epoch:.0f} steps"
    met = [report(f"{name}: {k}", f"{scores[k]:.3f}", f"{least}", scores[k] >= least) for k, least in targets.items()]
    return all(met)


if __name__ == "__main__":
    require_shared()
    with tempfile.TemporaryDirectory() as scratch:
        results = [learns(network, Path(scratch)) for network in sys.argv[1:] or PUBLISHED]
    sys.exit(0 if all(results) else 1)
