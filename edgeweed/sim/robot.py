"""The robot that the demo, the latency bench and the tests share: eight 80 mm lanes behind one camera."""

from collections.abc import Sequence
from typing import Any

from edgeweed.config.robot import Config
from edgeweed.core.settings import validate

_TABLES: dict[str, dict[str, Any]] = {
    "camera": {"source": "simulated", "view_width_mm": 640, "ahead_mm": 700},
    "perception": {"mode": "green"},
    "odometry": {"source": "nmea", "port": "receiver"},
    "tool": {"lanes": 8, "lane_width_mm": 80, "open_ms": 20, "close_ms": 10},
    "board": {"kind": "lcus", "port": "board"},
    "safety": {},
}
_VIEW_WITH_BUFFERS_MM = 700  # a robot that spares crop must see the buffer beside its outer lanes


def robot_tables(tools: Sequence[dict[str, Any]] = (), /, **changes: dict[str, Any]) -> dict[str, Any]:
    """Its config, with some keys of some tables changed. Each of `tools` is its tool, with some keys changed."""
    tables: dict[str, Any] = {name: _TABLES.get(name, {}) | changes.get(name, {}) for name in _TABLES | changes}
    if tools:
        across = {key: tables["tool"][key] for key in ("lanes", "lane_width_mm")}
        tables["tool"] = [(across if tool.get("kind") == "point" else tables["tool"]) | tool for tool in tools]
    if tables["perception"]["mode"] != "green" and "view_width_mm" not in changes.get("camera", {}):
        tables["camera"]["view_width_mm"] = _VIEW_WITH_BUFFERS_MM
    return {**tables, "camera": [tables["camera"]]}


def robot_config(tools: Sequence[dict[str, Any]] = (), /, **changes: dict[str, Any]) -> Config:
    return validate(Config, robot_tables(tools, **changes))
