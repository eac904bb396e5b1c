"""The host's clock. It is monotonic, and the same in every process on the machine."""

from collections.abc import Callable
from time import monotonic, sleep

Clock = Callable[[], float]  # `now_s`, or a simulation's own


def now_s() -> float:
    return monotonic()


def sleep_until(host_s: float) -> None:
    while (early_s := host_s - now_s()) > 0:
        sleep(early_s)
