"""What a point tool was given, and where."""

import math
from collections import Counter
from typing import Any

import numpy as np

from edgeweed.control.points.planner import CANCELLED, OFFERED
from edgeweed.recording.coverage import Coverage
from edgeweed.recording.tool_facts import TARGET_COLUMNS


class Targets:
    """Those that were not cancelled. Each array has one value for each."""

    def __init__(self, coverage: Coverage) -> None:
        tool, rows, track = coverage.tool, coverage.rows, coverage.track
        tool.settle(math.inf)
        self.classes = tool.target_classes
        self.columns = dict(zip(TARGET_COLUMNS, np.array(tool.targets).reshape(-1, len(TARGET_COLUMNS)).T, strict=True))
        self.left_by_reason = {why: n for why, n in tool.plants.most_common() if why not in (OFFERED, CANCELLED)}
        if cancelled := tool.plants[CANCELLED]:
            self.left_by_reason[CANCELLED] = cancelled
        at_s = self.columns["arrives_host_s"]
        self.along_m = np.interp(at_s, rows.ends_host_s, rows.ends_m) if len(rows.ends_m) else np.zeros_like(at_s)
        self.places_m = np.full(len(at_s), np.nan, complex)  # east + i north; NaN where there was no position
        if track is not None:
            row = rows.ends_host_s.searchsorted(at_s).clip(max=len(rows.ends_m) - 1)
            from_tool_m = self.along_m - rows.ends_m[row] + 1j * self.columns["left_mm"] / 1000
            is_known = track.known[row] & (at_s <= rows.ends_host_s[-1])
            self.places_m[is_known] = (track.tool_m[row] + track.forward[row] * from_tool_m)[is_known]

    def figures(self) -> dict[str, Any]:
        return {
            "targets": len(self.classes),
            "targets_by_class": dict(Counter(self.classes).most_common()),
            "plants_left_by_reason": self.left_by_reason,
        }
