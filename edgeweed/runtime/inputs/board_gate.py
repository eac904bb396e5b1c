"""Close the lanes of a board that has failed, so that no shot is planned or counted for them."""

import math
from collections.abc import Sequence

from edgeweed.actuation.bridge.group import BoardGroup
from edgeweed.config.tool import ToolSettings
from edgeweed.core.gate import Closure, Stretch
from edgeweed.core.motion import Motion


class BoardGate:
    def __init__(self, boards: BoardGroup, tools: Sequence[ToolSettings]) -> None:
        self._boards, self._tools = boards, tools

    def closures(self, tool: int, motion: Motion, near_mm: float, far_mm: float) -> Sequence[Closure]:
        own = self._tools[tool].outputs
        shared = (range(max(own.start, each.start), min(own.stop, each.stop)) for each in self._boards.failed_outputs)
        return [
            Closure("board failed", outputs[0] - own.start, outputs[-1] - own.start, -math.inf, math.inf)
            for outputs in shared
            if outputs
        ]

    def note_treated(self, tool: int, motion: Motion, stretches: Sequence[Stretch]) -> None:
        """That changes nothing here."""
