"""A switch in the cab, between a pin and ground. Turning it on arms, and while it is off nothing else can."""

import logging
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from edgeweed.config.board import BoardSettings
from edgeweed.control.commands import Arm, Disarm
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.safety import State
from edgeweed.core.errors import InputError, first_line
from edgeweed.link import pins
from edgeweed.runtime.cycle import ControlCycle

log = logging.getLogger(__name__)

OFF_AFTER_S, ON_AFTER_S = 0.02, 0.1  # how long a level must last, so that neither bounce nor a spike counts
# Arming clears a fault, so it must be meant. A loose wire that makes contact again sooner than this does not arm.
LEAST_OFF_S = 0.5
_LONGEST_GAP_S = 0.25  # between two readings; over a longer one, nothing is known of how steady the level was
_NOT_MEANT = "it is on, but has not armed; turn it off for a second, and on again"


class CabSwitch:
    """Call `poll` on the control thread, before each turn of the cycle. `is_closed` reads the contact."""

    def __init__(self, cycle: ControlCycle, is_closed: Callable[[], bool]) -> None:
        self._cycle, self._is_closed = cycle, is_closed
        self._read_host_s = self._changed_host_s = cycle.clock()
        self._error: str | None = None
        self._is_on = self._level = self._read()
        self._off_for_s, self._not_meant = 0.0, self._is_on
        cycle.other_troubles["cab switch"] = lambda: self._error or (_NOT_MEANT if self._not_meant else None)
        self._set_interlock()

    def poll(self) -> None:
        level, now_s = self._read(), self._cycle.clock()
        if level != self._level or (level and now_s - self._read_host_s > _LONGEST_GAP_S):
            self._level, self._changed_host_s = level, now_s
        self._read_host_s, held_s = now_s, now_s - self._changed_host_s
        if not level:
            self._off_for_s = -math.inf if self._error else max(self._off_for_s, held_s)
        if level != self._is_on and held_s >= (ON_AFTER_S if level else OFF_AFTER_S):
            self._turn(level)
        if self._is_on:
            self._off_for_s = 0.0
        self._not_meant &= self._cycle.status.state not in (State.ARMING, State.ARMED)

    def _turn(self, on: bool) -> None:
        self._is_on, self._not_meant = on, on and self._off_for_s < LEAST_OFF_S
        self._set_interlock()
        if not self._not_meant:
            self._cycle.submit(Arm() if on else Disarm()).add_done_callback(log_refusal)

    def _set_interlock(self) -> None:
        self._cycle.interlock = None if self._is_on else Cause(Reason.SWITCH_OFF)

    def _read(self) -> bool:
        try:
            level, self._error = self._is_closed(), None
        except OSError as error:
            level, self._error = False, f"its pin cannot be read ({first_line(error)}), so it counts as off"
        return level


def log_refusal(answer: "Future[Cause | None]") -> None:
    if refusal := answer.result():
        log.warning("it will not arm: %s", refusal)


@contextmanager
def cab_switch(board: BoardSettings, cycle: ControlCycle) -> Iterator[CabSwitch | None]:
    """None where the config names no pin for one."""
    if (pin := board.switch_pin) is None:
        yield None
        return
    try:
        request = pins.request_switch(board.chip, pin)
    except InputError as error:
        raise InputError(f"[board] switch_pin: {error}") from None
    with request:
        yield CabSwitch(cycle, lambda: bool(request.get_value(pin).value))
