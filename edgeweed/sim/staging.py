"""Make the world that a scenario describes."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgeweed.config.board import MAX_BOARD_OUTPUTS, BoardSettings
from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError, suggest
from edgeweed.core.settings import validate
from edgeweed.core.vision.light import condition_names
from edgeweed.core.vision.plants import Role
from edgeweed.core.vision.roles import class_key
from edgeweed.datasets.dataset import Dataset
from edgeweed.evaluation.shots import STRAIGHT
from edgeweed.evaluation.truth import Course
from edgeweed.sim import field
from edgeweed.sim.boards import BoardFlaws
from edgeweed.sim.camera import Ground, Mount
from edgeweed.sim.drive import Drive, Ring, SlippingCourse, cruising, from_rest, slalom, stopping
from edgeweed.sim.lighting import Lighting
from edgeweed.sim.receiver import ReceiverFlaws
from edgeweed.sim.scenario import MAX_DRIVE_S, Scenario, option_of
from edgeweed.sim.soil import photographed_soil
from edgeweed.sim.sowing import Sowing, sow
from edgeweed.sim.species import classes_of_tools, species_for
from edgeweed.sim.tiles import TiledField
from edgeweed.sim.world import CameraFlaws, SensorErrors, World, receiver_baud

MAX_FIELD_M2 = 2000.0
_ARMING_S = 1.6  # for a board's clock to be measured
_BESIDE_MM = 150.0  # of field on each side of the tool, whose crop has a buffer too
_BEYOND_MM = 1500.0
_OUTPUTS_A_BOARD = 16
_WILD_EVERY_S = 5.0
_ON_BEFORE_S = 5.0  # a receiver is on before the robot's computer, so its queue already stands
_OF_A_RECEIVER = ("gga", "smoothing_s", "wild_fix_m_s", "step_knots", "estimated_s", "course")
_OF_POSITIONS = (
    "start",
    "fix",
    "no_gst",
    "fix_error_times",
    "outage_s",
    "antenna_ahead_error_mm",
    "antenna_left_error_mm",
)
_LOPSIDED_PERCENT = 30.0  # for a point tool, which alone cares where a stem is
_PATH_STEP_MM = 100.0


def as_simulated(config: Config) -> Config:
    """A dry run's config has no board, so it is given the best."""
    if config.board.kind != "none":
        return config
    keys: dict[str, object] = {"port": "simulated"}
    if config.outputs > MAX_BOARD_OUTPUTS:
        outputs = [min(_OUTPUTS_A_BOARD, config.outputs - n) for n in range(0, config.outputs, _OUTPUTS_A_BOARD)]
        keys = {"ports": [f"/simulated/{n}" for n in range(len(outputs))], "outputs": outputs}
    return config.model_copy(update={"board": validate(BoardSettings, {"kind": "edgeweed", **keys})})


def make_world(
    config: Config, scenario: Scenario, data: Dataset | None, roles: Mapping[str, Role] | None = None
) -> tuple[World, float, float]:
    """With it come the distance from which weeds count, and the time at which the drive ends.

    `roles` are those of a model's classes, for the species of a drawn field.
    """
    m_s = scenario.speed_m_s
    _check_flaws(config, scenario)
    width_mm = max(tool.width_mm for tool in config.tools) + 2 * _BESIDE_MM
    if scenario.ring_radius_m:
        width_mm += 2 * scenario.weave_mm
        if width_mm > 1000 * scenario.ring_radius_m:
            raise InputError(f"the ring is too tight for this tool; give --ring-radius-m {width_mm / 1000:.1f} or more")
    if scenario.drive_m * width_mm / 1000 * max(1, scenario.weeds_m2 / 50) > MAX_FIELD_M2:
        raise InputError(
            f"the field would be over {MAX_FIELD_M2:g} m2, or hold over 100,000 weeds; give fewer --metres"
        )
    sight_mm = max(camera.ahead_mm + camera.view_width_mm for camera in config.camera)
    behind_mm = max(tool.behind_mm for tool in config.tools)
    ramp_s = math.pi * m_s / (2 * scenario.accel_m_s2) if scenario.starts_at_rest(config) else 0.0
    from_mm = 100.0 * math.ceil((sight_mm + behind_mm + 1000 * m_s * max(_ARMING_S, ramp_s / 2)) / 100)
    to_mm = from_mm + 1000 * scenario.drive_m
    end_mm, course = to_mm + sight_mm + _BEYOND_MM, STRAIGHT
    axle_ahead_mm = config.odometry.axle_ahead_mm + scenario.axle_error_mm
    if scenario.turn_radius_m:
        course = slalom(1000 * scenario.turn_radius_m, from_mm, end_mm, axle_ahead_mm)
    if scenario.ring_radius_m:
        course = Ring(1000 * scenario.ring_radius_m, end_mm, axle_ahead_mm, scenario.weave_mm, from_mm)
    if scenario.side_slip_deg:
        # A course is laid out only as far as its last bend, and beyond that it would follow the robot's heading.
        course = course if scenario.turn_radius_m else Course([(end_mm, 0.0)], config.odometry.axle_ahead_mm)
        course = SlippingCourse(course, math.radians(scenario.side_slip_deg))
    if scenario.stop_every_m:
        profile = stopping(
            m_s, scenario.accel_m_s2, from_mm / 1000 - m_s * ramp_s / 2, scenario.stop_every_m, scenario.reverse_m
        )
    else:
        profile = cruising(m_s, scenario.swing_percent / 100)
    profile = from_rest(profile, ramp_s) if ramp_s else profile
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
        keys = set(map(class_key, data.classes))
        for name in (name for name in classes_of_tools(config) if class_key(name) not in keys):
            raise InputError(
                f"a tool names {name!r}, and the data set has no such class; {suggest(name, data.classes)}"
            )
    else:  # the run-up is sown apart, so that the field is the same at every speed
        start_mm = from_mm - behind_mm
        extents_mm = [(0.0, start_mm - 200, width_mm), (start_mm, end_mm, width_mm)]
        if scenario.ring_radius_m:  # the run-up is the end of the lap
            extents_mm = [(0.0, course.lap_mm - scenario.spacing_mm / 2, width_mm)]
        ground = _drawn_field(config, scenario, course, extents_mm, roles or {})
    flaws = _flaws(config, scenario, drive.first_reaches_s((from_mm + to_mm) / 2), until_s)
    globe, limits = scenario.globe(), None
    if config.field:
        from edgeweed.sim.limits import FieldShapes, TrueLimits  # shapely is slow to load

        shapes, path_mm = FieldShapes(config.field), course.place(np.arange(from_mm, to_mm, _PATH_STEP_MM))
        globe = globe or shapes.place(path_mm, scenario.seed)
        limits = TrueLimits(shapes, globe, path_mm)
    world = World(_true_config(config, scenario), ground, drive, replace(flaws, globe=globe or flaws.globe))
    world.limits = limits
    if scenario.light:
        world.lighting = Lighting(condition_names(scenario.light), from_mm, to_mm, scenario.seed)
    return world, from_mm, until_s


def _drawn_field(
    config: Config,
    scenario: Scenario,
    course: Course,
    extents_mm: list[tuple[float, float, float]],
    roles: Mapping[str, Role],
) -> field.Field:
    if (lopsided_percent := scenario.lopsided_percent) is None:
        lopsided_percent = _LOPSIDED_PERCENT * any(tool.kind == "point" for tool in config.tools)
    species = species_for(config, roles)
    sowing = Sowing(
        scenario.weeds_m2, scenario.weed_mm, scenario.crop_mm, scenario.spacing_mm, lopsided_percent / 100, species
    )
    sown = (sow(course, extent_mm, sowing, (scenario.seed, part)) for part, extent_mm in enumerate(extents_mm))
    soil = photographed_soil(scenario.soil) if scenario.soil else None
    return field.Field([plant for plants in sown for plant in plants], soil, species)


def _true_config(config: Config, scenario: Scenario) -> Config:
    for index, tool in enumerate(config.tools):
        config = config.with_tool(
            index,
            open_ms=max(0.0, tool.open_ms + scenario.valve_lag_ms),
            close_ms=max(0.0, tool.close_ms + scenario.valve_lag_ms + scenario.close_lag_ms),
            clear_ms=max(0.0, tool.clear_ms + min(0.0, scenario.valve_lag_ms)),
            min_on_ms=scenario.shortest_pulse_ms or tool.min_on_ms,
            nozzle_width_mm=scenario.nozzle_width_mm or tool.nozzle_width_mm,
        )
    return config


def _check_flaws(config: Config, scenario: Scenario) -> None:
    """A flaw that this robot cannot have would give a score that means nothing."""
    cameras, given = config.camera, scenario.model_fields_set
    if (scenario.lose_camera or 0) > len(cameras):
        raise InputError(f"--lose-camera {scenario.lose_camera}: the config has {len(cameras)}, counted from 1")
    if scenario.swap_cameras and len(cameras) < 2:
        raise InputError("--swap-cameras needs a config with two cameras or more")
    if scenario.axle_error_mm and not (scenario.turn_radius_m or scenario.ring_radius_m):
        raise InputError("--axle-error-mm matters only in a bend; add --turn-radius-m")
    if scenario.boom_swing_mm > min(
        each.calibration.height_mm if each.calibration else each.view_width_mm for each in cameras
    ):
        raise InputError(f"--boom-swing-mm {scenario.boom_swing_mm:g} is more than a camera's height; give less")
    if not receiver_baud(config.odometry):
        if config.field:
            raise InputError("[field] cannot be simulated without a receiver; give [odometry] a source of positions")
        for key in (key for key in (*_OF_A_RECEIVER, *_OF_POSITIONS) if key in given and getattr(scenario, key)):
            raise InputError(f"{option_of(key)} is a flaw of an NMEA receiver, and the config has none")


def _flaws(config: Config, scenario: Scenario, halfway_s: float, until_s: float) -> SensorErrors:
    camera = CameraFlaws(
        delay_s=None if scenario.camera_ms is None else scenario.camera_ms / 1000,
        jitter_s=scenario.jitter_ms / 1000,
        held_up_s=scenario.held_up_ms / 1000,
        first=Mount(
            0.0, scenario.view_error_percent / 100, math.radians(scenario.turn_camera_deg), scenario.mirror_camera
        ),
        swapped=scenario.swap_cameras,
        boom_swing_mm=scenario.boom_swing_mm,
        new_mode=(halfway_s, scenario.cropped_mode_percent / 100),
    )
    receiver = ReceiverFlaws(
        gga=scenario.gga,
        on_before_s=_ON_BEFORE_S * scenario.gga,
        smoothing_s=scenario.smoothing_s,
        wild_at_s=tuple(
            _WILD_EVERY_S * (n + 1) for n in range(int(until_s / _WILD_EVERY_S) * bool(scenario.wild_fix_m_s))
        ),
        wild_m_s=scenario.wild_fix_m_s,
        step_knots=scenario.step_knots,
        estimated_s=(halfway_s, halfway_s + scenario.estimated_s) if scenario.estimated_s else None,
        course=scenario.course,
        fix=scenario.fix or ("rtk" if config.field else None),
        gst=not scenario.no_gst,
        understates=scenario.fix_error_times,
        outage_s=(halfway_s, halfway_s + scenario.outage_s) if scenario.outage_s else None,
        outage_fix=scenario.outage_fix,
    )
    return SensorErrors(
        slip=scenario.slip_percent / 100,
        speed_noise_m_s=scenario.speed_noise_m_s,
        odometry_delay_s=scenario.odometry_delay_ms / 1000,
        tilt_deg=scenario.tilt_deg,
        distortion=scenario.distortion,
        exposure_s=scenario.exposure_ms / 1000,
        dropped_frames=scenario.drop_percent / 100,
        seed=scenario.seed,
        camera=camera,
        receiver=receiver,
        antenna_error_mm=complex(scenario.antenna_ahead_error_mm, scenario.antenna_left_error_mm),
        board=BoardFlaws(scenario.reply_held_ms / 1000, scenario.lost_commands_percent / 100, seed=scenario.seed),
    )
