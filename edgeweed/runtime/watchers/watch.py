"""Show a running pipeline's status to its watchers until the run ends, and sum the run up."""

import math
from collections.abc import Callable
from typing import Any

from edgeweed.control.safety import State
from edgeweed.control.status import CameraStatus, Status, ToolStatus
from edgeweed.runtime.pipeline import Pipeline

_POLL_S = 0.02
_MAX_RUN_OUT_S = 10.0
_FRAME_COUNTS = ("frames", "frames_in_bands", "frames_dropped", "frames_without_pose")
_OF_A_TOOL = ("name", "kind", "top_speed_m_s", "ground_m2", "worked_m2", "saved_share", "blind_m2", "litres", "plants")


def watch(
    pipeline: Pipeline,
    seconds: float | None,
    *watchers: Callable[[Status], None],
    keep_going: Callable[[], bool] = lambda: True,
) -> None:
    """Return `seconds` after the start, once a recording's last ground has passed the tool, or when it is stopped.

    A failure of one of its threads is raised here.
    """
    cycle, end_s = pipeline.cycle, math.inf if seconds is None else seconds
    while keep_going():
        status = cycle.status
        for watcher in watchers:
            watcher(status)
        if all(camera.report.ended for camera in status.cameras):
            end_s = min(end_s, status.seconds + _run_out_s(status))
        left_s = end_s - status.seconds - (cycle.clock() - status.host_s)
        if left_s <= 0 or pipeline.stopping.wait(min(_POLL_S, left_s)):
            break
    if pipeline.crash:
        raise pipeline.crash


def summarise(status: Status) -> dict[str, Any]:
    cameras = [_camera_summary(camera) for camera in status.cameras]
    return {
        "seconds": round(status.seconds, 2),
        "backend": status.equipment.backend,
        "armed": status.state == State.ARMED,
        "fault": str(status.fault) if status.fault else None,
        "top_speed_m_s": round(status.top_speed.m_s, 2) if status.top_speed else None,
        **{key: sum(camera[key] for camera in cameras) for key in _FRAME_COUNTS},
        "cameras": cameras,
        "self_check": status.self_check_json(),
        "bad_model_outputs": status.bad_model_outputs,
        "pulses": status.pulses,
        "pulses_dropped": status.board.dropped,
        "ground_m2": {outcome: round(m2, 4) for outcome, m2 in status.ground_m2.items()},
        "saved_share": status.saved_share,
        "closed_s": _closed_s(status.tools[0]),
        "tools": [_tool_summary(tool, status) for tool in status.tools],
        "field": status.field and dict(status.field),
        "latency_ms": status.latency.summary_ms(),
    }


def _tool_summary(tool: ToolStatus, status: Status) -> dict[str, Any]:
    now = tool.as_json((), status.shots_by_lane)
    return {key: now[key] for key in _OF_A_TOOL} | {"pulses": tool.pulses, "closed_s": _closed_s(tool)}


def _closed_s(tool: ToolStatus) -> dict[str, float]:
    return {reason: round(seconds, 2) for reason, seconds in tool.closed_s.items()}


def _camera_summary(camera: CameraStatus) -> dict[str, Any]:
    frames = camera.frames
    return {
        "name": camera.report.name,
        "trouble": camera.report.trouble,
        "top_speed_m_s": round(camera.top_speed.m_s, 2) if camera.top_speed else None,
        **dict(zip(_FRAME_COUNTS, (frames.used, frames.in_bands, camera.dropped, frames.unplaced), strict=True)),
        "latency_ms": frames.latency.summary_ms(),
    }


def _run_out_s(status: Status) -> float:
    """The time that the ground in view takes to pass the tool."""
    speed_mm_s = status.motion.speed_mm_s if status.motion else 0.0
    far_mm = max(camera.view.far_mm for camera in status.cameras)
    return min(far_mm / speed_mm_s if speed_mm_s > 0 else 0.0, _MAX_RUN_OUT_S) + 0.2
