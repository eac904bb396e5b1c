"""Account for all the ground that passes under the tool."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import get_args

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.control.planning.crop_gaps import CropGaps
from edgeweed.control.planning.scheduler import Scheduler
from edgeweed.control.unseen_causes import UnseenCauses
from edgeweed.core.compiled import compiled
from edgeweed.core.gate import ClosedFor
from edgeweed.core.motion import Motion
from edgeweed.ground.lookahead import LaneLookahead

TREATED, UNSEEN, NO_WEED, IN_BUFFER = "treated", "unseen", "no weed", "weed in crop buffer"
TREATED_BEFORE = "treated before reversing"
GATED: tuple[str, ...] = get_args(ClosedFor)
_BLOCK_MM = 40.0


def is_unseen(outcome: str) -> bool:
    """Such as "unseen" and "unseen: too dark"."""
    return outcome.startswith(UNSEEN)


@dataclass(frozen=True)
class Block:
    """A short stretch of the tool's whole width. Each list has the millimetres of each lane."""

    host_s: float  # when its end passed the tool
    length_mm: float
    held: str | None  # why the tool could not fire, if it could not
    weed_mm: list[float]
    outcomes_mm: dict[str, list[float]]
    tool: int = 0  # its place in the config
    blind_mm: float = 0.0  # of all lanes together: treated, and not seen
    litres: float = 0.0  # used since the block before


class AreaTotals:
    """Square metres by what became of them: treated, no weed, or the reason why they were left."""

    def __init__(self, lane_width_mm: float) -> None:
        self._m2_a_mm = lane_width_mm / 1e6
        self.area_m2: dict[str, float] = defaultdict(float)
        self.worked_m2 = 0.0  # seen, and passed with the tool free to fire
        self.blind_m2 = self.litres = 0.0

    @property
    def saved_share(self) -> float | None:
        """Against broadcast spraying. Ground that was unseen, or closed to the tool, is no saving."""
        return max(0.0, 1 - self.area_m2.get(TREATED, 0.0) / self.worked_m2) if self.worked_m2 else None

    def add(self, block: Block) -> None:
        for outcome, lanes_mm in block.outcomes_mm.items():
            self.area_m2[outcome] += (m2 := sum(lanes_mm) * self._m2_a_mm)
            self.worked_m2 += (
                m2 if outcome == TREATED or not (block.held or is_unseen(outcome) or outcome in GATED) else 0.0
            )
        self.blind_m2 += block.blind_mm * self._m2_a_mm
        self.litres += block.litres


class AreaAccounts(AreaTotals):
    def __init__(self, config: Config, tool: int) -> None:
        """`config` is the robot as the tool sees it, and `tool` its place among all the robot's."""
        super().__init__(config.tool.lane_width_mm)
        self._tool, self._sprays_blind = tool, config.tool.when_blind == "open"
        self.crop_gaps, self.causes = CropGaps(config.tool.lanes), UnseenCauses(config)
        self._next_row: int | None = None
        self._held: str | None = None
        _count_first_marks(np.zeros((1, 1, 1), bool))  # it compiles on first use, which must not fall in a step

    def rewind(self) -> None:
        """Ground that is passed again is counted again."""
        self._next_row = None

    def count(
        self, lookahead: LaneLookahead, motion: Motion, scheduler: Scheduler, held: str | None, litres: float
    ) -> Block | None:
        """Returns the ground that was counted, if any was.

        `held` is why the tool may not fire now, if it may not, and `litres` is all that it has used.
        """
        passed_row, block = math.floor(motion.travelled_mm / lookahead.step_mm), None
        if self._next_row is None:
            self._next_row, self._held = passed_row, held
        if (passed_row - self._next_row) * lookahead.step_mm >= (
            _BLOCK_MM if held == self._held else lookahead.step_mm
        ):
            self.add(block := self._block(lookahead, self._next_row, passed_row, motion.host_s, scheduler, litres))
            self._next_row = passed_row
        self._held = held
        return block

    def _block(
        self,
        lookahead: LaneLookahead,
        first_row: int,
        after_row: int,
        now_s: float,
        scheduler: Scheduler,
        litres: float,
    ) -> Block:
        rows = slice(max(0, first_row - lookahead.first_row), after_row - lookahead.first_row)
        low_mm, treated = lookahead.at_mm(rows.start), np.zeros_like(lookahead.weed[rows])
        for lane, start_mm, end_mm in scheduler.treated_between(low_mm, lookahead.at_mm(rows.stop)):
            treated[
                round((start_mm - low_mm) / lookahead.step_mm) : round((end_mm - low_mm) / lookahead.step_mm), lane
            ] = True
        self.crop_gaps.add(lookahead.weed[rows], lookahead.near_crop[rows], lookahead.step_mm)
        unseen = lookahead.unseen[rows]
        doubted = self.causes.marks(low_mm + lookahead.step_mm * np.arange(len(unseen))) if unseen.any() else {}
        marks: dict[str, np.ndarray] = {  # ground that has several of these marks is counted under the first
            TREATED: treated,
            TREATED_BEFORE: lookahead.treated[rows],
            **{str(why): closed[rows] for why, closed in lookahead.closed.items()},
            **{f"{UNSEEN}: {cause.value}": unseen & mark for cause, mark in doubted.items()},
            UNSEEN: unseen,
            NO_WEED: ~lookahead.weed[rows],
            IN_BUFFER: lookahead.near_crop[rows],
            f"weed while {self._held}" if self._held else "weed too late or too tight for the valve": lookahead.weed[
                rows
            ],
        }
        counts = _count_first_marks(np.array(list(marks.values())))
        counts[list(marks).index(UNSEEN)] += max(0, lookahead.first_row - first_row)  # it went by between two steps
        outcomes_mm = {
            name: mm for name, mm in zip(marks, (counts * lookahead.step_mm).tolist(), strict=True) if any(mm)
        }
        weed_mm = (lookahead.weed[rows].sum(axis=0) * lookahead.step_mm).tolist()
        blind_mm = int(np.count_nonzero(treated & unseen)) * lookahead.step_mm if self._sprays_blind else 0.0
        length_mm = (after_row - first_row) * lookahead.step_mm
        return Block(now_s, length_mm, self._held, weed_mm, outcomes_mm, self._tool, blind_mm, litres - self.litres)


@compiled
def _count_first_marks(marks: np.ndarray) -> np.ndarray:
    """From [mark, row, lane], the rows of each [mark, lane] that have no earlier mark."""
    counts = np.zeros((marks.shape[0], marks.shape[2]), np.int64)
    for row in range(marks.shape[1]):
        for lane in range(marks.shape[2]):
            for mark in range(marks.shape[0]):
                if marks[mark, row, lane]:
                    counts[mark, lane] += 1
                    break
    return counts
