"""Scores on labelled photos whose light has been changed to each of the named conditions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from edgeweed.core.errors import ModelOutputError
from edgeweed.core.vision.light import CONDITIONS, GROUPS, Relighter
from edgeweed.core.vision.plants import Plants
from edgeweed.datasets.dataset import Sample
from edgeweed.evaluation.photo import Examiner
from edgeweed.evaluation.spraying import Cells, cover, judge, score_cells

# Where no view width is stated. It is a close-up's, in which a millimetre of blur does more harm than in a wide view.
ASSUMED_VIEW_WIDTH_MM = 320.0


@dataclass(frozen=True)
class LightScores:
    """A figure is None where the labels hold nothing of its kind."""

    group: str  # "clean", "ordinary" or "harsh"
    weed_f1: float | None
    crop_f1: float | None
    vegetation_f1: float | None
    weed_hit: float | None
    crop_hit: float | None
    crop_called_weed: float | None  # a share of the labelled crop's pixels
    unseen: float  # a share of all pixels


@dataclass(frozen=True)
class LightStudy:
    view_width_mm: float
    conditions: dict[str, LightScores]


@dataclass
class _Tally:
    cells: list[Cells] = field(default_factory=list)
    crop_called_weed_px: int = 0
    unseen_px: int = 0

    def add(self, plants: Plants, crop: np.ndarray, ignored: np.ndarray) -> None:
        self.cells.append(judge(plants, ignored if ignored.any() else None))
        self.crop_called_weed_px += int(np.count_nonzero(plants.weed_mask & crop))
        self.unseen_px += crop.size - int(np.count_nonzero(plants.seen_mask))


def study_light(examiner: Examiner, samples: Iterable[Sample], names: Sequence[str]) -> LightStudy:
    """The photos as they are come first, for comparison. Each photo has its own shadow and dirt, the same every run."""
    view_width_mm = examiner.see.settings.view_width_mm or ASSUMED_VIEW_WIDTH_MM
    tallies = {name: _Tally() for name in ("clean", *names)}
    labelled, crop_px, all_px = [], 0, 0
    for seed, sample in enumerate(samples):
        image = sample.image()
        weed, crop, ignored = examiner.truth(sample, *sample.plants())
        labelled.append(cover(weed, crop))
        crop_px, all_px = crop_px + int(np.count_nonzero(crop)), all_px + crop.size
        for name, tally in tallies.items():
            relit = Relighter(CONDITIONS[name], view_width_mm / sample.size[0], seed)(image)
            try:
                tally.add(examiner.see.survey(relit).plants(examiner.conf), crop, ignored)
            except ModelOutputError as error:
                raise ModelOutputError(f"{sample.photo}, under {name}: {error}") from None

    conditions = {}
    for name, tally in tallies.items():
        cells = score_cells(tally.cells, labelled)
        conditions[name] = LightScores(
            next((group for group in ("ordinary", "harsh") if name in GROUPS[group]), "clean"),
            cells.weed_f1,
            cells.crop_f1,
            cells.vegetation_f1,
            cells.weed_hit,
            cells.crop_hit,
            tally.crop_called_weed_px / crop_px if crop_px else None,
            tally.unseen_px / all_px,
        )
    return LightStudy(view_width_mm, conditions)
