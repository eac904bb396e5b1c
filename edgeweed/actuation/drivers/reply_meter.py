"""Measure how fast and how surely a Modbus board replies, and bound from that how late an edge may land."""

import heapq
import math
from collections import deque

from edgeweed.link.boards import BoardLink

_REPLIES, _ENOUGH_REPLIES = 64, 32
_REQUESTS = 2000
_PROVEN_AFTER = 300  # a line that loses 2% of its requests gets this far without a loss once in 400 starts
_FEWEST_FOR_A_SHARE = 50
_RISK = 1e-4  # that an edge lands later than its bound


class ReplyMeter:
    def __init__(self, link: BoardLink) -> None:
        self._link = link
        self._replies_s: deque[float] = deque(maxlen=_REPLIES)
        self._was_lost: deque[bool] = deque(maxlen=_REQUESTS)
        self._losses = 0
        self.slow_s = 0.0  # what a reply takes beyond its time on the wire

    @property
    def knows_replies(self) -> bool:
        """Enough have been timed to take one that is overdue for lost."""
        return len(self._replies_s) >= _ENOUGH_REPLIES

    @property
    def knows_losses(self) -> bool:
        return len(self._was_lost) >= _PROVEN_AFTER

    @property
    def lost_share(self) -> float:
        return self._losses / max(len(self._was_lost), _FEWEST_FOR_A_SHARE)

    @property
    def repeats(self) -> int:
        """How many times in a row a request must be expected to get lost. An untried line is not taken to be sound."""
        if not self._losses:
            return 0 if self.knows_losses else 1
        return max(1, math.ceil(math.log(_RISK) / math.log(min(self.lost_share, 0.5))) - 1)

    def add_reply(self, after_s: float) -> None:
        self._time(after_s)
        self._count(lost=False)

    def add_loss(self) -> None:
        self._count(lost=True)

    def add_spare_reply(self, after_s: float) -> None:
        """A second reply to a repeated request shows that the first was not lost, only slow."""
        self._time(after_s)
        if self._losses:
            self._was_lost.remove(True)
            self._losses -= 1

    def _time(self, after_s: float) -> None:
        self._replies_s.append(after_s)
        # The slowest is left out, since one stall of this computer says nothing about the board.
        usual_s = heapq.nlargest(2, self._replies_s)[-1]
        self.slow_s = max(0.0, usual_s - self._link.exchange_s)

    def _count(self, lost: bool) -> None:
        if len(self._was_lost) == _REQUESTS:
            self._losses -= self._was_lost[0]
        self._was_lost.append(lost)
        self._losses += lost
