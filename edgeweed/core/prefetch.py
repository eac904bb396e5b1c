"""Work ahead on other threads, and keep the order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


THREADS = min(cores(), 4)


def prefetch(work: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, Future[R]]]:
    """Each item with its result. Only a few are begun before they are asked for, so memory stays small."""
    begun = deque[tuple[T, Future[R]]]()
    with ThreadPoolExecutor(THREADS) as pool:
        for item in items:
            begun.append((item, pool.submit(work, item)))
            if len(begun) > 2 * THREADS:
                yield begun.popleft()
        yield from begun
