"""The speed source, with what it cannot fetch for itself: the board's encoder counts and the camera's frames."""

from contextlib import ExitStack

from edgeweed.actuation.bridge.link import Bridge
from edgeweed.config.odometry import OdometrySettings
from edgeweed.config.ports import counter_link, right_counter_link
from edgeweed.config.tool import BoardSettings
from edgeweed.core.mailbox import LatestMailbox
from edgeweed.core.vision.frame import Frame
from edgeweed.odometry.sources.source import SpeedSource


class SpeedInput:
    def __init__(self, source: SpeedSource, odometry: OdometrySettings, board: BoardSettings) -> None:
        self.source, self._links = source, (counter_link(odometry, board), right_counter_link(odometry))
        self._counters: dict[int, Bridge] = {}  # by wheel

    def open(self, stack: ExitStack) -> None:
        stack.callback(self.source.close)
        self.source.open()
        for wheel, link in enumerate(self._links):
            if link:
                self._counters[wheel] = Bridge(link, min_on_s=0.0, table="[odometry]")  # it is never armed
                stack.callback(self._counters[wheel].close)

    def poll(self, valves: Bridge) -> None:
        """Call it after `valves.check`, which takes in the board's reports."""
        for counter in self._counters.values():
            counter.check()
        for wheel, counter in ({0: valves} | self._counters).items():
            while counter.counts:
                self.source.push_count(*counter.counts.popleft(), wheel)
        self.source.poll()

    def trouble(self, now_s: float) -> str | None:
        trouble = self.source.odometer.trouble(now_s)
        return trouble and next((counter.trouble for counter in self._counters.values() if counter.trouble), trouble)


class SharedFrames(LatestMailbox[Frame]):
    """The cameras' hand-over. It shows the speed source each frame of the first, even one that perception skips."""

    def __init__(self, source: SpeedSource) -> None:
        super().__init__()
        self._source = source

    def put(self, value: Frame, sender: int = 0) -> None:
        if sender == 0:
            self._source.push_frame(value)
        super().put(value, sender)
