"""Which lanes the cameras cover between them, and the mistakes that several `[[camera]]` tables invite."""

import itertools
import os
from collections.abc import Collection, Iterable, Mapping, Sequence

from edgeweed.config.camera import CameraSettings
from edgeweed.config.tool import ToolSettings

MAX_CAMERAS = 16
_LEEWAY_MM = 1.0


def spares_anything(tool: ToolSettings, mode: str) -> bool:
    return bool(tool.spare) and mode != "green"


def beside_mm(tool: ToolSettings, mode: str) -> float:
    """The ground on each side of a nozzle that must have been seen, since crop may stand there."""
    return tool.crop_buffer_mm if spares_anything(tool, mode) else 0.0


def lanes_seen(cameras: Sequence[CameraSettings], tool: ToolSettings, beside_mm: float = 0.0) -> set[int]:
    """Those whose nozzle's whole width is in view, and so much on each side. A lane at a seam may need two cameras."""
    stretches_mm: list[list[float]] = []  # from the right, joined where they meet
    for right_mm, left_mm in sorted(map(_across_mm, cameras)):
        if stretches_mm and right_mm <= stretches_mm[-1][1]:
            stretches_mm[-1][1] = max(stretches_mm[-1][1], left_mm)
        else:
            stretches_mm.append([right_mm, left_mm])
    half_mm = tool.footprint_mm / 2 + beside_mm
    return {
        lane
        for lane in range(tool.lanes)
        if any(right_mm + half_mm <= tool.lane_left_mm(lane) <= left_mm - half_mm for right_mm, left_mm in stretches_mm)
    }


def out_of_view(cameras: Sequence[CameraSettings], tool: ToolSettings, mode: str) -> str | None:
    """Which lanes no camera sees, and the mend."""
    beside = beside_mm(tool, mode)
    if not (lanes := set(range(tool.lanes)) - lanes_seen(cameras, tool, beside)):
        return None
    needed_mm = tool.width_mm - tool.lane_width_mm + tool.footprint_mm + 2 * beside
    fate = "always be open" if tool.when_blind == "open" else "never open"
    buffer = f" and {beside:g} mm of crop buffer on each side" if beside else ""
    return (
        f"{lanes_text(lanes)} will {fate}, since no camera sees the whole lane{buffer}; "
        f"raise a camera or add one, until the view is {needed_mm:g} mm wide, centred on the tool"
    )


def tools_out_of_view(cameras: Sequence[CameraSettings], tools: Sequence[ToolSettings], mode: str) -> str | None:
    """As `out_of_view`, for every tool."""
    found = {tool.name: words for tool in tools if (words := out_of_view(cameras, tool, mode))}
    return "; ".join(f"{name}: {words}" if len(tools) > 1 else words for name, words in found.items()) or None


def check_cameras(cameras: Sequence[CameraSettings], tools: Sequence[ToolSettings]) -> None:
    """For a config's validator."""
    if not 1 <= len(cameras) <= MAX_CAMERAS:
        raise ValueError(f"there are {len(cameras)} [[camera]] tables; give 1 to {MAX_CAMERAS}")
    for (first, one), (second, other) in itertools.combinations(enumerate(cameras, 1), 2):
        # A table that was copied and not finished would spray one strip of ground for the weeds of another.
        if (one.ahead_mm, one.left_mm) == (other.ahead_mm, other.left_mm):
            raise ValueError(f"cameras {first} and {second} are in the same place; give each its own left_mm")
        if (device := _device(one.source)) and device == _device(other.source):
            raise ValueError(f"cameras {first} and {second} are both {one.source}; give each its own source")
    for tool in tools:
        if not lanes_seen(cameras, tool):
            who = "the camera sees" if len(cameras) == 1 else "the cameras see"
            whose = f" of {tool.name!r}" if len(tools) > 1 else ""
            raise ValueError(f"{who} no whole lane{whose}; check view_width_mm, left_mm and lane_width_mm")


def lanes_text(lanes: Iterable[int]) -> str:
    """Such as "lanes 0, 4-7"."""
    ordered = sorted(lanes)
    runs = [[lane for _, lane in run] for _, run in itertools.groupby(enumerate(ordered), lambda at: at[1] - at[0])]
    listed = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"lane{'s' if len(ordered) > 1 else ''} {listed}"


def tools_lanes_text(lanes_by_tool: Mapping[str, Collection[int]]) -> str:
    """Such as "lanes 0-3 of grass and lane 2 of feed". Every tool is given, and a lone one is not named."""
    whose = " of {}" if len(lanes_by_tool) > 1 else ""
    return " and ".join(lanes_text(lanes) + whose.format(name) for name, lanes in lanes_by_tool.items() if lanes)


def _across_mm(camera: CameraSettings) -> tuple[float, float]:
    half_mm = camera.view_width_mm / 2 + _LEEWAY_MM
    return camera.left_mm - half_mm, camera.left_mm + half_mm


def _device(source: str) -> str | None:
    """None for a recording or a stream, which several cameras may share on a bench."""
    if source.startswith("csi://"):
        return source
    return os.path.realpath(source) if source.startswith(("/dev/video", "/dev/v4l/", "/dev/edgeweed/")) else None
