"""Clocks for tests of real processes: one that runs slow, and a wall clock that steps."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest import mock

from edgeweed.core import clock

_SLOWER = 4


def stepping_wall_clock() -> dict[str, str]:
    """For a process's environment."""
    return _with_our_clocks() | {"RIG_CLOCK_STEPS": "1"}


def offset_clock(offset_s: float) -> dict[str, str]:
    """For the environment of a process that stands for another computer."""
    return _with_our_clocks() | {"RIG_CLOCK_OFFSET_S": str(offset_s)}


@contextlib.contextmanager
def slow_clock(slower: float = _SLOWER) -> Iterator[None]:
    """Run edgeweed's clock so many times slower, here and in every process that is started meanwhile.

    A test of real processes checks what happens and in what order, so a busy machine must not trip a 200 ms cut-off.
    """
    slow = {"monotonic": lambda: time.monotonic() / slower, "sleep": lambda seconds: time.sleep(seconds * slower)}
    environment = _with_our_clocks() | {"RIG_CLOCK_SLOWER": str(slower)}
    with mock.patch.dict(vars(clock), slow), mock.patch.dict(os.environ, environment):
        yield


@contextlib.contextmanager
def paced(arguments: Sequence[str]) -> Iterator[list[str]]:
    """For a benchmark, whose other arguments this yields. `slow` or `slow=8` among them slows the clocks for it.

    The control thread's wait is slowed too, so that it steps as often in a slowed second as it does in a true one.
    """
    words = [word for word in arguments if word.partition("=")[0] == "slow"]
    with contextlib.ExitStack() as stack:
        for word in words[:1]:
            stack.enter_context(slow_clock(float(word.partition("=")[2] or _SLOWER)))
            stack.enter_context(mock.patch.dict(os.environ, RIG_CLOCK_SLOWS_WAITS="1"))
        yield [word for word in arguments if word not in words]


def _with_our_clocks() -> dict[str, str]:
    paths = str(Path(__file__).with_name("clocks")), os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
