"""What a point tool is told of one plant."""

from dataclasses import dataclass
from typing import Literal

StemSource = Literal["keypoint", "shape", "box"]


@dataclass(frozen=True)
class Target:
    """At `arrives_host_s` the plant's stem is within `error_mm` of the spot on the tool's line at `left_mm`."""

    id: int  # its own among this tool's; it rises, with gaps for plants that were not offered
    tool: str
    name: str  # of its class
    area_mm2: float
    radius_mm: float  # from the stem to its farthest leaf
    arrives_host_s: float
    left_mm: float  # from the tool's middle
    error_mm: float
    offered_host_s: float
    ahead_mm: float  # the distance still to drive at `offered_host_s`
    x_mm: float  # the stem in the odometer's frame, which drifts
    y_mm: float
    stem_from: StemSource
