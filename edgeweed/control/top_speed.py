"""The highest speed at which the cameras keep up, and a pulse still fits between crop plants."""

from dataclasses import dataclass

from edgeweed.config.tool import ToolSettings
from edgeweed.ground.view import View


@dataclass(frozen=True, order=True)
class TopSpeed:
    m_s: float
    limit: str  # what sets it, and so what would raise it


def camera_top_speed(tool: ToolSettings, view: View, notice_s: float, latency_s: float, period_s: float) -> TopSpeed:
    """`latency_s` is from exposure to the map, and `period_s` from one frame that is used to the next."""
    in_time = _room_mm(tool, view) / (period_s + latency_s + notice_s)
    no_gaps = (view.length_mm - tool.cell_mm) / period_s
    if in_time < no_gaps:
        return TopSpeed(in_time / 1000, "the time from camera to tool; mount the camera farther ahead to go faster")
    return TopSpeed(no_gaps / 1000, "the frame rate; use a faster model or camera, or a longer view, to go faster")


def valve_top_speed(least_room_s: float, gap_mm: float | None) -> TopSpeed | None:
    """Where the shortest pulse, which grows with the speed, no longer fits a gap between crop buffers."""
    if gap_mm is None or least_room_s <= 0:
        return None
    limit = "the shortest pulse, which must fit between crop plants; use faster valves or a faster board to go faster"
    return TopSpeed(gap_mm / least_room_s / 1000, limit)


def spare_s(tool: ToolSettings, view: View, notice_s: float, period_s: float, speed_mm_s: float) -> float:
    """The longest latency that this camera may have at this speed."""
    return _room_mm(tool, view) / speed_mm_s - period_s - notice_s


def _room_mm(tool: ToolSettings, view: View) -> float:
    return max(0.0, view.far_mm - (tool.crop_buffer_mm if tool.spare else 0.0) - tool.margin_mm - tool.cell_mm)
