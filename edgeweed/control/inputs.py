"""What a `Weeder` is told of the world, besides sightings and motion. These are facts; it draws the conclusions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from edgeweed.config.robot import Config
from edgeweed.config.tuning import Knob, knobs
from edgeweed.control.reasons import Cause
from edgeweed.core.orders import BoardReport
from edgeweed.core.vision.plants import Role
from edgeweed.odometry.fusion.report import NOT_CHECKED, RigReport


@dataclass(frozen=True)
class Equipment:
    """What holds for the whole run."""

    backend: str = "none"
    gives_scores: bool = False
    weighs_crop: bool = False  # a semantic model that gives crop's probability
    model: str = ""  # its name, or none for `green`
    protected: tuple[str, ...] = ()  # class names
    treated: tuple[str, ...] = ()
    crop_treated: tuple[str, ...] = ()  # the model's own crop, which the config has made a weed
    crop_share: float | None = None  # of the plants' area, as it is to be expected; None where nothing says
    dry_run: bool = False  # no valve is connected
    measures_speed: bool = True
    speed_from_board: bool = False  # the speed comes only once a board has started
    recorded_source: bool = False  # a camera is a video or a folder of photos
    role_error: str | None = None  # a class is not known to be crop, weed or neither
    unsafe_wiring: Cause | None = None  # of the devices that the run opens
    roles: Mapping[str, Role] = field(default_factory=dict)  # of each of the model's classes

    def knobs(self, config: Config) -> list[Knob]:
        """The keys that can be tuned while this model runs."""
        return knobs(config, self.gives_scores, self.weighs_crop)


@dataclass(frozen=True)
class CameraReport:
    name: str = ""
    trouble: str | None = None
    ended: bool = False  # it is a recording, and has been played
    count: int = 0  # the frames that it has given
    period_s: float | None = None


@dataclass(frozen=True)
class BadOutputs:
    """An unbroken series of one camera's frames for which the model gave nonsense."""

    first_host_s: float
    last_host_s: float
    cause: str


@dataclass(frozen=True)
class ModelReport:
    busy_since_host_s: float | None = None
    compiling: bool = False  # that is what it is busy with
    answered: frozenset[int] = frozenset()  # the cameras whose last frame gave a result
    bad: Mapping[int, BadOutputs] = field(default_factory=dict)  # by camera, until it gives a result again
    last_bad: BadOutputs | None = None
    bad_count: int = 0


@dataclass(frozen=True)
class Inputs:
    """For one step."""

    board: BoardReport
    cameras: tuple[CameraReport, ...]
    model: ModelReport
    speed_port_trouble: str | None = None
    other_troubles: Mapping[str, str | None] = field(default_factory=dict)  # by subject; none of them closes a lane
    rig: RigReport = NOT_CHECKED
    speed_doubted: bool = False  # a camera contradicts the speed source, on the speed or on the direction
    field_summary: Mapping[str, Any] | None = None  # only to be shown; the field closes lanes as a gate
