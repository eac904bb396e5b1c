"""Switch outputs for the steps that need it. It is always a lane test, so the state machine's every check applies."""

from collections.abc import Sequence

from edgeweed.calibrate.dialogue import agreed, on_terminal
from edgeweed.config.editing import ConfigFile
from edgeweed.config.file import load_bridge_config
from edgeweed.control.commands import Click
from edgeweed.core.errors import InputError
from edgeweed.core.orders import Edge
from edgeweed.runtime.standalone.lane_test import StandaloneLaneTest

_IS_SAFE = "Is the robot standing still, with the pump off or only water in the tank, and nobody at the tool?"


class Valves:
    def __init__(self, config: ConfigFile) -> None:
        self._config = load_bridge_config(config.path)
        if self._config.board.kind == "none":
            raise InputError(f'{config.path} has [board] kind = "none", which switches nothing; name your board first')
        self.outputs, self.min_on_s = self._config.outputs, max(tool.min_on_ms for tool in self._config.tools) / 1000

    def confirm(self, given: bool = False) -> None:
        if not (given or on_terminal()):
            raise InputError(f"--yes is missing; give it, or run this on a terminal. It answers: {_IS_SAFE}")
        if not (given or agreed(_IS_SAFE)):
            raise InputError("that was not confirmed, so no valve was opened; answer yes to go on")

    def switch(self, clicks: Sequence[Click]) -> list[Edge]:
        """Returns what the board switched, and when."""
        return StandaloneLaneTest(self._config, keep_going=lambda: True).run(clicks=clicks)
