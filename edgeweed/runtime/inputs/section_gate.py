"""Close the lanes of the sections that a guidance computer has switched off.

It switches a section on early, for a slow boom valve. Ours are fast, so the lanes stay closed until the tool reaches
the ground that was meant. An off is obeyed at once, because it may be the driver's own.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from edgeweed.config.sections import SectionSettings
from edgeweed.config.tool import ToolSettings
from edgeweed.core.gate import ClosedFor, Closure, Stretch
from edgeweed.core.motion import Motion
from edgeweed.runtime.inputs.section_switches import SectionSwitches


class _Opening(NamedTuple):
    since_host_s: float  # when the section was switched on
    wait_mm: float  # the way from there to the ground that was meant
    from_mm: float  # the distance travelled at that ground; minus infinity once it is well behind


class SectionGate:
    def __init__(self, settings: SectionSettings, tools: Sequence[ToolSettings]) -> None:
        self._look_ahead_s, self._tools = settings.look_ahead_on_s, tools
        self._sections_of_lanes = settings.sections_of_lanes(tools)
        self._openings: list[list[_Opening | None]] = [[None] * settings.count for _ in tools]
        self._on_since_host_s: Sequence[float | None] = (None,) * settings.count
        self._all_closed_for: ClosedFor | None = "no section signal"
        self._known: list[tuple[list[float], list[Closure]]] = [([], []) for _ in tools]

    def update(self, switches: SectionSwitches, host_s: float) -> None:
        """Before each step."""
        self._on_since_host_s = switches.on_since_host_s
        if switches.differ:
            self._all_closed_for = "sections differ"
        elif switches.is_silent(host_s):
            self._all_closed_for = "no section signal"
        else:
            self._all_closed_for = "outside the field" if switches.out_of_bounds else None

    def closures(self, tool: int, motion: Motion, near_mm: float, far_mm: float) -> Sequence[Closure]:
        if why := self._all_closed_for:
            return [Closure(why, 0, self._tools[tool].lanes - 1, -math.inf, math.inf)]
        self._openings[tool] = openings = [
            None if since_s is None else self._follow(opening, since_s, self._tools[tool], motion, near_mm)
            for opening, since_s in zip(self._openings[tool], self._on_since_host_s, strict=True)
        ]
        from_mm = [opening.from_mm if opening else math.inf for opening in openings]
        if from_mm != self._known[tool][0]:
            self._known[tool] = from_mm, _close_lanes(self._sections_of_lanes[tool], from_mm)
        return self._known[tool][1]

    def note_treated(self, tool: int, motion: Motion, stretches: Sequence[Stretch]) -> None:
        """The guidance computer keeps its own coverage."""

    def _follow(
        self, opening: _Opening | None, since_host_s: float, tool: ToolSettings, motion: Motion, near_mm: float
    ) -> _Opening:
        if opening is None or opening.since_host_s != since_host_s:
            wait_mm = max(0.0, motion.speed_mm_s) * self._look_ahead_s + tool.behind_mm
            return _Opening(since_host_s, wait_mm, motion.travelled_mm + wait_mm)
        if -math.inf < opening.from_mm < near_mm:
            return opening._replace(from_mm=-math.inf)
        # After reversing, the wait is no longer than it first was.
        if (latest_mm := motion.travelled_mm + opening.wait_mm) < opening.from_mm:
            return opening._replace(from_mm=latest_mm)
        return opening


def _close_lanes(sections_of_lanes: Sequence[Sequence[int]], from_mm: Sequence[float]) -> list[Closure]:
    """A lane opens only once every section that it reaches into has."""
    closures, first = [], 0
    for end_mm, lanes in itertools.groupby(max(from_mm[each] for each in under) for under in sections_of_lanes):
        after = first + len(list(lanes))
        if end_mm > -math.inf:
            closures.append(Closure("section off", first, after - 1, -math.inf, end_mm))
        first = after
    return closures
