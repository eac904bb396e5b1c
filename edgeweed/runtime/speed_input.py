"""The speed source, with what it cannot fetch for itself: the board's encoder counts and the camera's frames."""

import itertools
import os
from contextlib import ExitStack

from edgeweed.actuation.bridge import Bridge
from edgeweed.actuation.settings import BoardSettings
from edgeweed.core.frame import Frame
from edgeweed.core.newest import Newest
from edgeweed.link.boards import DEFAULT_BAUD, BoardLink
from edgeweed.odometry.settings import OdometrySettings
from edgeweed.odometry.source import SpeedSource


def _share_a_port(odometry: OdometrySettings, board: BoardSettings) -> bool:
    return board.kind != "none" and os.path.realpath(odometry.port or board.port) == os.path.realpath(board.port)


def check_ports(odometry: OdometrySettings, board: BoardSettings) -> None:
    """For a config's validator."""
    if odometry.source == "nmea" and _share_a_port(odometry, board):
        raise ValueError(f"[odometry] and [board] both use {board.port}; give each its own port")
    ports = {"right_port": odometry.right_port, "heading_port": odometry.heading_port, "port": odometry.port}
    ports["[board] port"] = board.link(0).port
    for (key, port), (other, taken) in itertools.combinations(ports.items(), 2):
        if key != "port" and port and taken and os.path.realpath(port) == os.path.realpath(taken):
            raise ValueError(f"[odometry] {key} and {other} are both {port}; give each its own port")
    if odometry.source == "encoder" and board.kind != "edgeweed" and not counter_link(odometry, board):
        raise ValueError(
            f'a board of kind "{board.kind}" cannot count an encoder; '
            "wire it to an edgeweed board, and give that board's port as [odometry] port"
        )


def counter_link(odometry: OdometrySettings, board: BoardSettings) -> BoardLink | None:
    """The link to an edgeweed board that only counts the encoder, where the valves' board does not."""
    if odometry.source != "encoder" or not odometry.port or _share_a_port(odometry, board):
        return None
    return _counting_link(odometry, odometry.port)


def right_counter_link(odometry: OdometrySettings) -> BoardLink | None:
    """The link to the board that counts a second encoder."""
    return _counting_link(odometry, odometry.right_port) if odometry.right_port else None


def _counting_link(odometry: OdometrySettings, port: str) -> BoardLink:
    baud = odometry.baud if "baud" in odometry.model_fields_set else DEFAULT_BAUD["edgeweed"]
    return BoardLink("edgeweed", port, baud, lanes=0)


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


class SharedFrames(Newest[Frame]):
    """The cameras' hand-over. It shows the speed source each frame of the first, even one that perception skips."""

    def __init__(self, source: SpeedSource) -> None:
        super().__init__()
        self._source = source

    def put(self, value: Frame, sender: int = 0) -> None:
        if sender == 0:
            self._source.push_frame(value)
        super().put(value, sender)
