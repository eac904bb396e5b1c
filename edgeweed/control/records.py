"""What a `Weeder` took in and gave out, in order. Feeding a new one the same gives the same pulses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from edgeweed.config.robot import Config
from edgeweed.control.area_accounts import Block
from edgeweed.core.gate import Closure
from edgeweed.core.motion import Motion
from edgeweed.core.orders import BoardReport, LinkTiming, Orders
from edgeweed.core.placement import EXACT, ErrorBound, Placement
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants
from edgeweed.link.nmea import Position


@dataclass(frozen=True)
class SightingRecord:
    plants: Plants
    exposed_host_s: float
    camera: int
    epoch: int  # the odometer's
    placement: Placement
    classes: tuple[str, ...] = ()  # those of `plants.by_class` that a tool needs

    @property
    def motion(self) -> Motion | None:
        return self.placement.motion


@dataclass(frozen=True)
class StepRecord:
    host_s: float
    others_healthy: bool  # the cameras, the model and the board were fit to arm
    epoch: int
    motion: Motion | None
    arming_wanted: bool
    held: str | None  # only while every tool is
    fault: str | None
    orders: Orders  # the planner's, so without those of a lane test
    bound: ErrorBound = EXACT  # of the motion
    link: LinkTiming | None = None  # where any has been measured
    closures: tuple[tuple[Closure, ...], ...] = ()  # for each tool, where there is a gate
    speed_doubted: bool = False


@dataclass(frozen=True)
class CommandRecord:
    command: Literal["arm", "disarm", "fault"]
    reason: str = ""


@dataclass(frozen=True)
class PlantCounts:
    """What a point tool has decided since its last such entry."""

    host_s: float
    tool: int  # its place in the config
    counts: Mapping[str, int]  # plants offered and cancelled, and the rest by why they were left


@dataclass(frozen=True)
class StageTimings:
    camera: int
    stages_s: dict[str, float]


@dataclass(frozen=True)
class LogLine:
    level: int  # as in `logging`
    text: str


# A Frame comes just before its SightingRecord, and a Config follows each tuning.
Entry = (
    Frame
    | SightingRecord
    | StepRecord
    | CommandRecord
    | Config
    | Block
    | PlantCounts
    | StageTimings
    | BoardReport
    | Position
    | LogLine
)
Journal = Callable[[Entry], None]  # it runs on the control thread, so it must never wait
