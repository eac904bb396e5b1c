"""The hand-over between threads, where the newest value wins."""

import threading
from typing import Generic, TypeVar

T = TypeVar("T")


class LatestMailbox(Generic[T]):
    """Holds one value from each sender. `put` never waits: it replaces that sender's value if nobody took it."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._values: dict[int, T] = {}  # a replaced value keeps its place in the queue

    def put(self, value: T, sender: int = 0) -> None:
        with self._changed:
            self._values[sender] = value
            self._changed.notify()

    def peek(self, sender: int = 0) -> T | None:
        """That sender's value, if it is still waiting."""
        return self._values.get(sender)

    def take(self, timeout_s: float) -> T | None:
        """From the sender that has waited longest, so that a fast one cannot crowd a slow one out."""
        with self._changed:
            self._changed.wait_for(lambda: self._values, timeout_s)
            return self._values.pop(next(iter(self._values))) if self._values else None
