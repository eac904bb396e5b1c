"""What a report needs of a run, gathered in one pass."""

import array
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.control.area_accounts import IN_BUFFER, NO_WEED, TREATED, TREATED_BEFORE, UNSEEN, AreaTotals, Block
from edgeweed.core.latency import Profile
from edgeweed.recording import schemas as topics
from edgeweed.recording.messages import read_block
from edgeweed.recording.reader import GAP, Item, Recording

LAYERS = ("weed", "treated", "weed left", "unseen")
_ROW_MM = 100.0
_JOIN_M = 0.5  # stretches with one reason that are closer than this are one
_LEAST_M2 = 0.001
_WARNING_LEVEL = 3
_MOST_EVENTS = 200


@dataclass
class UntreatedStretch:
    reason: str
    start_m: float
    end_m: float
    lanes: set[int]
    area_m2: float = 0.0


class Facts:
    """The ground is in rows of about 100 mm, in the order driven. Each has the millimetres of each layer and lane."""

    def __init__(self, config: Config) -> None:
        self.config, self.areas = config, AreaTotals(config.tool.lane_width_mm)
        self._rows, self._ends = array.array("f"), array.array("d")
        self._row, self._row_mm = np.zeros((len(LAYERS), config.tool.lanes), np.float32), 0.0
        self._last_block: Block | None = None
        self._open: dict[str, UntreatedStretch] = {}
        self._state = -math.inf, ""
        self.metres, self.gaps, self.late_pulses = 0.0, 0, 0
        self.first_unix_s = self.last_unix_s = math.nan
        self._stretches: list[UntreatedStretch] = []
        self.closed_s: dict[str, float] = defaultdict(float)
        self.events: list[tuple[float, str]] = []  # seconds into the run, and the words
        self.profile, self.latency_ms = Profile(), array.array("f")  # in pairs: seconds into the run, and the total
        self.positions = array.array("d")  # in threes: host_s, latitude, longitude

    @property
    def stretches(self) -> list[UntreatedStretch]:
        """Without the slivers that a pulse's edge leaves of a weed."""
        return [stretch for stretch in self._stretches if stretch.area_m2 >= _LEAST_M2]

    def read(self, recording: Recording, with_ground: bool = True) -> "Facts":
        wanted = [topics.TIMING, topics.STATE, topics.LOG, topics.GNSS, topics.BOARD, *[topics.GROUND] * with_ground]
        with recording.reading():
            for item in recording.items(wanted):
                self._take(item)
        return self

    def add(self, block: Block) -> None:
        self.areas.add(block)
        start_m, self.metres = self.metres, self.metres + block.length_mm / 1000
        self._row[0] += block.weed_mm
        for outcome, lanes_mm in block.outcomes_mm.items():
            if outcome not in (NO_WEED, TREATED_BEFORE):
                self._row[{TREATED: 1, UNSEEN: 3}.get(outcome, 2)] += lanes_mm
            if outcome not in (NO_WEED, TREATED_BEFORE, TREATED, IN_BUFFER):
                self._leave(outcome, start_m, lanes_mm)
        self._row_mm, self._last_block = self._row_mm + block.length_mm, block
        if self._row_mm >= _ROW_MM:
            self._end_row()

    def ground(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """[row, layer, lane] in millimetres; and the metres driven, and the host's time, at the end of each row."""
        self._end_row()
        ends = np.array(self._ends).reshape(-1, 2)
        return np.array(self._rows).reshape(-1, *self._row.shape), ends[:, 0], ends[:, 1]

    def _end_row(self) -> None:
        if self._row_mm and self._last_block:
            self._rows.frombytes(self._row.tobytes())
            self._ends.extend((self.metres, self._last_block.host_s))
            self._row[:], self._row_mm = 0, 0.0

    def _leave(self, reason: str, start_m: float, lanes_mm: list[float]) -> None:
        stretch = self._open.get(reason)
        if stretch is None or start_m - stretch.end_m > _JOIN_M:
            self._stretches.append(stretch := UntreatedStretch(reason, start_m, start_m, set()))
            self._open[reason] = stretch
        stretch.end_m = self.metres
        stretch.lanes.update(lane for lane, mm in enumerate(lanes_mm) if mm)
        stretch.area_m2 += sum(lanes_mm) * self.config.tool.lane_width_mm / 1e6

    def _take(self, item: Item) -> None:
        topic, values, self.last_unix_s = item.topic, item.values, item.unix_s
        self.first_unix_s = item.unix_s if math.isnan(self.first_unix_s) else self.first_unix_s
        at_s = item.unix_s - self.first_unix_s
        if topic == topics.TIMING:
            self.profile.add({stage: ms / 1000 for stage, ms in values["ms"].items()})
            self.latency_ms.extend((at_s, values["ms"]["total"]))
        elif topic == topics.GROUND:
            self.add(read_block(values))
        elif topic == topics.GNSS:
            self.positions.extend((values["host_s"], values["latitude"], values["longitude"]))
        elif topic == topics.BOARD:
            self.late_pulses = int(values["dropped"])
        elif topic == topics.STATE:
            (since_s, held), self._state = self._state, (at_s, values["held"])
            if held:
                self.closed_s[held] += at_s - since_s
        elif topic == GAP:
            self.gaps, self._state = self.gaps + 1, (at_s, "")
            self._tell(at_s, "what came just before this was not recorded, or has been deleted")
        elif values["level"] >= _WARNING_LEVEL or values["message"].startswith(("FAULT", "armed", "disarmed", "tuned")):
            self._tell(at_s, values["message"])

    def _tell(self, at_s: float, text: str) -> None:
        if len(self.events) < _MOST_EVENTS or text.startswith("FAULT"):
            self.events.append((at_s, text))
