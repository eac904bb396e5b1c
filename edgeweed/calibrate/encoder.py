"""Count the encoder over a measured run, through the bridge, which is never armed."""

import threading
from contextlib import ExitStack

from edgeweed.actuation.bridge.process import start_bridge
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.orders import TICK_S, Orders
from edgeweed.link.boards import BoardLink
from edgeweed.odometry.sensors.encoder import counts_between

_READY_WITHIN_S = 10.0
_MIN_COUNTS = 200  # so that one count is half a percent


def counts_per_m(counts: float, distance_m: float) -> float:
    if counts == 0:
        raise InputError("the encoder counted nothing; check its wiring, and that its wheel turned")
    if abs(counts) < _MIN_COUNTS:
        raise InputError(f"{counts:g} counts are too few for a good scale; drive far enough for {_MIN_COUNTS} or more")
    return round(counts / distance_m, 2)


class Counter:
    """Counts while it is entered as a context manager."""

    def __init__(self, link: BoardLink, table: str) -> None:
        self._link, self._table = link, table
        self._stop, self._heard = threading.Event(), threading.Event()
        self._total = 0
        self._trouble: str | None = None
        self._fault: EdgeweedError | None = None

    def __enter__(self) -> "Counter":
        with ExitStack() as stack:
            self._bridge = start_bridge(self._link, min_on_s=0.0, table=self._table)
            stack.callback(self._bridge.close)
            thread = threading.Thread(target=self._follow, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._stop.set)
            self.total()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def total(self) -> int:
        """As of the board's next report."""
        self._heard.clear()
        if not (self._fault or self._heard.wait(_READY_WITHIN_S)):
            raise EdgeweedError(self._trouble or "the board sends no counts; check its cable")
        if self._fault:
            raise self._fault
        return self._total

    def _follow(self) -> None:
        bridge, last = self._bridge, None
        try:
            while not self._stop.wait(TICK_S):
                board = bridge.poll()
                self._trouble = board.trouble
                bridge.send(Orders(armed=False))
                # A board that is reset counts from zero again.
                if last is not None and not board.ready:
                    raise EdgeweedError(
                        "the board was reset or lost, and its count with it; check its cable and power, and drive again"
                    )
                for _, count in board.counts:
                    self._total, last = self._total + counts_between(count if last is None else last, count), count
                    self._heard.set()
        except EdgeweedError as error:
            self._fault = error
            self._heard.set()
