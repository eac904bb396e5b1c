"""On PYTHONPATH, this steps Python's wall clock by an hour every 250 ms, back and forth, in every process."""

import time

_true_ns = time.time_ns


def _stepping_ns() -> int:
    return _true_ns() + 3600 * 10**9 * (time.monotonic_ns() // 250_000_000 % 3 - 1)


time.time_ns = _stepping_ns
time.time = lambda: _stepping_ns() / 1e9  # noqa: TID251
