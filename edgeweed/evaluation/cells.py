"""Cell F1: lay a 12 x 16 grid on each image, count a cell when 2% of it is covered, and pool all images' cells."""

from dataclasses import dataclass

import numpy as np

from edgeweed.core.masks.cells import coverage

GRID = (12, 16)
MIN_COVERAGE = 0.02


@dataclass
class CellScore:
    both: int = 0
    predicted: int = 0
    true: int = 0
    empty: int = 0  # cells with no true pixel at all
    empty_marked: int = 0  # those of them with any predicted pixel

    def add(self, predicted_mask: np.ndarray, true_mask: np.ndarray) -> None:
        predicted, true = coverage(predicted_mask, *GRID), coverage(true_mask, *GRID)
        self.both += int(((predicted >= MIN_COVERAGE) & (true >= MIN_COVERAGE)).sum())
        self.predicted += int((predicted >= MIN_COVERAGE).sum())
        self.true += int((true >= MIN_COVERAGE).sum())
        self.empty += int((true == 0).sum())
        self.empty_marked += int(((true == 0) & (predicted > 0)).sum())

    @property
    def f1(self) -> float:
        """1 where there was nothing to find and nothing was found."""
        return 2 * self.both / (self.predicted + self.true) if self.predicted + self.true else 1.0

    @property
    def empty_marked_share(self) -> float:
        return self.empty_marked / max(1, self.empty)
