"""What the control step took in and gave out, in order. Feeding a new controller the same gives the same pulses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from edgeweed.actuation.orders import Orders
from edgeweed.core.frame import Frame
from edgeweed.core.plants import Plants
from edgeweed.core.pose import Motion
from edgeweed.link.nmea import Position
from edgeweed.runtime.config import Config
from edgeweed.runtime.ledger import Block


@dataclass(frozen=True)
class Seen:
    plants: Plants
    exposed_host_s: float
    camera: int
    epoch: int  # the odometer's
    motion: Motion | None


@dataclass(frozen=True)
class Stepped:
    host_s: float
    others_healthy: bool
    epoch: int
    motion: Motion | None
    arming_wanted: bool
    held: str | None
    fault: str | None
    orders: Orders


@dataclass(frozen=True)
class Told:
    command: Literal["arm", "disarm", "fault"]
    reason: str = ""


@dataclass(frozen=True)
class Timed:
    camera: int
    stages_s: dict[str, float]


@dataclass(frozen=True)
class BoardReport:
    switched: Sequence[tuple[float, int, bool]]  # host_s, lane, on
    dropped: int  # pulses so far that were over before they could start
    trouble: str | None


@dataclass(frozen=True)
class Logged:
    level: int  # as in `logging`
    text: str


# A Frame comes just before its Seen. A Config is the tuned one.
Entry = Frame | Seen | Stepped | Told | Config | Block | Timed | BoardReport | Position | Logged
Journal = Callable[[Entry], None]  # it runs on the control thread, so it must never wait
