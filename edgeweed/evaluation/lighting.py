"""Scores on labelled photos whose light has been changed to each of the named conditions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from edgeweed.core.errors import ModelOutputError
from edgeweed.core.prefetch import prefetch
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


@dataclass(frozen=True)
class _Result:
    """Of one photo in one light."""

    labelled: np.ndarray
    cells: Cells
    crop_px: int
    crop_called_weed_px: int
    all_px: int
    unseen_px: int


def study_light(examiner: Examiner, samples: Iterable[Sample], names: Sequence[str]) -> LightStudy:
    """The photos as they are come first, for comparison. Each photo has its own shadow and dirt, the same every run."""
    view_width_mm = examiner.see.settings.view_width_mm or ASSUMED_VIEW_WIDTH_MM
    names = list(dict.fromkeys(("clean", *names)))

    def in_each_light(numbered: tuple[int, Sample]) -> dict[str, _Result]:
        seed, sample = numbered
        image, results = sample.image(), {}
        weed, crop, ignored = examiner.truth(sample, *sample.areas())
        labelled = cover(weed, crop)
        for name in names:
            relit = Relighter(CONDITIONS[name], view_width_mm / sample.size[0], seed)(image)
            try:
                results[name] = _result(examiner.see.survey(relit).plants(examiner.conf), labelled, crop, ignored)
            except ModelOutputError as error:
                raise ModelOutputError(f"{sample.photo}, under {name}: {error}") from None
        return results

    photos = [results.result() for _, results in prefetch(in_each_light, enumerate(samples))]
    return LightStudy(view_width_mm, {name: _scores(name, [photo[name] for photo in photos]) for name in names})


def _result(plants: Plants, labelled: np.ndarray, crop: np.ndarray, ignored: np.ndarray) -> _Result:
    crop_px, called_weed_px, seen_px = (
        int(np.count_nonzero(mask)) for mask in (crop, plants.weed_mask & crop, plants.seen_mask)
    )
    cells = judge(plants, ignored if ignored.any() else None)
    return _Result(labelled, cells, crop_px, called_weed_px, crop.size, crop.size - seen_px)


def _scores(name: str, results: Sequence[_Result]) -> LightScores:
    cells = score_cells([each.cells for each in results], [each.labelled for each in results])
    crop_px = sum(each.crop_px for each in results)
    return LightScores(
        next((group for group in ("ordinary", "harsh") if name in GROUPS[group]), "clean"),
        cells.weed_f1,
        cells.crop_f1,
        cells.vegetation_f1,
        cells.weed_hit,
        cells.crop_hit,
        sum(each.crop_called_weed_px for each in results) / crop_px if crop_px else None,
        sum(each.unseen_px for each in results) / sum(each.all_px for each in results),
    )
