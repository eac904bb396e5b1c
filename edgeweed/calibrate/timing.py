"""Split the error of test shots into a distance and a time.

A shot's error is how far past its target it lands, the way the robot drives: error = distance + speed * time.
A positive distance means that `ahead_mm` is too long, and a positive time that the shots are late.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeweed.config.camera import CameraSettings
from edgeweed.config.editing import Change
from edgeweed.config.tool import ToolSettings
from edgeweed.core.errors import InputError

log = logging.getLogger(__name__)

_MIN_RATIO, _MIN_GAP_M_S = 1.5, 0.3
_MAX_DOUBT_MM = 10.0  # the standard error of the correction, from a standstill to the faster speed


@dataclass(frozen=True)
class Shots:
    speed_m_s: float
    errors_mm: Sequence[float]


@dataclass(frozen=True)
class Offset:
    distance_mm: float
    late_ms: float
    distance_doubt_mm: float | None  # standard errors; None where single shots show no scatter
    late_doubt_ms: float | None


def fit_offset(first: Shots, second: Shots) -> Offset:
    slow, fast = sorted((first, second), key=lambda shots: shots.speed_m_s)
    needed_m_s = max(_MIN_RATIO * slow.speed_m_s, slow.speed_m_s + _MIN_GAP_M_S)
    if fast.speed_m_s < needed_m_s - 1e-9:
        raise InputError(
            f"{slow.speed_m_s:g} and {fast.speed_m_s:g} m/s are too close to tell a distance from a time; "
            f"drive the fast run at {needed_m_s:.2f} m/s or more"
        )
    gap_m_s = fast.speed_m_s - slow.speed_m_s
    late_ms = float(np.mean(fast.errors_mm) - np.mean(slow.errors_mm)) / gap_m_s
    distance_mm = float(np.mean(slow.errors_mm)) - slow.speed_m_s * late_ms
    if (spare := len(slow.errors_mm) + len(fast.errors_mm) - 2) == 0:
        log.warning("one shot at each speed cannot show its own error; five of each are better")
        return Offset(distance_mm, late_ms, None, None)
    scatter_mm = math.sqrt(sum(np.var(run.errors_mm) * len(run.errors_mm) for run in (slow, fast)) / spare)
    slow_mm, fast_mm = (scatter_mm / math.sqrt(len(run.errors_mm)) for run in (slow, fast))
    distance_doubt_mm = math.hypot(slow_mm * fast.speed_m_s, fast_mm * slow.speed_m_s) / gap_m_s
    if (doubt_mm := max(distance_doubt_mm, fast_mm)) > _MAX_DOUBT_MM:
        raise InputError(
            f"the shots scatter by {scatter_mm:.0f} mm, which leaves the result unsure by {doubt_mm:.0f} mm; "
            "check their signs, hold the speed steady, and measure more shots at speeds farther apart"
        )
    return Offset(distance_mm, late_ms, distance_doubt_mm, math.hypot(slow_mm, fast_mm) / gap_m_s)


def corrections(offset: Offset, camera: CameraSettings, index: int, tool: ToolSettings) -> list[Change]:
    """The time goes to the least known delay: a stream's latency, or the valves' if the driver stamps frames."""
    changes = [Change("camera", "ahead_mm", round(camera.ahead_mm - offset.distance_mm, 1), index)]
    rest_ms = offset.late_ms
    if not camera.has_own_stamps:
        latency_ms = (camera.latency_ms or 0.0) + rest_ms
        changes.append(Change("camera", "latency_ms", round(max(0.0, latency_ms), 1), index))
        if (rest_ms := min(0.0, latency_ms)) == 0:
            return changes
    return changes + _valve_corrections(offset, rest_ms, tool, 0)


def later_tool_corrections(offset: Offset, tool: ToolSettings, index: int) -> list[Change]:
    """The cameras are timed by the first tool, so what is left is this tool's own place and valves."""
    if (behind_mm := round(tool.behind_mm - offset.distance_mm, 1)) < 0:
        raise InputError(f"these shots put {tool.name!r} ahead of the first tool; check their signs, or list it first")
    return [Change("tool", "behind_mm", behind_mm, index), *_valve_corrections(offset, offset.late_ms, tool, index)]


def _valve_corrections(offset: Offset, rest_ms: float, tool: ToolSettings, index: int) -> list[Change]:
    # A shot's middle moves by the mean of the two delays, so one gives up what the other has not got.
    both_ms = tool.open_ms + tool.close_ms + 2 * rest_ms
    if both_ms < 0:
        raise InputError(
            f"the shots land {-offset.late_ms:.0f} ms early, more than the config's delays allow; check the speeds, "
            "that a shot past its card is positive, and that the camera's latency_ms is not too high"
        )
    open_ms = min(max(tool.open_ms + rest_ms, 0.0), both_ms)
    return [
        Change("tool", "open_ms", round(open_ms, 1), index),
        Change("tool", "close_ms", round(both_ms - open_ms, 1), index),
    ]
