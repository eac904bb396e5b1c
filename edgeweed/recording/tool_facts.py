"""What a report needs of one tool."""

import array
from collections import Counter

from edgeweed.config.robot import Config
from edgeweed.control.area_accounts import AreaTotals, Block
from edgeweed.core.orders import Orders
from edgeweed.core.targets import Target
from edgeweed.recording.ground_rows import RowGatherer, is_left
from edgeweed.recording.stretches import StretchJoiner

TARGET_COLUMNS = ("id", "arrives_host_s", "left_mm", "area_mm2", "error_mm")


class ToolFacts:
    def __init__(self, config: Config, index: int) -> None:
        self.settings = tool = config.tools[index]
        self.areas, self.ground = AreaTotals(tool.lane_width_mm), RowGatherer(tool.lanes)
        self.left = StretchJoiner(tool.lane_width_mm)  # by outcome, in every pass
        self.plants: Counter[str] = Counter()  # a point tool's, by what became of them
        self.targets, self.target_classes = array.array("d"), list[str]()  # in rows of TARGET_COLUMNS
        self._on_their_way: list[Target] = []

    def add(self, block: Block, held: str | None) -> None:
        self.areas.add(block)
        start_m = self.ground.metres
        self.ground.add(block, held)
        for outcome, lanes_mm in block.outcomes_mm.items():
            if is_left(outcome):
                self.left.add(outcome, block.host_s, start_m, self.ground.metres, lanes_mm)

    def hear(self, orders: Orders, host_s: float) -> None:
        """A target is kept once it has arrived, since a cancel voids those that have not."""
        self.settle(host_s)
        if orders.cancel:
            self._on_their_way = []
        self._on_their_way += [target for target in orders.targets if target.tool == self.settings.name]

    def settle(self, host_s: float) -> None:
        for target in self._on_their_way:
            if target.arrives_host_s <= host_s:
                self.targets.extend(getattr(target, column) for column in TARGET_COLUMNS)
                self.target_classes.append(target.name)
        self._on_their_way = [target for target in self._on_their_way if target.arrives_host_s > host_s]
