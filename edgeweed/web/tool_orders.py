"""Read the requests that name a tool."""

from collections.abc import Mapping, Sequence
from typing import Any

from edgeweed.config.tool import ToolSettings
from edgeweed.control.commands import Click, Prime
from edgeweed.control.lane_test import each_valve
from edgeweed.core.errors import InputError, suggest
from edgeweed.core.vision.roles import class_key

_PRIME_KEYS = ("confirm", "press", "tool", "lanes")
_LONGEST_PRESS = 64


def tool_index(tools: Sequence[ToolSettings], name: object) -> int:
    names = [tool.name for tool in tools]
    if not isinstance(name, str):
        raise InputError(f"tool must be a name: {', '.join(names)}")
    if (key := class_key(name)) not in (keys := list(map(class_key, names))):
        raise InputError(f"there is no tool {name[:40]!r}; {suggest(name[:40], names)}")
    return keys.index(key)


def lane_test_clicks(tools: Sequence[ToolSettings], body: Mapping[str, Any]) -> tuple[Click, ...]:
    """Of the tool that is named, or else of all."""
    if body.get("confirm") is not True:
        raise InputError('this opens every valve; with only water in the tank, send {"confirm": true}')
    if (name := body.get("tool")) is not None:
        tools = [tools[tool_index(tools, name)]]
    if not (clicks := each_valve(tools)):
        raise InputError("a point tool has no valves to test")
    return tuple(clicks)


def read_prime(body: Mapping[str, Any], expires_host_s: float, stops_seen: int | None) -> Prime:
    """The control step checks that the tool and its lanes exist."""
    for key in body:
        if key not in _PRIME_KEYS:  # a misspelt "lanes" would open them all
            raise InputError(f"{key[:40]} is not a key; {suggest(key[:40], _PRIME_KEYS)}")
    confirm, press, tool, lanes = map(body.get, _PRIME_KEYS)
    if confirm is not True:
        raise InputError('this holds valves open; with nobody at the tool, send "confirm": true')
    if not (isinstance(press, str) and 0 < len(press) <= _LONGEST_PRESS):
        raise InputError(f"press must be a text of 1 to {_LONGEST_PRESS} characters, new for each press of the button")
    if not isinstance(tool, str | None):
        raise InputError("tool must be a name")
    if lanes is not None and not (isinstance(lanes, list) and all(type(lane) is int for lane in lanes)):
        raise InputError("lanes must be a list of whole numbers, such as [0, 1]")
    return Prime(expires_host_s, stops_seen, press=press, tool=tool, lanes=None if lanes is None else tuple(lanes))
