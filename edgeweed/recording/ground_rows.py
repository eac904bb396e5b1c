"""The ground that passed the tool, in rows of about 100 mm in the order driven."""

import array
from dataclasses import dataclass

import numpy as np

from edgeweed.control.area_accounts import GATED, IN_BUFFER, NO_WEED, TREATED, TREATED_BEFORE, UNSEEN, Block, is_unseen
from edgeweed.control.reasons import Reason

# `unworked` is unseen, or passed with the tool held closed. `weed left` is spared or missed, on seen ground.
# `excluded` was left on purpose, and is not unworked. `blind` was treated without being seen, and is not `unseen`.
LAYERS = ("weed", "treated", "weed treated", "weed left", "weed spared", "unseen", "unworked", "excluded", "blind")
_WEED, _TREATED, _WEED_TREATED, _LEFT, _SPARED, _UNSEEN, _UNWORKED, _EXCLUDED, _BLIND = range(len(LAYERS))
EXCLUSIONS = tuple(
    why.value for why in (Reason.OUTSIDE_FIELD, Reason.IN_ZONE, Reason.SECTION_OFF, Reason.TREATED_EARLIER)
)
_ROW_MM = 100.0


def is_left(outcome: str) -> bool:
    """Whether the outcome is unseen or closed ground, or a missed weed. A weed in a crop buffer is left on purpose."""
    return outcome not in (NO_WEED, TREATED, TREATED_BEFORE, IN_BUFFER)


@dataclass(frozen=True)
class GroundRows:
    layers_mm: dict[str, np.ndarray]  # [row, lane] for each of LAYERS
    unseen_numbers: np.ndarray  # [row, lane]: which of `unseen_outcomes` its unseen part has
    unseen_outcomes: list[str]
    exclusions: np.ndarray  # [row, lane]: which of EXCLUSIONS its excluded part has
    held: list[str | None]  # for each row, why the tool could not fire
    ends_m: np.ndarray  # the distance driven forward
    ends_host_s: np.ndarray

    @property
    def lengths_m(self) -> np.ndarray:
        return np.diff(self.ends_m, prepend=0)

    def unworked_mm(self, row: int) -> dict[str, np.ndarray]:
        """Each lane's, by reason. Unseen ground keeps its own cause, since arming would not have mended that."""
        unseen_mm, numbers = self.layers_mm["unseen"][row], self.unseen_numbers[row]
        causes = set(numbers[unseen_mm > 0].tolist())
        by_reason_mm = {self.unseen_outcomes[number]: unseen_mm * (numbers == number) for number in causes}
        if held := self.held[row]:
            by_reason_mm[held] = (self.layers_mm["unworked"][row] - unseen_mm).clip(0)
        return by_reason_mm


class RowGatherer:
    def __init__(self, lanes: int) -> None:
        self.metres = 0.0
        self._layers_mm, self._unseen_numbers, self._ends = array.array("f"), array.array("H"), array.array("d")
        self._unseen_outcomes, self._rows_held = {UNSEEN: 0}, list[str | None]()
        self._exclusions, self._blind_mm = array.array("B"), np.zeros(lanes)
        self._lanes, self._host_s = lanes, 0.0
        self._held: str | None = None
        self._length_mm, self._weed_mm, self._held_mm = 0.0, np.zeros(lanes), np.zeros(lanes)
        self._outcomes_mm: dict[str, np.ndarray] = {}

    def add(self, block: Block, held: str | None) -> None:
        self._held = held or self._held
        self.metres += block.length_mm / 1000
        self._length_mm, self._host_s = self._length_mm + block.length_mm, block.host_s
        self._weed_mm += block.weed_mm
        for outcome, lanes_mm in block.outcomes_mm.items():
            if outcome in GATED and outcome not in EXCLUSIONS:  # such as "no position", which holds it all the same
                self._held = self._held or outcome
                self._held_mm += lanes_mm
            elif held and outcome not in (TREATED, *EXCLUSIONS) and not is_unseen(outcome):
                self._held_mm += lanes_mm
            if outcome != NO_WEED:
                self._outcomes_mm[outcome] = np.add(self._outcomes_mm.get(outcome, 0.0), lanes_mm)
        if block.blind_mm:  # a block has only its sum, and it lies where shots fell with no weed seen
            bare_mm = np.subtract(block.outcomes_mm[TREATED], block.weed_mm).clip(1e-9)
            self._blind_mm += block.blind_mm * bare_mm / bare_mm.sum()
        if self._length_mm >= _ROW_MM:
            self._end_row()

    def rows(self) -> GroundRows:
        """Add nothing after this: a long run's layers are too large to copy."""
        self._end_row()
        layers_mm = np.frombuffer(self._layers_mm, np.float32).reshape(-1, len(LAYERS), self._lanes).swapaxes(0, 1)
        numbers, ends = np.array(self._unseen_numbers).reshape(-1, self._lanes), np.array(self._ends).reshape(-1, 2)
        by_name_mm = dict(zip(LAYERS, layers_mm, strict=True))
        exclusions = np.array(self._exclusions).reshape(-1, self._lanes)
        return GroundRows(by_name_mm, numbers, list(self._unseen_outcomes), exclusions, list(self._rows_held), *ends.T)

    def _end_row(self) -> None:
        if not self._length_mm:
            return
        row, numbers = np.zeros((len(LAYERS), self._lanes), np.float32), np.zeros(self._lanes, np.uint16)
        exclusions = np.zeros(self._lanes, np.uint8)
        for outcome, lanes_mm in self._outcomes_mm.items():
            if is_unseen(outcome):
                row[_UNSEEN] += lanes_mm
                numbers[lanes_mm > 0] = self._unseen_outcomes.setdefault(outcome, len(self._unseen_outcomes))
            elif outcome in EXCLUSIONS:
                exclusions[lanes_mm > row[_EXCLUDED]] = EXCLUSIONS.index(outcome)
                row[_EXCLUDED] += lanes_mm
            elif outcome not in (TREATED, TREATED_BEFORE, *GATED):
                row[_LEFT] += lanes_mm
        row[_WEED], row[_BLIND] = self._weed_mm, self._blind_mm
        row[_TREATED], row[_SPARED] = self._outcomes_mm.get(TREATED, 0), self._outcomes_mm.get(IN_BUFFER, 0)
        # A shot is longer than its weed, and a weed in a cell that is partly unseen has no outcome of its own.
        wet_mm = row[_TREATED] + self._outcomes_mm.get(TREATED_BEFORE, 0)
        row[_WEED_TREATED] = np.minimum(self._weed_mm - row[_LEFT], wet_mm).clip(0)
        row[_UNWORKED] = row[_UNSEEN] + self._held_mm
        self._rows_held.append(self._held)
        self._layers_mm.frombytes(row.tobytes())
        self._unseen_numbers.frombytes(numbers.tobytes())
        self._exclusions.frombytes(exclusions.tobytes())
        self._ends.extend((self.metres, self._host_s))
        self._length_mm, self._held, self._outcomes_mm = 0.0, None, {}
        self._weed_mm[:] = self._held_mm[:] = self._blind_mm[:] = 0
