"""Measure how fast and how surely a Modbus board replies, and from that how to pace requests and how late they act.

A slow reply is either held by the USB adapter, while the line is free, or sent late by the board, which then misses a
request that does not wait for it. So once the replies have been timed, requests are sent without waiting, on trial.
"""

import heapq
import itertools
import math
from collections import deque

from edgeweed.actuation.drivers.driver import whole_ms
from edgeweed.link.boards import MODBUS_TURN_S, BoardLink

_PATIENCE_S = 0.03  # for a reply whose time is not known, beyond what it should take
_REPLIES, _ENOUGH_REPLIES = 64, 16
_TRIAL, _TRIAL_LOSSES = 8, 3
_REQUESTS = 2000
_PROVEN_AFTER = 150  # a line that loses 2% of its requests gets this far without a loss once in 20 starts
_FEWEST_FOR_A_SHARE = 100
# That an edge lands later than its bound. Few offs border a crop buffer, and they still have the buffer to cross.
_RISK = 1e-3


class ReplyMeter:
    def __init__(self, link: BoardLink) -> None:
        self._link = link
        self._starts_s: deque[float] = deque(maxlen=_REPLIES)  # from each request until its reply began
        self._ends_s: deque[float] = deque(maxlen=_REPLIES)
        self._was_lost: deque[bool] = deque(maxlen=_REQUESTS)
        self._losses = 0
        self._must_wait = False
        self._start_s = self._spread_s = 0.0
        self.slow_s = 0.0  # what a reply takes beyond its time on the wire

    @property
    def knows_pace(self) -> bool:
        return not self._is_slow or len(self._ends_s) >= _ENOUGH_REPLIES + _TRIAL

    @property
    def knows_losses(self) -> bool:
        return len(self._was_lost) >= _PROVEN_AFTER

    @property
    def lost_share(self) -> float:
        return self._losses / max(len(self._was_lost), _FEWEST_FOR_A_SHARE)

    @property
    def overlaps(self) -> bool:
        """A request may go before the last one's reply has been read. Each reply must still be told from the next."""
        is_regular = self._spread_s < self._link.exchange_s - 2 * MODBUS_TURN_S
        return self._knows_replies and self._is_slow and is_regular and not self._must_wait

    @property
    def slot_s(self) -> float:
        return self._link.slot_s if self.overlaps else self._answered_slot_s

    @property
    def late_s(self) -> float:
        """Nothing shows whether the relays switched before a slow reply was held up, so they are taken to be late."""
        return self.slow_s + MODBUS_TURN_S if self.slow_s else 0.0

    @property
    def repeats(self) -> int:
        """How many times in a row a request must be expected to get lost. An untried line is not taken to be sound."""
        if not self._losses:
            return 0 if self.knows_losses else 1
        return max(1, math.ceil(math.log(_RISK) / math.log(min(self.lost_share, 0.5))) - 1)

    def wait_s(self, has_begun: bool = False, is_last_try: bool = False) -> float:
        """From a request until it is taken for lost. A lost off leaves a valve open, so this is kept short."""
        if is_last_try or not self._knows_replies:
            return self._answered_slot_s + _PATIENCE_S
        silent_s = max(self._start_s, self._link.wire_s) + self._link.pause_s + MODBUS_TURN_S
        return max(silent_s, self._answered_slot_s) if has_begun else silent_s

    def add_reply(self, began_s: float, ended_s: float) -> None:
        """Both count from its request."""
        self._time(began_s, ended_s)
        self._count(lost=False)

    def add_loss(self) -> None:
        self._count(lost=True)
        if self.overlaps and sum(itertools.islice(reversed(self._was_lost), _TRIAL)) >= _TRIAL_LOSSES:
            self._must_wait, self._losses = True, 0
            self._was_lost.clear()  # those losses were of our own making

    def add_spare_reply(self, after_s: float) -> None:
        """A reply that no request awaits shows that one was not lost, only slow."""
        self._time(after_s, after_s)
        if self._losses:
            self._was_lost.remove(True)
            self._losses -= 1

    @property
    def _knows_replies(self) -> bool:
        return len(self._ends_s) >= _ENOUGH_REPLIES

    @property
    def _is_slow(self) -> bool:
        """By so much that a board's own delay would show in the trial, and not merely eat into the silence."""
        return self.slow_s > self._link.pause_s + 2 * self._link.modbus_gap_s

    @property
    def _answered_slot_s(self) -> float:
        return self._link.slot_s + max(0.0, whole_ms(self.slow_s) - self._link.pause_s)

    def _time(self, began_s: float, ended_s: float) -> None:
        self._starts_s.append(began_s)
        self._ends_s.append(ended_s)
        # The slowest is left out, since one stall of this computer says nothing about the board.
        self._start_s, end_s = (heapq.nlargest(2, times_s)[-1] for times_s in (self._starts_s, self._ends_s))
        self.slow_s, self._spread_s = max(0.0, end_s - self._link.exchange_s), end_s - min(self._ends_s)

    def _count(self, lost: bool) -> None:
        if len(self._was_lost) == _REQUESTS:
            self._losses -= self._was_lost[0]
        self._was_lost.append(lost)
        self._losses += lost
