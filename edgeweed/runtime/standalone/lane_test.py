"""The lane test, for `edgeweed bridge` and the calibration."""

from collections.abc import Callable, Sequence

from edgeweed.control.commands import Click, StartLaneTest
from edgeweed.control.safety import State
from edgeweed.core.clock import now_s
from edgeweed.core.orders import Edge
from edgeweed.runtime.standalone.standstill import StandstillRun


class StandaloneLaneTest(StandstillRun):
    name = "the lane test"

    def run(self, clicking: Callable[[int], None] = lambda lane: None, clicks: Sequence[Click] = ()) -> list[Edge]:
        """`clicking` is told of each lane as its turn comes. Returns what the board switched."""
        safety = self._safety
        with self._ready_board():
            self._check_start(safety.start_lane_test(StartLaneTest(clicks=tuple(clicks)), now_s(), self._not_still))
            while safety.state == State.TESTING:
                for lane in self._step():
                    clicking(lane)
        self._check_end(safety.lane_test.failure if safety.lane_test else None)
        return self._switched
