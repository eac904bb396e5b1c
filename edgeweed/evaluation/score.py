"""Score a perceiver on a labelled data set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeweed.config.perception import PerceptionSettings
from edgeweed.datasets.dataset import Dataset
from edgeweed.evaluation.photo import Examiner, Outcome
from edgeweed.evaluation.pixels import PixelScores, score_pixels
from edgeweed.evaluation.precision import ObjectScores, score_objects
from edgeweed.evaluation.spraying import CellScores, score_cells
from edgeweed.perception.perceiver import Perceiver

MAP_CONF = 0.001
ROBOT_CONF: float = PerceptionSettings.model_fields["conf"].default


@dataclass(frozen=True, eq=False)
class Report:
    photos: int
    cells: CellScores
    boxes: ObjectScores | None  # None without a detector
    masks: ObjectScores | None  # None unless both the model and the labels have instance masks
    pixels: PixelScores | None  # None unless both give class maps


def score(see: Perceiver, dataset: Dataset, conf: float = ROBOT_CONF) -> Report:
    """mAP takes all that `see` detects, so load it with `conf=MAP_CONF`. Every other figure is taken at `conf`."""
    examiner = Examiner(see, dataset, conf)
    return summarise(examiner.examine_all(dataset.samples), examiner)


def summarise(outcomes: Sequence[Outcome], examiner: Examiner) -> Report:
    names, conf = examiner.objects.names, examiner.conf
    boxes = [outcome.boxes for outcome in outcomes if outcome.boxes]
    masks = [outcome.masks for outcome in outcomes if outcome.masks]
    pixels = [outcome.pixels for outcome in outcomes if outcome.pixels is not None]
    return Report(
        len(outcomes),
        cells_at(outcomes, conf),
        score_objects(boxes, names, conf, masks=False) if boxes else None,
        score_objects(masks, names, conf, masks=True) if masks else None,
        score_pixels(np.sum(pixels, axis=0), examiner.pixels.names) if pixels else None,
    )


def cells_at(outcomes: Sequence[Outcome], conf: float) -> CellScores:
    return score_cells([outcome.cells[conf] for outcome in outcomes], [outcome.labelled for outcome in outcomes])
