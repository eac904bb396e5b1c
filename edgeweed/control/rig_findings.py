"""What the self-check has found, in the config's own terms and in plain words. None of this decides anything."""

import math
from dataclasses import asdict, dataclass
from typing import Any

from edgeweed.config.camera import CameraSettings
from edgeweed.config.coverage import beside_mm, lanes_seen, tools_lanes_text
from edgeweed.config.robot import Config
from edgeweed.control.reasons import Cause, Reason
from edgeweed.core.placement import ErrorBound
from edgeweed.odometry.fusion.report import CameraCheck, CameraFlaw, RigReport

_REASONS = {
    CameraFlaw.BACKWARD: Reason.CAMERA_BACKWARD,
    CameraFlaw.TURNED: Reason.CAMERA_TURNED,
    CameraFlaw.MIRRORED: Reason.CAMERA_MIRRORED,
    CameraFlaw.SWAPPED: Reason.CAMERAS_SWAPPED,
    CameraFlaw.DISAGREES: Reason.CAMERA_DISAGREES,
    CameraFlaw.TOO_LATE: Reason.CAMERA_TOO_LATE,
}
# Smaller differences from the config are corrected all the same, but are not worth a word.
_NOTABLE_SHARE, _NOTABLE_S, _NOTABLE_AXLE_MM, _NOTABLE_RAD = 0.025, 0.02, 200.0, math.radians(2)
_MOST_SPEED_LATENCY_MS = 300  # that [odometry] takes; a longer one is a queue, which should be mended
_UNTRACKED_MM = 3000.0
_UNTRACKED = (
    "the ground cannot be followed in its picture, so the speed is not checked and the crop buffer is wider; "
    "check the focus, the light and the exposure"
)
_UNKNOWN_DELAY = (
    "its delay is not known, so the last {:.0f} ms of travel before each crop plant is spared too, and each shot is "
    "that much longer; measure it with edgeweed calibrate delay, or set latency_ms"
)
_UNKNOWN_DELAY_OF_POINTS = (
    "its delay is not known, so each target may be out by {:.0f} ms of travel, and many plants are not offered at all; "
    "measure it with edgeweed calibrate delay, or set latency_ms"
)
_AT_AN_ANGLE = (
    "the ground flows through its picture at an angle, so the crop buffer is wider; "
    "unless the robot is slipping sideways, turn the camera until the top of the picture is forward"
)


@dataclass(frozen=True)
class Correction:
    """A key whose true value has been measured. It is in use already, and may be saved."""

    table: str
    key: str
    camera: int  # counted from 0; 0 for another table
    label: str
    stated: float | None
    measured: float

    @property
    def name(self) -> str:
        return f"{self.table}.{self.camera}.{self.key}"

    def __str__(self) -> str:
        return f"{self.label}: measured {self.measured:g}, " + (
            "not stated" if self.stated is None else f"stated {self.stated:g}"
        )


def flawed_cameras(rig: RigReport) -> dict[int, Cause]:
    return {index: Cause(_REASONS[check.flaw]) for index, check in enumerate(rig.cameras) if check.flaw}


def doubts_the_speed(rig: RigReport) -> bool:
    return any(check.flaw in (CameraFlaw.BACKWARD, CameraFlaw.DISAGREES) for check in rig.cameras)


def rig_troubles(rig: RigReport, config: Config) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    has_points = any(tool.kind == "point" for tool in config.tools)
    for index, check in enumerate(rig.cameras):
        whose = f", camera {index + 1}" if len(rig.cameras) > 1 else ""
        if check.flaw:
            found[f"self-check{whose}"] = str(Cause(_REASONS[check.flaw]))
        elif has_points or config.perception.mode != "green":  # whose lanes spare no crop, so no buffer widens
            is_turned = abs(check.angle_rad or 0.0) > _NOTABLE_RAD
            found[f"self-check{whose}"] = _UNTRACKED if check.untracked_mm > _UNTRACKED_MM else _AT_AN_ANGLE * is_turned
            if check.unknown_delay_s:
                words = _UNKNOWN_DELAY_OF_POINTS if has_points else _UNKNOWN_DELAY
                found[f"delay{whose}"] = words.format(round(check.unknown_delay_s * 1000, -1))
    return found | {"view": _narrow_view(rig, config)}


def corrections(rig: RigReport, config: Config) -> list[Correction]:
    found, odometry = [], config.odometry
    for index, (check, camera) in enumerate(zip(rig.cameras, config.camera, strict=False)):
        whose = f" of camera {index + 1}" if len(rig.cameras) > 1 else ""
        if (width_mm := _true_width_mm(check, camera)) != camera.view_width_mm and not camera.calibration:
            found.append(
                Correction("camera", "view_width_mm", index, f"View's width{whose}, mm", camera.view_width_mm, width_mm)
            )
        # A saved latency is trusted, so one that may share an unknown part with the speed source is not offered.
        is_whole = check.late_s is not None and not (check.stamped or check.unknown_delay_s or check.flaw)
        if is_whole and (camera.latency_ms is None or abs(check.late_s or 0.0) > _NOTABLE_S):
            latency_ms = round(1000 * (camera.latency_s + (check.late_s or 0.0)))
            found.append(Correction("camera", "latency_ms", index, f"Delay{whose}, ms", camera.latency_ms, latency_ms))
    latency_ms = round(odometry.latency_ms + 1000 * (rig.speed_late_s or 0.0))
    is_sure = odometry.source in ("nmea", "can") and not any(check.unknown_delay_s for check in rig.cameras)
    if is_sure and odometry.latency_ms + 1000 * _NOTABLE_S < latency_ms <= _MOST_SPEED_LATENCY_MS:
        found.append(Correction("odometry", "latency_ms", 0, "Delay of the speed, ms", odometry.latency_ms, latency_ms))
    if rig.axle_ahead_mm is not None and abs(rig.axle_ahead_mm - odometry.axle_ahead_mm) > _NOTABLE_AXLE_MM:
        label = "From the tool to the axle, mm"
        found.append(
            Correction("odometry", "axle_ahead_mm", 0, label, odometry.axle_ahead_mm, round(rig.axle_ahead_mm, -1))
        )
    return found


def rig_json(rig: RigReport, config: Config, growth: ErrorBound) -> dict[str, Any] | None:
    """None where nothing is checked."""
    if not rig.cameras:
        return None
    return {
        "motion_from": "picture" if rig.follows_picture else "speed source",
        "buffer_growth_mm": {
            side: round(mm, 1) for side, mm in zip(("after", "before", "beside"), growth, strict=True)
        },
        "cameras": [
            {
                "flaw": _REASONS[check.flaw].value if check.flaw else None,
                "view_width_mm": _scaled(check.scale, camera.view_width_mm),
                "height_mm": _scaled(check.scale, camera.calibration.height_mm) if camera.calibration else None,
                "late_ms": _scaled(check.late_s, 1000),
                "unknown_delay_ms": _scaled(check.unknown_delay_s, 1000),
                "angle_deg": _scaled(check.angle_rad, 180 / math.pi, 1),
            }
            for check, camera in zip(rig.cameras, config.camera, strict=True)
        ],
        "speed_late_ms": _scaled(rig.speed_late_s, 1000),
        "axle_ahead_mm": _scaled(rig.axle_ahead_mm, 1),
        "side_slip_deg": _scaled(rig.side_slip_rad, 180 / math.pi, 1),
        "corrections": [asdict(each) | {"name": each.name} for each in corrections(rig, config)],
    }


def _scaled(value: float | None, factor: float, digits: int | None = None) -> float | None:
    return None if value is None else round(value * factor, digits) + 0


def _true_width_mm(check: CameraCheck, camera: CameraSettings) -> float:
    if check.flaw or check.usual_scale is None or abs(check.usual_scale - 1) < _NOTABLE_SHARE:
        return camera.view_width_mm
    return round(check.usual_scale * camera.view_width_mm)


def _narrow_view(rig: RigReport, config: Config) -> str | None:
    widths_mm = list(map(_true_width_mm, rig.cameras, config.camera))
    if all(mm >= camera.view_width_mm for mm, camera in zip(widths_mm, config.camera, strict=False)):
        return None
    truly = [each.model_copy(update={"view_width_mm": mm}) for each, mm in zip(config.camera, widths_mm, strict=True)]
    lost = {}
    for tool in config.tools:
        beside = beside_mm(tool, config.perception.mode)
        lost[tool.name] = lanes_seen(config.camera, tool, beside) - lanes_seen(truly, tool, beside)
    if not (lanes := tools_lanes_text(lost)):
        return None
    return f"it is narrower than the config states, which closes {lanes}; raise the camera, or check its mode"
