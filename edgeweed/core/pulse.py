"""One order to one valve."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pulse:
    """When the board is to switch a lane on and off. Pulses that touch or overlap in a lane make one longer pulse."""

    lane: int
    start_host_s: float
    end_host_s: float
