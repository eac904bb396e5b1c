"""Clocks for tests of real processes: one that runs slow, and a wall clock that steps."""

import contextlib
import os
import time
from collections.abc import Iterator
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
def slow_clock() -> Iterator[None]:
    """Run edgeweed's clock at a quarter of its rate, here and in every process that is started meanwhile.

    A test of real processes checks what happens and in what order, so a busy machine must not trip a 200 ms cut-off.
    """
    slow = {"monotonic": lambda: time.monotonic() / _SLOWER, "sleep": lambda seconds: time.sleep(seconds * _SLOWER)}
    environment = _with_our_clocks() | {"RIG_CLOCK_SLOWER": str(_SLOWER)}
    with mock.patch.dict(vars(clock), slow), mock.patch.dict(os.environ, environment):
        yield


def _with_our_clocks() -> dict[str, str]:
    paths = str(Path(__file__).with_name("clocks")), os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
