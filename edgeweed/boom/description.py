"""From one description of a whole boom to the config of each of its sections.

A description is a robot's config in which `[tool]` is the whole boom, the `[[camera]]` tables are those of one
computer, and `[boom]` says how many computers there are.
"""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import Field, model_validator

from edgeweed.config.boom import MAX_COMPUTERS, LeaderAddress
from edgeweed.config.coverage import beside_mm
from edgeweed.config.robot import Config
from edgeweed.config.tool_checks import as_tables
from edgeweed.core.errors import InputError
from edgeweed.core.settings import Settings, validate

KEY_NAME = "boom.key"
_SPARE_SHARE = 0.05  # of the cameras' spacing, on each side, for a boom that dips and for ground that swings in a bend
_FOLLOWERS_ODOMETRY = ("max_accel_m_s2", "axle_ahead_mm", "antenna_ahead_mm")

Tables = dict[str, Any]


class Computers(Settings):
    computers: int = Field(ge=2, le=MAX_COMPUTERS, description="how many share the boom")
    address: LeaderAddress = Field(description='where the leader listens, such as "192.168.5.10:7447"')
    leader: int | None = Field(None, ge=1, le=MAX_COMPUTERS)

    @model_validator(mode="after")
    def _has_its_leader(self) -> "Computers":
        if (self.leader or 0) > self.computers:
            raise ValueError(f"leader is not one of the {self.computers} computers; count them from 1, on the left")
        return self


class _Description(Settings):
    boom: Computers


def section_tables(description: Mapping[str, Any], origin: str = "") -> list[Tables]:
    """From the left, and each is a sound config. `origin` names the description in an error."""
    plan = validate(_Description, {key: description[key] for key in description.keys() & {"boom"}}, origin).boom
    prefix = f"{origin}: " if origin else ""
    try:
        shared = {**description, "tool": _one_computers_tools(description, plan), "camera": _cameras(description)}
        whole = validate(Config, _of_section(shared, plan, _leader(plan), 0.0))
        _check_overlap(whole)
        sections = [_of_section(shared, plan, each, whole.tool.width_mm) for each in range(1, plan.computers + 1)]
        for tables in sections:
            validate(Config, tables)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    return sections


def _leader(plan: Computers) -> int:
    return plan.leader or (plan.computers + 1) // 2


def _one_computers_tools(description: Mapping[str, Any], plan: Computers) -> list[Tables]:
    tools = []
    for tool in as_tables(description.get("tool", {})):
        if not (isinstance(tool, dict) and type(tool.get("lanes")) is int and _is_length(tool.get("lane_width_mm"))):
            raise InputError("[tool] needs lanes, the number of valves on the whole boom, and lane_width_mm")
        if tool["lanes"] < plan.computers or tool["lanes"] % plan.computers:
            raise InputError(f"{plan.computers} computers cannot share {tool['lanes']} lanes equally; change either")
        tools.append(tool | {"lanes": tool["lanes"] // plan.computers})
    widths_mm = [tool["lanes"] * tool["lane_width_mm"] for tool in tools]
    if not widths_mm or not math.isclose(min(widths_mm), max(widths_mm), abs_tol=1):
        raise InputError("every [[tool]] must span the whole boom; check lanes and lane_width_mm")
    return tools


def _is_length(value: object) -> bool:
    return type(value) in (int, float) and 0 < value < 1e9  # type: ignore[operator]


def _cameras(description: Mapping[str, Any]) -> list[Tables]:
    cameras = description.get("camera")
    if not (isinstance(cameras, list) and cameras and all(isinstance(each, dict) for each in cameras)):
        raise InputError("give a [[camera]] table for each camera of one computer, from the left")
    if any(each.keys() & {"left_mm", "calibration"} for each in cameras):
        raise InputError(
            "[[camera]] left_mm and calibration differ from one computer to the next; remove them, since the cameras "
            "are spaced evenly, and run edgeweed calibrate on each computer afterwards"
        )
    return cameras


def _of_section(shared: Tables, plan: Computers, section: int, width_mm: float) -> Tables:
    """With a width of 0, it is only good for checking the tables that every section shares."""
    tools, cameras, left_mm = shared["tool"], shared["camera"], ((plan.computers + 1) / 2 - section) * width_mm
    spacing_mm = tools[0]["lanes"] * tools[0]["lane_width_mm"] / len(cameras)
    places_mm = [round(((len(cameras) - 1) / 2 - index) * spacing_mm, 1) for index in range(len(cameras))]
    place = {"section": section, "sections": plan.computers, "leader": _leader(plan), "address": plan.address}
    tables = shared | {
        "camera": [camera | {"left_mm": mm} for camera, mm in zip(cameras, places_mm, strict=True)],
        "tool": tools if len(tools) > 1 else tools[0],
        "boom": place | {"left_mm": left_mm, "key": KEY_NAME},
    }
    if not width_mm:
        return tables
    odometry = shared["odometry"]
    antenna = {"antenna_left_mm": odometry.get("antenna_left_mm", 0) - left_mm}
    tables["odometry"] = odometry | antenna
    if section != _leader(plan):
        kept = {key: odometry[key] for key in _FOLLOWERS_ODOMETRY if key in odometry}
        tables["odometry"] = {"source": "leader"} | kept | antenna
        if board := shared.get("board"):
            tables["board"] = {key: value for key, value in board.items() if key != "switch_pin"}
        if "field" in shared and not validate(Config, _of_section(shared, plan, _leader(plan), 0.0)).odometry.receiver:
            raise InputError("[field] needs positions; give the leader a receiver under [odometry]")
    if switches := shared.get("sections"):
        equal_mm = [width_mm * plan.computers / switches["count"]] * switches["count"]
        own = {
            "widths_mm": switches.get("widths_mm", equal_mm),
            "tool_left_mm": switches.get("tool_left_mm", 0) + left_mm,
        }
        tables["sections"] = switches | own
    return tables


def _check_overlap(config: Config) -> None:
    """A section sees no other's pictures, so its own must show the crop that stands just past each of its ends."""
    spacing_mm, mode = config.tool.width_mm / len(config.camera), config.perception.mode
    past_mm = max(beside_mm(tool, mode) + max(tool.footprint_mm - tool.lane_width_mm, 0) / 2 for tool in config.tools)
    needed_mm = math.ceil(round(spacing_mm * (1 + 2 * _SPARE_SHARE) + 2 * past_mm, 6))
    if (view_mm := min(camera.view_width_mm for camera in config.camera)) < needed_mm:
        raise InputError(
            f"cameras that are {spacing_mm:g} mm apart and see {view_mm:g} mm overlap too little for the crop buffer "
            f"at a seam; raise them until view_width_mm is {needed_mm} or more, or add a [[camera]]"
        )
