"""What an operator or a program can ask. Commands are obeyed in the order in which they arrive."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from edgeweed.control.reasons import Cause


@dataclass(frozen=True)
class OpeningCommand:
    """One that can lead to an open valve, and so must not act late."""

    expires_host_s: float = math.inf
    stops_seen: int | None = None  # the status's `stops` when it was asked for; any stop since then overrules it


@dataclass(frozen=True)
class Arm(OpeningCommand):
    """Clear any fault, and arm as soon as the inputs are healthy. It changes nothing while armed."""


@dataclass(frozen=True)
class Click:
    lane: int
    open_s: float


@dataclass(frozen=True)
class StartLaneTest(OpeningCommand):
    """Open each valve in turn, to check the wiring."""

    clicks: tuple[Click, ...] = ()  # if there are any, these are made instead, one after another


@dataclass(frozen=True, kw_only=True)
class Prime(OpeningCommand):
    """Open a spray tool's valves for a moment more. It is sent again and again while a button is held."""

    press: str  # new each time that the button goes down; a press that has ended never starts again
    tool: str | None = None  # its name, where there are several
    lanes: tuple[int, ...] | None = None  # all, unless some are chosen


@dataclass(frozen=True)
class EndPrime:
    """The button was let go. It is never refused."""

    press: str  # so that a `Prime` that it has overtaken on the network starts nothing


@dataclass(frozen=True)
class Disarm:
    """It is never refused."""


@dataclass(frozen=True)
class Latch:
    """A fault that the control step cannot see for itself."""

    fault: Cause


@dataclass(frozen=True)
class Tune:
    """Set keys that `config.tuning` allows: all of them, or none."""

    values: Mapping[str, object]


Command = Arm | StartLaneTest | Prime | EndPrime | Disarm | Latch | Tune
