"""The top speed of each tool and of each camera, from the delays that have been measured."""

from collections.abc import Sequence

from edgeweed.control.frame_statistics import FrameTotals
from edgeweed.control.inputs import Inputs
from edgeweed.control.tool_control import ToolControl
from edgeweed.control.top_speed import TopSpeed
from edgeweed.odometry.fusion.report import RigReport

Speeds = Sequence[TopSpeed | None]  # None until a camera's frame has been through


def unstated_delay_s(rig: RigReport, camera: int) -> float:
    """The most by which its frames may be older than their stamps."""
    return (rig.cameras[camera].late_s or 0.0) + rig.cameras[camera].unknown_delay_s if rig.cameras else 0.0


class TopSpeeds:
    """They are worked out again when a frame has come, since all that they rest on changes slowly."""

    def __init__(self, tools: Sequence[ToolControl]) -> None:
        self._tools = tools
        self._frames: Sequence[FrameTotals] = ()
        self._found: tuple[TopSpeed | None, Speeds, Speeds] = None, (), ()

    def find(self, inputs: Inputs, frames: Sequence[FrameTotals]) -> tuple[TopSpeed | None, Speeds, Speeds]:
        """The lowest of all, each tool's, and each camera's."""
        if frames is not self._frames:
            self._frames, self._found = frames, self._work_out(inputs, frames)
        return self._found

    def _work_out(self, inputs: Inputs, frames: Sequence[FrameTotals]) -> tuple[TopSpeed | None, Speeds, Speeds]:
        round_s = sum(each.busy_s for each in frames)  # the cameras take turns at one model
        table: list[Speeds] = []  # by camera, and then by tool
        for camera, (report, totals) in enumerate(zip(inputs.cameras, frames, strict=True)):
            latency_s = totals.latency_p95_s + unstated_delay_s(inputs.rig, camera)
            period_s = totals.used and report.period_s and max(report.period_s, round_s)
            table.append([tool.top_speed(latency_s, period_s, camera) if period_s else None for tool in self._tools])
        cameras, names = [f"camera {n + 1}" for n in range(len(table))], [tool.settings.name for tool in self._tools]
        by_tool = [_lowest(column, cameras) for column in zip(*table, strict=True)]
        return _lowest(by_tool, names), by_tool, [_lowest(row, names) for row in table]


def _lowest(speeds: Speeds, names: Sequence[str]) -> TopSpeed | None:
    """Of several, its limit says whose it is."""
    if len(speeds) == 1 or not any(speeds):
        return speeds[0]
    top, at = min((top, at) for at, top in enumerate(speeds) if top)
    return TopSpeed(top.m_s, f"{top.limit} ({names[at]})")
