"""What a sprayer would do with one photo's result, cell by cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeweed.core.masks.cells import coverage
from edgeweed.core.vision.plants import Plants
from edgeweed.evaluation.cells import GRID, MIN_COVERAGE

KINDS = ("weed", "crop", "vegetation")


@dataclass(frozen=True, eq=False)
class Cells:
    marked: np.ndarray  # bool [kind, rows, columns]
    sprayed: np.ndarray  # bool [rows, columns]: some weed was found there, and no crop


@dataclass(frozen=True)
class CellScores:
    """A figure is None where the labels hold nothing of its kind."""

    weed_f1: float | None
    crop_f1: float | None
    vegetation_f1: float | None
    weed_f1_all_marked: float | None  # what marking every cell would score
    crop_f1_all_marked: float | None
    vegetation_f1_all_marked: float | None
    weed_hit: float | None  # the share of the labelled area that lies in sprayed cells
    crop_hit: float | None


def cover(weed: np.ndarray, crop: np.ndarray) -> np.ndarray:
    """The share of each cell that each of KINDS covers."""
    return np.stack([coverage(mask, *GRID) for mask in (weed, crop, weed | crop)])


def judge(plants: Plants, ignored: np.ndarray | None) -> Cells:
    weed, crop = plants.weed_mask, plants.crop_mask
    found = cover(weed, crop)
    counted = found if ignored is None else cover(weed & ~ignored, crop & ~ignored)
    return Cells(counted >= MIN_COVERAGE, (found[0] > 0) & (found[1] == 0))


def score_cells(found: Sequence[Cells], labelled: Sequence[np.ndarray]) -> CellScores:
    """`labelled` has each photo's `cover` by its labels."""
    shares = np.stack(labelled, axis=1)
    marked, sprayed = np.stack([cells.marked for cells in found], axis=1), np.stack([cells.sprayed for cells in found])
    true = shares >= MIN_COVERAGE
    return CellScores(
        *(_f1(ours, theirs) for ours, theirs in zip(marked, true, strict=True)),
        *(_f1(np.ones_like(theirs), theirs) for theirs in true),
        *(float(share[sprayed].sum() / share.sum()) if share.any() else None for share in shares[:2]),
    )


def _f1(marked: np.ndarray, true: np.ndarray) -> float | None:
    return float(2 * (marked & true).sum() / (marked.sum() + true.sum())) if true.any() else None
