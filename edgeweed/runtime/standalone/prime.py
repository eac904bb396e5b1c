"""Priming from a terminal. A key that is held repeats, and each repeat renews the lease."""

import os
import select
import termios
import tty
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from edgeweed.control.commands import EndPrime, Prime
from edgeweed.control.prime import PRIME_LEASE_S
from edgeweed.control.reasons import Reason
from edgeweed.control.safety import State
from edgeweed.core.clock import now_s
from edgeweed.runtime.standalone.standstill import StandstillRun

_REPEATS = 3  # within one lease, before anything opens, since a keyboard pauses before it starts to repeat
_PRESS = "space bar"

Key = Callable[[], bool | None]  # whether it has repeated since it was last asked; None once the user wants to leave


@contextmanager
def space_bar(terminal: int) -> Iterator[Key]:
    def has_repeated() -> bool | None:
        if not select.select([terminal], [], [], 0)[0]:
            return False
        with suppress(OSError):  # a terminal that has hung up
            if set(os.read(terminal, 4096)) == set(b" "):
                return True
        return None

    before = termios.tcgetattr(terminal)
    tty.setcbreak(terminal)
    try:
        yield has_repeated
    finally:
        with suppress(termios.error):
            termios.tcsetattr(terminal, termios.TCSAFLUSH, before)


class StandalonePrime(StandstillRun):
    name = "priming"

    def run(self, key: Key, tool: str | None, lanes: tuple[int, ...] | None, ready: Callable[[], None]) -> float:
        """One press. `ready` is called when the key may be held. Returns the seconds for which the valves were open."""
        safety, command = self._safety, Prime(press=_PRESS, tool=tool, lanes=lanes)
        with self._ready_board():
            ready()
            if not self._wait_until_held(key):
                return 0.0
            self._check_start(safety.prime(command, now_s(), self._not_still))
            while safety.state == State.TESTING:
                if (repeated := key()) is None:
                    safety.end_prime(EndPrime(_PRESS))
                elif repeated:
                    safety.prime(command, now_s(), self._not_still)
                self._step()
        progress = safety.prime_progress
        assert progress
        if progress.failure and progress.failure.reason not in (Reason.PRIME_LAPSED, Reason.PRIME_TOO_LONG):
            self._check_end(progress.failure)
        return progress.seconds

    def _wait_until_held(self, key: Key) -> bool:
        repeats_host_s = deque[float](maxlen=_REPEATS)
        while len(repeats_host_s) < _REPEATS or repeats_host_s[0] < now_s() - PRIME_LEASE_S:
            self._step()
            if (repeated := key()) is None:
                return False
            if repeated:
                repeats_host_s.append(now_s())
        return True
