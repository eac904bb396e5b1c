"""What became of the ground that a run covered. Each place counts once, however often it was passed."""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from edgeweed.recording.facts import Facts
from edgeweed.recording.ground_rows import EXCLUSIONS
from edgeweed.recording.passes import find_passes
from edgeweed.recording.stretches import StretchJoiner, UntreatedStretch
from edgeweed.recording.tool_facts import ToolFacts
from edgeweed.recording.track import gnss_track, odometry_track

M2_A_HECTARE = 10_000
_ROUNDING_MM = 0.01
_OF_A_HOE = {"sprayed_m2": "hoed_m2", "saved_m2": "blade_out_m2"}


@dataclass(frozen=True)
class CoverageTotals:
    """Sprayed, saved, unworked and excluded add up to the ground covered. For a hoe, sprayed is hoed."""

    covered_m2: float
    sprayed_m2: float  # in all passes, since each used liquid
    saved_m2: float
    unworked_m2: float
    excluded_m2: float  # left on purpose, as outside the field is
    unseen_m2: float
    blind_m2: float  # treated without being seen
    passed_again_m2: float
    weed_found_m2: float  # on ground that was not excluded
    weed_treated_m2: float
    weed_spared_m2: float
    weed_missed_m2: float

    @property
    def saw_any(self) -> bool:
        return not math.isclose(self.unseen_m2 + self.blind_m2, self.covered_m2, rel_tol=1e-4)


class Coverage:
    def __init__(self, facts: Facts, tool: ToolFacts) -> None:
        self.facts, self.tool, self.rows, self._tool = facts, tool, tool.ground.rows(), tool.settings
        by_odometry = odometry_track(facts, self.rows)
        self.track = gnss_track(facts, self.rows, by_odometry, self._tool.behind_mm)
        self.passes = find_passes(self.rows, self._tool, by_odometry, self.track)
        self.totals, self.unworked = self._totals(), self._unworked()

    def layers_mm(self) -> dict[str, np.ndarray]:
        """[row, lane] for each layer that a map shows."""
        layers_mm, lengths_mm = self.rows.layers_mm, (1000 * self.rows.lengths_m[:, None]).astype(np.float32)
        untreated_mm = layers_mm["weed"] - layers_mm["weed treated"]
        excluded_mm = (untreated_mm - layers_mm["weed left"]).clip(0, layers_mm["excluded"])
        return layers_mm | {
            "weed excluded": excluded_mm,
            "weed missed": (untreated_mm - layers_mm["weed spared"] - excluded_mm).clip(0),
            "passed twice": self.passes.twice * lengths_mm,
            "counted": self.passes.counted * lengths_mm,
        }

    def unworked_by_reason_m2(self) -> dict[str, float]:
        """The largest first."""
        areas_m2: Counter[str] = Counter()
        for stretch in self.unworked:
            areas_m2.update({stretch.reason: stretch.area_m2})
        return dict(areas_m2.most_common())

    def excluded_by_reason_m2(self) -> dict[str, float]:
        """The largest first."""
        counted = self.passes.counted
        sums_mm = np.bincount(self.rows.exclusions[counted], self.rows.layers_mm["excluded"][counted], len(EXCLUSIONS))
        areas_m2 = zip(EXCLUSIONS, (sums_mm * self._tool.lane_width_mm / 1e6).tolist(), strict=True)
        return {why: m2 for why, m2 in sorted(areas_m2, key=lambda each: -each[1]) if m2}

    def blanket_l_ha(self, litres_ha: float | None) -> float | None:
        """`litres_ha` is for a spray whose config has no rate."""
        return self._tool.rate_l_ha or litres_ha if self._tool.kind == "spray" else None

    @property
    def metered_litres(self) -> float | None:
        """By the nozzles' flow and the time that the board had them open. A replay has no board."""
        return self.tool.areas.litres if self._tool.flow_l_min and not self.facts.is_replay else None

    def figures(self, litres_ha: float | None) -> dict[str, Any]:
        """A tool's part of the JSON of `edgeweed report`."""
        areas, totals, litres_ha = self.tool.areas, self.totals, self.blanket_l_ha(litres_ha)
        of_any = {
            **{name: round(m2, 4) for name, m2 in asdict(totals).items()},
            "unworked_by_reason_m2": _rounded(self.unworked_by_reason_m2()),
            "excluded_by_reason_m2": _rounded(self.excluded_by_reason_m2()),
            "worked_m2": round(areas.worked_m2, 3),
            "ground_m2": _rounded(areas.area_m2),
        }
        if self._tool.kind == "hoe":
            return {_OF_A_HOE.get(name, name): value for name, value in of_any.items()}
        litres = {"used": totals.sprayed_m2, "saved": totals.saved_m2, "unworked": totals.unworked_m2}
        return of_any | {
            "litres": self.metered_litres and round(self.metered_litres, 3),
            **{
                f"{name}_litres": None if litres_ha is None else round(m2 / M2_A_HECTARE * litres_ha, 3)
                for name, m2 in litres.items()
            },
            "saved_share_of_covered": totals.saved_m2 / totals.covered_m2 if totals.covered_m2 else None,
            "saved_share": areas.saved_share,
        }

    def _totals(self) -> CoverageTotals:
        layers_mm, counted, m2_a_mm = self.layers_mm(), self.passes.counted, self._tool.lane_width_mm / 1e6
        once_m2 = {name: float(mm.sum(where=counted, dtype=float)) * m2_a_mm for name, mm in layers_mm.items()}
        sprayed_m2 = float(layers_mm["treated"].sum(dtype=float)) * m2_a_mm
        return CoverageTotals(
            covered_m2=once_m2["counted"],
            sprayed_m2=sprayed_m2,
            saved_m2=max(0.0, once_m2["counted"] - once_m2["unworked"] - once_m2["excluded"] - sprayed_m2),
            unworked_m2=once_m2["unworked"],
            excluded_m2=once_m2["excluded"],
            unseen_m2=once_m2["unseen"],
            blind_m2=once_m2["blind"],
            passed_again_m2=float(layers_mm["passed twice"].sum(where=~counted, dtype=float)) * m2_a_mm,
            weed_found_m2=once_m2["weed"] - once_m2["weed excluded"],
            weed_treated_m2=once_m2["weed treated"],
            weed_spared_m2=once_m2["weed spared"],
            weed_missed_m2=once_m2["weed missed"],
        )

    def _unworked(self) -> list[UntreatedStretch]:
        """Ground that another pass worked is not among them."""
        rows, joiner = self.rows, StretchJoiner(self._tool.lane_width_mm)
        unworked_mm, starts_m = rows.layers_mm["unworked"] * self.passes.counted, rows.ends_m - rows.lengths_m
        for row in np.flatnonzero(unworked_mm.any(axis=1)).tolist():
            place = float(rows.ends_host_s[row]), float(starts_m[row]), float(rows.ends_m[row])
            for reason, lanes_mm in rows.unworked_mm(row).items():
                if (counted_mm := lanes_mm * self.passes.counted[row]).max() > _ROUNDING_MM:
                    joiner.add(reason, *place, counted_mm.tolist())
        return joiner.stretches


def _rounded(areas_m2: dict[str, float]) -> dict[str, float]:
    return {name: round(m2, 4) for name, m2 in areas_m2.items()}
