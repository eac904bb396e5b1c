"""Motion from the board's encoder count."""

from edgeweed.odometry.pace import DEFAULT_TOLERANCE, Tolerance
from edgeweed.odometry.reckoner import Reckoner

_WRAP = 1 << 32
_JITTER_S = 0.01  # of a report's time


def counts_between(earlier: int, later: int) -> int:
    """The board's count wraps at 32 bits."""
    return (later - earlier + _WRAP // 2) % _WRAP - _WRAP // 2


class EncoderOdometer(Reckoner):
    name = "the encoder"
    silence = "no encoder counts from the board; check its cable, and that it runs the edgeweed firmware"

    def __init__(self, counts_per_m: float, tolerance: Tolerance = DEFAULT_TOLERANCE) -> None:
        """`counts_per_m` is negative for an encoder that counts down going forward."""
        super().__init__(tolerance)
        self._mm_per_count = 1000 / counts_per_m
        self._count = 0

    def add(self, host_s: float, count: int) -> None:
        counts = counts_between(self._count, count)
        if self._add_step(host_s, counts * self._mm_per_count, abs(self._mm_per_count), _JITTER_S):
            self._count = count
