"""The speed source, with what it cannot fetch for itself: the boards' encoder counts and the camera's frames."""

from collections.abc import Callable
from contextlib import ExitStack

from edgeweed.actuation.bridge.link import BridgeLink
from edgeweed.config.board import BoardSettings
from edgeweed.config.odometry import OdometrySettings
from edgeweed.config.ports import counter_link, right_counter_link
from edgeweed.core.errors import EdgeweedError
from edgeweed.core.mailbox import LatestMailbox
from edgeweed.core.orders import BoardReport
from edgeweed.core.vision.frame import Frame
from edgeweed.link.boards import BoardLink
from edgeweed.odometry.sources.source import SpeedSource
from edgeweed.runtime.inputs.self_check import SelfCheck


class SpeedInput:
    def __init__(self, source: SpeedSource, odometry: OdometrySettings, board: BoardSettings) -> None:
        self.source, self._links = source, (counter_link(odometry, board), right_counter_link(odometry))
        self._counters: dict[int, BridgeLink] = {}  # by wheel, for boards that only count and are never armed
        self.port_trouble: str | None = None

    def connect_counters(self, start: Callable[[int, BoardLink], BridgeLink], stack: ExitStack) -> None:
        """`start` is handed each counting board's wheel and link."""
        for wheel, link in enumerate(self._links):
            if link:
                self._counters[wheel] = start(wheel, link)
                stack.callback(self._counters[wheel].close)

    def poll(self, valves: BoardReport) -> None:
        """Hand all that has arrived to the odometer."""
        counters = {wheel: counter.poll() for wheel, counter in self._counters.items()}
        for wheel, report in ({0: valves} | counters).items():
            for host_s, count in report.counts:
                self.source.push_count(host_s, count, wheel)
        self.source.poll()
        troubles = (self.source.port_trouble, *(report.trouble for report in counters.values()))
        self.port_trouble = next(filter(None, troubles), None)
        for report in counters.values():
            if report.bridge_lost:
                raise EdgeweedError(f"the encoder cannot be counted: {report.bridge_lost.partition(';')[0]}")


class SharedFrames(LatestMailbox[Frame]):
    """The cameras' hand-over. The self-check and the speed source are shown each frame that has been decoded whole,
    even one that perception skips.
    """

    def __init__(self, source: SpeedSource, self_check: SelfCheck | None) -> None:
        super().__init__()
        self._source, self._self_check = source, self_check

    def put(self, value: Frame, sender: int = 0) -> None:
        is_whole = value.is_decoded
        if is_whole and sender == 0:
            self._source.push_frame(value)
        super().put(value, sender)
        if is_whole and self._self_check:
            self._self_check.track(value)
