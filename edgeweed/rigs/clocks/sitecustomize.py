"""On PYTHONPATH, this changes the clocks of every Python process that starts. See `edgeweed.rigs.clock_settings`."""

import os
import select
import time
from typing import Any

_true_wall_ns, _true_monotonic, _true_sleep, _true_select = time.time_ns, time.monotonic, time.sleep, select.select
_SLOWER = float(os.environ.get("RIG_CLOCK_SLOWER", 1))
_OFFSET_S = float(os.environ.get("RIG_CLOCK_OFFSET_S", 0))


def _stepping_ns() -> int:
    """It steps by an hour every 250 ms, back and forth."""
    return _true_wall_ns() + 3600 * 10**9 * (time.monotonic_ns() // 250_000_000 % 3 - 1)


class _SlowMonotonic:
    """It is no function, because pyserial keeps it in a class, where a function would become a method."""

    def __call__(self) -> float:
        return _true_monotonic() / _SLOWER + _OFFSET_S


def _slow_select(readers: Any, writers: Any, errors: Any, timeout_s: float | None = None) -> Any:
    return _true_select(readers, writers, errors, timeout_s and timeout_s * _SLOWER)


if os.environ.get("RIG_CLOCK_STEPS"):
    vars(time).update(time_ns=_stepping_ns, time=lambda: _stepping_ns() / 1e9)
if _SLOWER != 1 or _OFFSET_S:
    vars(time).update(monotonic=_SlowMonotonic(), sleep=lambda s: _true_sleep(s * _SLOWER))
    vars(select).update(select=_slow_select)
if os.environ.get("RIG_CLOCK_SLOWS_WAITS"):
    import threading  # only now, since it keeps the clock that it finds

    _true_wait = threading.Event.wait
    threading.Event.wait = lambda self, timeout=None: _true_wait(self, timeout and timeout * _SLOWER)  # type: ignore[method-assign]
