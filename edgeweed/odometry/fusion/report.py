"""What the fusion has found out about the rig. These are facts; the control step draws the conclusions."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from edgeweed.core.placement import EXACT, ErrorBound


class CameraFlaw(Enum):
    """One that cannot be corrected. The camera's frames are kept off the map for as long as it lasts."""

    BACKWARD = "backward"
    TURNED = "turned"
    MIRRORED = "mirrored"
    SWAPPED = "swapped"
    DISAGREES = "disagrees"
    TOO_LATE = "too late"


@dataclass(frozen=True)
class CameraCheck:
    """A figure is None until it has been measured."""

    flaw: CameraFlaw | None = None
    untracked_mm: float = 0.0  # driven since the ground was last followed in its picture
    stamped: bool = True  # its driver gives the time of each exposure
    scale: float | None = None  # the true width of the view over the stated one, now
    usual_scale: float | None = None  # the same, over the last tens of metres
    late_s: float | None = None  # beyond what the config states
    unknown_delay_s: float = 0.0  # how much later again it may be, for all that the speed source can show
    angle_rad: float | None = None  # of the ground's usual flow: a turned camera, or steady side slip


class CameraTurn(NamedTuple):
    """How far one camera has seen the ground turn, up to its newest frame."""

    exposed_host_s: float
    turned_rad: float
    breaks: int  # two with different counts cannot be compared, since the picture was lost between them


@dataclass(frozen=True)
class RigReport:
    cameras: tuple[CameraCheck, ...] = ()  # empty where nothing is checked
    bound: ErrorBound = EXACT  # of the pose now
    follows_picture: bool = False  # or else the speed source alone
    speed_late_s: float | None = None  # beyond what the config states
    axle_ahead_mm: float | None = None
    side_slip_rad: float | None = None  # to the left
    source_gain: float = 1.0  # the true distance over the speed source's
    turns: tuple[CameraTurn | None, ...] = ()  # by camera, on a boom of several computers


NOT_CHECKED = RigReport()
