"""Account for all the ground that passes under the tool."""

import math
from collections import defaultdict

import numpy as np

from edgeweed.actuation.scheduler import Scheduler
from edgeweed.core.strip import Strip

_BATCH_MM = 40.0


class Ledger:
    """Square metres by what became of them: treated, no weed, or the reason why they were left."""

    def __init__(self, lanes: int, lane_width_mm: float) -> None:
        self._lanes, self._lane_width_mm = lanes, lane_width_mm
        self._next_row: int | None = None
        self._held: str | None = None
        self.area_m2: dict[str, float] = defaultdict(float)

    def rewind(self) -> None:
        """Ground that is passed again is counted again."""
        self._next_row = None

    def count(self, strip: Strip, travelled_mm: float, scheduler: Scheduler, held: str | None) -> None:
        """`held` is why the tool may not fire now, if it may not."""
        passed_row = math.floor(travelled_mm / strip.step_mm)
        if self._next_row is None:
            self._next_row, self._held = passed_row, held
        if (passed_row - self._next_row) * strip.step_mm >= (_BATCH_MM if held == self._held else strip.step_mm):
            first_row = max(self._next_row, strip.first_row)
            self._add("unseen", (first_row - self._next_row) * self._lanes, strip)
            self._count_rows(strip, slice(first_row - strip.first_row, passed_row - strip.first_row), scheduler)
            self._next_row = passed_row
        self._held = held

    def _count_rows(self, strip: Strip, rows: slice, scheduler: Scheduler) -> None:
        low_mm, treated = strip.at_mm(rows.start), np.zeros_like(strip.weed[rows])
        for lane, start_mm, end_mm in scheduler.treated_between(low_mm, strip.at_mm(rows.stop)):
            treated[round((start_mm - low_mm) / strip.step_mm) : round((end_mm - low_mm) / strip.step_mm), lane] = True
        left = np.ones_like(treated)
        for outcome, marked in (
            ("treated", treated),
            ("treated before reversing", strip.treated[rows]),
            ("unseen", strip.unseen[rows]),
            ("no weed", ~strip.weed[rows]),
            ("weed in crop buffer", strip.near_crop[rows]),
            (f"weed while {self._held}" if self._held else "weed too late or too tight for the valve", left),
        ):
            self._add(outcome, int(np.count_nonzero(marked & left)), strip)
            left = left & ~marked

    def _add(self, outcome: str, cells: int, strip: Strip) -> None:
        if cells:
            self.area_m2[outcome] += cells * strip.step_mm * self._lane_width_mm / 1e6
