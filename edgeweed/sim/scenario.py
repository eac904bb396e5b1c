"""One simulated drive: the field, the driving, and how the robot truly differs from its config."""

import math
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError
from edgeweed.core.settings import Settings
from edgeweed.core.vision.light import condition_names
from edgeweed.sim.globe import Globe
from edgeweed.sim.receiver import FixKind, OutageKind

MAX_DRIVE_S = 3600.0
_SHORTEST_STRETCH_M = 1
_MOST_LATITUDE_DEG = 85
_OF_A_DRAWN_FIELD = ("weeds_m2", "weed_mm", "soil", "spacing_mm", "crop_mm", "lopsided_percent")
_NEEDS = {"laps": "ring_radius_m", "weave_mm": "ring_radius_m", "heading_deg": "start", "outage_fix": "outage_s"}
_NOT_ON_A_RING = ("metres", "turn_radius_m", "side_slip_deg", "light")


class Scenario(Settings):
    """Each key is an option of `edgeweed sim`, which says what it means."""

    metres: float = Field(30, ge=1, le=2000)
    speed_m_s: float = Field(1.5, ge=0.05, le=15)
    seed: int = Field(0, ge=0)
    true_masks: bool = False
    light: str | None = None

    data: Path | None = None
    mm_per_px: float = Field(0.5, ge=0.02, le=20)
    weeds_m2: float = Field(22, ge=0, le=500)
    weed_mm: float | None = Field(None, ge=2, le=200)
    min_weed_mm2: float = Field(0, ge=0)
    soil: Path | None = None
    spacing_mm: float = Field(280, ge=50, le=5000)
    crop_mm: float | None = Field(None, ge=5, le=400)
    lopsided_percent: float | None = Field(None, ge=0, le=100)

    from_rest: bool = False
    swing_percent: float = Field(0, ge=0, le=90)
    stop_every_m: float | None = Field(None, ge=0.5)
    reverse_m: float = Field(0, ge=0, le=100)
    accel_m_s2: float = Field(0.5, ge=0.05, le=5)
    turn_radius_m: float | None = Field(None, ge=0.5, le=1000)
    axle_error_mm: float = Field(0, ge=-5000, le=5000)
    side_slip_deg: float = Field(0, ge=-15, le=15)
    ring_radius_m: float | None = Field(None, ge=2, le=100)
    laps: float = Field(2.4, ge=0.1, le=10)
    weave_mm: float = Field(100, ge=0, le=200)

    slip_percent: float = Field(0, ge=-50, le=50)
    speed_noise_m_s: float = Field(0, ge=0, le=1)
    odometry_delay_ms: float = Field(0, ge=0, le=1000)

    gga: bool = False
    smoothing_s: float = Field(0, ge=0, le=5)
    wild_fix_m_s: float = Field(0, ge=-20, le=20)
    step_knots: float = Field(0.001, ge=0.001, le=1)
    estimated_s: float = Field(0, ge=0, le=MAX_DRIVE_S)
    course: Literal["true", "empty", "smoothed", "heading"] = "true"

    start: str | None = None
    heading_deg: float = Field(90, ge=0, le=360)
    fix: FixKind | None = None
    no_gst: bool = False
    fix_error_times: float = Field(1, ge=0, le=100)
    outage_s: float = Field(0, ge=0, le=MAX_DRIVE_S)
    outage_fix: OutageKind = "none"
    antenna_ahead_error_mm: float = Field(0, ge=-10_000, le=10_000)
    antenna_left_error_mm: float = Field(0, ge=-10_000, le=10_000)

    fps: float | None = Field(None, ge=0.1, le=1000)
    camera_ms: float | None = Field(None, ge=0, le=2000)
    jitter_ms: float = Field(0, ge=0, le=200)
    held_up_ms: float = Field(0, ge=0, le=1000)
    inference_ms: float = Field(10, ge=0, le=4000)
    exposure_ms: float = Field(0, ge=0, le=50)
    drop_percent: float = Field(0, ge=0, le=100)
    tilt_deg: float = Field(0, ge=-45, le=45)
    distortion: float = Field(0, ge=-0.5, le=0.5)
    lose_camera: int | None = Field(None, ge=1)
    turn_camera_deg: float = Field(0, ge=-180, le=180)
    mirror_camera: bool = False
    swap_cameras: bool = False
    view_error_percent: float = Field(0, ge=-70, le=200)
    cropped_mode_percent: float = Field(0, ge=0, le=70)
    boom_swing_mm: float = Field(0, ge=0, le=1000)

    valve_lag_ms: float = Field(0, ge=-200, le=500)
    close_lag_ms: float = Field(0, ge=-200, le=500)
    shortest_pulse_ms: float | None = Field(None, ge=1, le=1000)
    nozzle_width_mm: float | None = Field(None, ge=1, le=4000)
    reply_held_ms: float = Field(0, ge=0, le=200)
    lost_commands_percent: float = Field(0, ge=0, le=50)

    @property
    def drive_m(self) -> float:
        return self.laps * math.tau * self.ring_radius_m if self.ring_radius_m else self.metres

    def globe(self) -> Globe | None:
        """Where `start` puts the drive."""
        if self.start is None:
            return None
        try:
            latitude_deg, longitude_deg = map(float, self.start.split(","))
        except ValueError:
            latitude_deg = longitude_deg = math.nan
        if not (abs(latitude_deg) <= _MOST_LATITUDE_DEG and abs(longitude_deg) <= 180):
            raise InputError(f"--start {self.start}: give the latitude and longitude in degrees, such as 52.01,-0.75")
        return Globe(latitude_deg, longitude_deg, self.heading_deg)

    def starts_at_rest(self, config: Config) -> bool:
        """As a real drive does. It takes longer, so it is left out where nothing shows only at a change of speed."""
        delayed = self.camera_ms is not None or self.odometry_delay_ms or self.smoothing_s or self.gga
        unknown = any(camera.latency_ms is None and not camera.has_own_stamps for camera in config.camera)
        return bool(self.from_rest or delayed or unknown or "step_knots" in self.model_fields_set)


def option_of(key: str) -> str:
    return "--" + key.replace("_", "-")


def make_scenario(**options: Any) -> Scenario:
    try:
        scenario = Scenario(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        option = option_of(str(fault["loc"][0]))
        raise InputError(f"{option} {fault['input']}: {fault['msg'].replace('Input', 'it', 1)}") from None
    if scenario.reverse_m and not scenario.stop_every_m:
        raise InputError("--reverse-m is how far to back up at each stop; add --stop-every-m")
    if scenario.swing_percent and scenario.stop_every_m:
        raise InputError("--swing-percent and --stop-every-m are two ways to drive; give one")
    for key, needed in _NEEDS.items():
        if key in options and not getattr(scenario, needed):
            raise InputError(f"{option_of(key)} means nothing alone; add {option_of(needed)}")
    for key in (key for key in _NOT_ON_A_RING if scenario.ring_radius_m and key in options):
        raise InputError(f"{option_of(key)} is not for a ring, which is driven for its --laps; leave one out")
    scenario.globe()
    if scenario.light is not None:
        if scenario.true_masks:
            raise InputError("--light has no effect with --true-masks, which never looks at a picture; give one")
        if scenario.metres < _SHORTEST_STRETCH_M * (count := len(condition_names(scenario.light))):
            raise InputError(f"--light has {count} conditions; give --metres {_SHORTEST_STRETCH_M * count} or more")
    for key in _OF_A_DRAWN_FIELD if scenario.data else ("mm_per_px",):
        if key in options:
            kind = "a drawn field; leave it or --data out" if scenario.data else "a field of photos; add --data"
            raise InputError(f"{option_of(key)} is for {kind}")
    return scenario
