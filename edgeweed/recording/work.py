"""The work of each of a run's tools, and the JSON of `edgeweed report`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from edgeweed.recording.coverage import Coverage
from edgeweed.recording.facts import Facts
from edgeweed.recording.geo import Patches, outline_features, patch_features, place, target_features
from edgeweed.recording.targets import Targets


@dataclass(frozen=True)
class ToolWork:
    coverage: Coverage
    patches: Patches | None  # None without positions
    targets: Targets | None  # a point tool's


def work_of(facts: Facts) -> list[ToolWork]:
    coverages = [Coverage(facts, tool) for tool in facts.tools]
    return [
        ToolWork(each, place(each), Targets(each) if each.tool.settings.kind == "point" else None) for each in coverages
    ]


def figures(works: Sequence[ToolWork], litres_ha: float | None) -> dict[str, Any]:
    """The areas at the top are those of the first tool that has lanes."""
    facts = works[0].coverage.facts
    own = [_tool_figures(work, litres_ha) for work in works]
    first = next((each for each, work in zip(own, works, strict=True) if not work.targets), own[0])
    return {
        "seconds": round(facts.seconds, 1),
        "dry_run": facts.is_dry_run,
        "model": facts.model or None,
        "protected": facts.spared_by_all,
        **first,
        "speed_unknown_s": round(facts.speed_unknown_s, 1),
        "position_error_m": facts.position_error_m,
        "faults": [fault for _, fault in facts.faults],
        "pulses_dropped": facts.late_pulses,
        "gaps": facts.gaps,
        "job": facts.config.field and facts.config.field.job,
        "tools": [_about(work.coverage) | each for work, each in zip(works, own, strict=True)],
    }


def geojson(works: Sequence[ToolWork]) -> dict[str, Any] | None:
    """None without positions."""
    if not any(work.patches for work in works):
        return None
    return {"type": "FeatureCollection", "features": list(_features(works))}


def _features(works: Sequence[ToolWork]) -> Iterator[dict[str, Any]]:
    for work in works:
        if work.patches and work.targets:
            yield from target_features(work.targets, work.coverage, work.patches)
        elif work.patches:
            yield from patch_features(work.patches, work.coverage)
    yield from outline_features(works[0].coverage.facts.outlines)


def _about(coverage: Coverage) -> dict[str, Any]:
    tool = coverage.tool.settings
    classes = coverage.facts.classes(tool)
    return {"name": tool.name, "kind": tool.kind, "treat": list(classes.treated), "spare": list(classes.spared)}


def _tool_figures(work: ToolWork, litres_ha: float | None) -> dict[str, Any]:
    coverage = work.coverage
    driven = {"metres": round(coverage.tool.ground.metres, 1), "covered_m2": round(coverage.totals.covered_m2, 4)}
    return driven | (work.targets.figures() if work.targets else coverage.figures(litres_ha))
