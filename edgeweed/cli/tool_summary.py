"""The lines of a run's summary that tell what each tool did."""

from collections.abc import Iterator, Mapping
from typing import Any


def tool_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    """A lone tool is not named."""
    tools = summary["tools"]
    for tool in tools:
        if len(tools) > 1:
            yield f"{tool['name']} ({tool['kind']})" + (f": {tool['pulses']} pulses" if tool["plants"] is None else ":")
        yield from (("  " if len(tools) > 1 else "") + line for line in _figures(tool))
    if (field := summary["field"]) and field["job"]:
        for name, area_m2 in field["job_m2"].items():
            yield f"job {field['job']}, in all its runs: {area_m2:.1f} m2" + f" by {name}" * (len(tools) > 1)


def _figures(tool: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"ground, {outcome}: {area_m2:.3f} m2" for outcome, area_m2 in tool["ground_m2"].items())
    if tool["blind_m2"]:
        yield f"treated without being seen: {tool['blind_m2']:.3f} m2"
    if tool["litres"] is not None:
        yield f"liquid: {tool['litres']:.3f} L"
    yield from (f"plants, {outcome}: {count}" for outcome, count in (tool["plants"] or {}).items())
    yield from (f"closed, {reason}: {seconds:.1f} s" for reason, seconds in tool["closed_s"].items())
