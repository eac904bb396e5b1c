"""The defaults that a tool takes from the one before it, and the mistakes that several `[[tool]]` tables invite."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from edgeweed.config.tool import CROP, MAX_OUTPUTS, WEED, ToolSettings, ValveSettings
from edgeweed.core.errors import suggest
from edgeweed.core.vision.plants import Role
from edgeweed.core.vision.roles import class_key

MAX_TOOLS = 8

V = TypeVar("V", bound=ValveSettings)


def as_tables(tables: Any) -> Any:
    """A plain `[tool]` is a list of one."""
    return tuple(tables) if isinstance(tables, list | tuple) else (tables,)


def in_order(tools: tuple[V, ...]) -> tuple[V, ...]:
    """With a name and outputs for each tool that left them out. For a config's validator."""
    if not 1 <= len(tools) <= MAX_TOOLS:
        raise ValueError(f"is given {len(tools)} times; give 1 to {MAX_TOOLS} tools")
    placed, next_output = [], 0
    for number, tool in enumerate(tools, 1):
        defaults = {"name": f"tool{number if len(tools) > 1 else ''}", "first_output": next_output}
        tool = tool.model_copy(update={key: defaults[key] for key in defaults.keys() - tool.model_fields_set})
        if tool.outputs.stop > MAX_OUTPUTS:
            raise ValueError(
                f"{tool.name!r} needs outputs up to {tool.outputs[-1]}, and the boards' end at {MAX_OUTPUTS - 1}; "
                "check lanes and first_output"
            )
        next_output = tool.outputs.stop if tool.outputs else next_output
        placed.append(tool.model_copy(update={"first_output": tool.first_output if tool.outputs else 0}))
    for one, other in itertools.combinations(placed, 2):
        if class_key(one.name) == class_key(other.name):
            raise ValueError(f"name = {other.name!r} is used twice; give each tool its own")
        if shared := set(one.outputs) & set(other.outputs):
            raise ValueError(
                f"{one.name!r} and {other.name!r} both use output {min(shared)}; correct first_output, "
                "or leave it out so that each tool follows the one before it"
            )
    return tuple(placed)


def check_tools(tools: Sequence[ToolSettings], mode: str) -> None:
    """For a config's validator."""
    if tools[0].behind_mm:
        raise ValueError(
            "[tool] behind_mm is measured from the first tool, so that one cannot have it; "
            "list the front tool first, and measure each camera's ahead_mm from it"
        )
    for tool in tools if mode == "green" else ():
        named = [name for name in tool.treat if class_key(name) != WEED]
        if named := named + [name for name in tool.spare if class_key(name) != CROP]:
            raise ValueError(
                f'tool {tool.name!r} names {named[0]!r}, but mode "green" takes every plant for weed; '
                'use mode "model", or remove it'
            )
        if tool.kind == "hoe" and tool.spare:
            raise ValueError(
                f'mode "green" finds no crop, so the hoe {tool.name!r} would work through it; '
                'use mode "model" or "indirect", or set spare = [] for fallow ground'
            )


def classes_named(names: Sequence[str], roles: Mapping[str, Role]) -> tuple[str, ...]:
    """The model's classes that a tool's `treat` or `spare` stands for. `roles` has every class of the model."""
    keys = set(map(class_key, names))
    by_role = keys & {WEED, CROP}
    return tuple(name for name, role in roles.items() if role in by_role or class_key(name) in keys - by_role)


def class_error(tools: Sequence[ToolSettings], mode: str, roles: Mapping[str, Role]) -> str | None:
    """Why these tools cannot work with a model whose classes have these roles, if they cannot."""
    known = {class_key(name): role for name, role in roles.items()}
    for tool in tools:
        for name in (*tool.treat, *tool.spare):
            if (key := class_key(name)) in (WEED, CROP):
                continue
            if key not in known:
                return f"tool {tool.name!r}: the model has no class {name!r}; {suggest(name, [*roles, WEED, CROP])}"
            if known[key] == "soil":
                return f"tool {tool.name!r}: {name!r} is soil, which is neither treated nor spared; remove it"
            if known[key] == "weed" and mode == "indirect":
                return f'tool {tool.name!r}: mode "indirect" cannot tell {name!r} from other weeds; use mode "model"'
        if CROP in map(class_key, tool.treat) and CROP not in known.values():
            return f"tool {tool.name!r} treats crop, and the model has none; list it under crop in [perception]"
        spared = classes_named(tool.spare, roles)
        if tool.kind == "hoe" and tool.spare and roles and not spared:
            return (
                f"the model has no crop, so the hoe {tool.name!r} would work through it; "
                "list its class under crop in [perception], or set spare = [] for fallow ground"
            )
        for name in tool.treat:
            if (treated := classes_named([name], roles)) and set(treated) <= set(spared):
                return (
                    f"tool {tool.name!r} treats {name!r} and also spares it, by spare = {list(tool.spare)}; "
                    "to treat it, leave it out of spare, as in spare = []"
                )
    return None
