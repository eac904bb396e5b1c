"""What the control step asks of the valves."""

from collections.abc import Sequence
from dataclasses import dataclass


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
    pulses: Sequence[Pulse] = ()
