"""One simulated drive: the field, the driving, and how the robot truly differs from its config."""

import math
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from edgeweed.config.robot import Config
from edgeweed.config.tool import BoardSettings
from edgeweed.core.errors import InputError
from edgeweed.core.settings import Settings, validate
from edgeweed.core.vision.light import condition_names
from edgeweed.datasets.dataset import Dataset
from edgeweed.evaluation.shots import STRAIGHT
from edgeweed.sim import field
from edgeweed.sim.camera import Ground
from edgeweed.sim.drive import Drive, cruising, slalom, stopping
from edgeweed.sim.lighting import Lighting
from edgeweed.sim.tiles import TiledField
from edgeweed.sim.world import SensorErrors, World

MAX_DRIVE_S = 3600.0
MAX_FIELD_M2 = 2000.0
_ARMING_S = 1.6  # for a board's clock to be measured
_BESIDE_MM = 150.0  # of field on each side of the tool, whose crop has a buffer too
_BEYOND_MM = 1500.0
_SHORTEST_STRETCH_M = 1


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

    swing_percent: float = Field(0, ge=0, le=90)
    stop_every_m: float | None = Field(None, ge=0.5)
    reverse_m: float = Field(0, ge=0, le=100)
    accel_m_s2: float = Field(0.5, ge=0.05, le=5)
    turn_radius_m: float | None = Field(None, ge=0.5, le=1000)

    slip_percent: float = Field(0, ge=-50, le=50)
    speed_noise_m_s: float = Field(0, ge=0, le=1)
    odometry_delay_ms: float = Field(0, ge=0, le=1000)

    fps: float | None = Field(None, ge=0.1, le=1000)
    camera_ms: float = Field(20, ge=0, le=2000)
    inference_ms: float = Field(10, ge=0, le=4000)
    exposure_ms: float = Field(0, ge=0, le=50)
    drop_percent: float = Field(0, ge=0, le=100)
    tilt_deg: float = Field(0, ge=-45, le=45)
    distortion: float = Field(0, ge=-0.5, le=0.5)
    lose_camera: int | None = Field(None, ge=1)

    valve_lag_ms: float = Field(0, ge=-200, le=500)
    shortest_pulse_ms: float | None = Field(None, ge=1, le=1000)
    nozzle_width_mm: float | None = Field(None, ge=1, le=4000)


def make_scenario(**options: Any) -> Scenario:
    try:
        scenario = Scenario(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        option = "--" + str(fault["loc"][0]).replace("_", "-")
        raise InputError(f"{option} {fault['input']}: {fault['msg'].replace('Input', 'it', 1)}") from None
    if scenario.reverse_m and not scenario.stop_every_m:
        raise InputError("--reverse-m is how far to back up at each stop; add --stop-every-m")
    if scenario.swing_percent and scenario.stop_every_m:
        raise InputError("--swing-percent and --stop-every-m are two ways to drive; give one")
    if scenario.light is not None:
        if scenario.true_masks:
            raise InputError("--light has no effect with --true-masks, which never looks at a picture; give one")
        if scenario.metres < _SHORTEST_STRETCH_M * (count := len(condition_names(scenario.light))):
            raise InputError(f"--light has {count} conditions; give --metres {_SHORTEST_STRETCH_M * count} or more")
    for key in ("weeds_m2", "weed_mm") if scenario.data else ("mm_per_px",):
        if key in options:
            kind = "a drawn field; leave it or --data out" if scenario.data else "a field of photos; add --data"
            raise InputError(f"--{key.replace('_', '-')} is for {kind}")
    return scenario


def as_simulated(config: Config) -> Config:
    """A dry run's config has no board, so it is given the best."""
    if config.board.kind != "none":
        return config
    return config.model_copy(update={"board": validate(BoardSettings, {"kind": "edgeweed", "port": "simulated"})})


def make_world(config: Config, scenario: Scenario, data: Dataset | None) -> tuple[World, float, float]:
    """With it come the distance from which weeds count, and the time at which the drive ends."""
    tool, m_s = config.tool, scenario.speed_m_s
    if (scenario.lose_camera or 0) > len(config.camera):
        raise InputError(f"--lose-camera {scenario.lose_camera}: the config has {len(config.camera)}, counted from 1")
    width_mm = tool.width_mm + 2 * _BESIDE_MM
    if scenario.metres * width_mm / 1000 * max(1, scenario.weeds_m2 / 50) > MAX_FIELD_M2:
        raise InputError(
            f"the field would be over {MAX_FIELD_M2:g} m2, or hold over 100,000 weeds; give fewer --metres"
        )
    sight_mm = max(camera.ahead_mm + camera.view_width_mm for camera in config.camera)
    from_mm = 100.0 * math.ceil((sight_mm + 1000 * m_s * _ARMING_S) / 100)
    to_mm = from_mm + 1000 * scenario.metres
    end_mm, course = to_mm + sight_mm + _BEYOND_MM, STRAIGHT
    if scenario.turn_radius_m:
        course = slalom(1000 * scenario.turn_radius_m, from_mm, end_mm, config.odometry.axle_ahead_mm)
    if scenario.stop_every_m:
        profile = stopping(m_s, scenario.accel_m_s2, from_mm / 1000, scenario.stop_every_m, scenario.reverse_m)
    else:
        profile = cruising(m_s, scenario.swing_percent / 100)
    seconds = to_mm / 1000 / m_s + 1
    while (until_s := (drive := Drive(profile, min(seconds, MAX_DRIVE_S), course)).first_reaches_s(to_mm)) > min(
        seconds, MAX_DRIVE_S
    ) - 1:
        if seconds > MAX_DRIVE_S:
            raise InputError(f"the drive would take over {MAX_DRIVE_S:g} s; give fewer --metres or a higher speed")
        seconds *= 2

    ground: Ground
    if data:
        ground = TiledField(data, scenario.mm_per_px, scenario.seed, course, (from_mm, end_mm, width_mm))
    else:  # the run-up is sown apart, so that the field is the same at every speed
        extents_mm = (0.0, from_mm - 200, width_mm), (from_mm, end_mm, width_mm)
        sown = (
            field.sow(course, extent_mm, scenario.weeds_m2, scenario.weed_mm, (scenario.seed, part))
            for part, extent_mm in enumerate(extents_mm)
        )
        ground = field.Field([plant for plants in sown for plant in plants])
    world = World(_true_config(config, scenario), ground, drive, _flaws(scenario))
    if scenario.light:
        world.lighting = Lighting(condition_names(scenario.light), from_mm, to_mm, scenario.seed)
    return world, from_mm, until_s


def _true_config(config: Config, scenario: Scenario) -> Config:
    tool = config.tool
    valves = {
        "open_ms": max(0.0, tool.open_ms + scenario.valve_lag_ms),
        "close_ms": max(0.0, tool.close_ms + scenario.valve_lag_ms),
        "min_on_ms": scenario.shortest_pulse_ms or tool.min_on_ms,
        "nozzle_width_mm": scenario.nozzle_width_mm or tool.nozzle_width_mm,
    }
    return config.model_copy(update={"tool": tool.model_copy(update=valves)})


def _flaws(scenario: Scenario) -> SensorErrors:
    return SensorErrors(
        slip=scenario.slip_percent / 100,
        speed_noise_m_s=scenario.speed_noise_m_s,
        odometry_delay_s=scenario.odometry_delay_ms / 1000,
        tilt_deg=scenario.tilt_deg,
        distortion=scenario.distortion,
        exposure_s=scenario.exposure_ms / 1000,
        dropped_frames=scenario.drop_percent / 100,
        seed=scenario.seed,
    )
