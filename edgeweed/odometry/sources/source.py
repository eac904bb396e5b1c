"""What the pipeline asks of any source of speed, and a GNSS receiver beside one."""

import threading
from collections.abc import Callable

from edgeweed.core.vision.frame import Frame
from edgeweed.link.can_speed import CanSpeed
from edgeweed.link.nmea import Fix, Position
from edgeweed.odometry.estimation.odometer import Odometer
from edgeweed.odometry.sources.readers import Receiver

Loop = Callable[[threading.Event], None]  # runs until the event is set
_LINE_FULL = (
    "the receiver on {} sends more than its line can carry, so its fixes are late; "
    "turn off all its sentences but RMC, or raise its baud rate and the config's"
)


class SpeedSource:
    """Call every method on every source: one that a kind has no use for does nothing."""

    odometer: Odometer  # pure, there from the start, and for the control thread only
    knows_motion = True  # if not, a real board may arm only for a bench test
    needs_counts = False  # if so, the board must be one that reports an encoder
    position: Position | None = None  # a receiver's last
    late_doubt_s = 0.0  # the newest speed may have been true this much earlier than its stamp says
    advice: str | None = None  # a flaw that costs shots but closes no lane, and its mend

    def open(self) -> None:
        """Take the port or the bus, or raise InputError. A device that is absent, now or later, is waited for."""

    @property
    def port_trouble(self) -> str | None:
        """Why the port or the bus cannot be opened now, if it cannot."""
        return None

    def close(self) -> None:
        """After the loops have ended. Harmless if `open` failed or was never called."""

    @property
    def loops(self) -> dict[str, Loop]:
        """By thread name. Start them after `open`."""
        return {}

    def poll(self) -> None:
        """Hand what has arrived to the odometer. On the control thread, first in each tick. It never waits."""

    def confirm_direction(self, forward: bool) -> None:
        """Another sensor's word on the way that the robot moves now. A source that states its direction ignores it."""

    def push_count(self, host_s: float, count: int, wheel: int = 0) -> None:
        """A board's wrapping 32-bit count, and when it read it; wheel 1 is the right. From any one thread."""

    def push_message(self, message: Fix | CanSpeed) -> None:
        """For virtual time: what a loop would have read from the port or the bus."""

    def push_bytes(self, data: bytes, arrived_host_s: float) -> None:
        """For virtual time: what has come from a receiver's port."""

    def push_frame(self, frame: Frame) -> None:
        """Each frame that capture hands over, from its thread. It never waits, and the image is only read."""

    def catch_up(self) -> None:
        """For virtual time, where no loop runs: work through the frame that was pushed, on the caller's thread."""


class WithReceiver(SpeedSource):
    """Another source, with a receiver whose fixes go to `take`."""

    def __init__(
        self, inner: SpeedSource, odometer: Odometer, receiver: Receiver, port: str, take: Callable[[Fix], None]
    ) -> None:
        self._inner, self.odometer, self._receiver, self._take = inner, odometer, receiver, take
        self.knows_motion, self.needs_counts = inner.knows_motion, inner.needs_counts
        self.late_doubt_s, self._line_full = inner.late_doubt_s, _LINE_FULL.format(port)

    def open(self) -> None:
        self._inner.open()
        self._receiver.open()

    def close(self) -> None:
        self._inner.close()
        self._receiver.close()

    @property
    def port_trouble(self) -> str | None:
        return self._inner.port_trouble or self._receiver.trouble

    @property
    def loops(self) -> dict[str, Loop]:
        return self._inner.loops | {"receiver": self._receiver.run}

    def poll(self) -> None:
        self._inner.poll()
        while self._receiver.fixes:
            fix = self._receiver.fixes.popleft()
            self.position = fix.position
            self.advice = self._line_full if fix.line_is_full else self._receiver.advice
            self._take(fix)
        self.position = self._receiver.position or self.position
        self.late_doubt_s = self._inner.late_doubt_s

    def confirm_direction(self, forward: bool) -> None:
        self._inner.confirm_direction(forward)

    def push_bytes(self, data: bytes, arrived_host_s: float) -> None:
        self._receiver.feed(data, arrived_host_s)

    def push_count(self, host_s: float, count: int, wheel: int = 0) -> None:
        self._inner.push_count(host_s, count, wheel)

    def push_frame(self, frame: Frame) -> None:
        self._inner.push_frame(frame)

    def push_message(self, message: Fix | CanSpeed) -> None:
        if isinstance(message, Fix):
            self._receiver.fixes.append(message)
        else:
            self._inner.push_message(message)

    def catch_up(self) -> None:
        self._inner.catch_up()
