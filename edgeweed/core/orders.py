"""What the control step asks of the valves, and what it hears back."""

from collections.abc import Sequence
from dataclasses import dataclass

from edgeweed.core.targets import Target

TICK_S = 0.01  # the longest time between two control steps

Edge = tuple[float, int, bool]  # host_s, lane, and whether it was switched on


@dataclass(frozen=True)
class Pulse:
    """When the board is to switch a lane on and off. Pulses that touch or overlap in a lane make one longer pulse."""

    lane: int
    start_host_s: float
    end_host_s: float


@dataclass(frozen=True)
class Orders:
    """What one control step asks of the board."""

    armed: bool = False
    cancel: bool = False  # close the open lanes and drop the pulses to come
    pulses: Sequence[Pulse] = ()  # whose lanes are the board's outputs
    targets: Sequence[Target] = ()  # for point tools, which are not on the board; `cancel` voids those still to arrive


@dataclass(frozen=True)
class LinkTiming:
    """What has been measured of the link to the board. The defaults add nothing to what the config implies."""

    slot_s: float = 0.0  # the least time between two commands
    late_s: float = 0.0  # an edge may land this much later than planned
    early_s: float = 0.0
    advice: str | None = None  # what a poor link costs, and the mend


@dataclass(frozen=True)
class BoardReport:
    """The board's state, and what it has done since the last report."""

    ready: bool = False
    trouble: str | None = None  # why it is not ready
    fault: str | None = None  # what has closed it since it was last armed
    bridge_lost: str | None = None  # how the bridge was lost, and what became of the valves
    stop_pressed: bool = False  # the emergency stop is pressed, or was since the last report
    found_stopped: str | None = None  # why the board had stopped itself before this start
    open_lanes: Sequence[int] = ()
    dropped: int = 0  # all the pulses so far that were over before they could start
    switched: Sequence[Edge] = ()
    counts: Sequence[tuple[float, int]] = ()  # host_s, and the encoder's wrapping count
    timing: LinkTiming = LinkTiming()
