"""What became of the ground that a run covered. Each place counts once, however often it was passed."""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from edgeweed.recording.facts import Facts
from edgeweed.recording.passes import find_passes
from edgeweed.recording.stretches import StretchJoiner, UntreatedStretch
from edgeweed.recording.track import gnss_track, odometry_track

M2_A_HECTARE = 10_000
_ROUNDING_MM = 0.01


@dataclass(frozen=True)
class CoverageTotals:
    """Sprayed, saved and unworked add up to the ground covered."""

    covered_m2: float
    sprayed_m2: float  # in all passes, since each used liquid
    saved_m2: float
    unworked_m2: float
    unseen_m2: float
    passed_again_m2: float
    weed_found_m2: float
    weed_treated_m2: float
    weed_spared_m2: float
    weed_missed_m2: float

    @property
    def saw_any(self) -> bool:
        return not math.isclose(self.unseen_m2, self.covered_m2, rel_tol=1e-4)


class Coverage:
    def __init__(self, facts: Facts) -> None:
        self.facts, self.rows, self._tool = facts, facts.ground.rows(), facts.config.tool
        by_odometry = odometry_track(facts, self.rows)
        self.track = gnss_track(facts, self.rows, by_odometry)
        self.passes = find_passes(self.rows, self._tool, by_odometry, self.track)
        self.totals, self.unworked = self._totals(), self._unworked()

    def layers_mm(self) -> dict[str, np.ndarray]:
        """[row, lane] for each layer that a map shows."""
        layers_mm, lengths_mm = self.rows.layers_mm, (1000 * self.rows.lengths_m[:, None]).astype(np.float32)
        return layers_mm | {
            "weed missed": (layers_mm["weed"] - layers_mm["weed treated"] - layers_mm["weed spared"]).clip(0),
            "passed twice": self.passes.twice * lengths_mm,
            "counted": self.passes.counted * lengths_mm,
        }

    def unworked_by_reason_m2(self) -> dict[str, float]:
        """The largest first."""
        areas_m2: Counter[str] = Counter()
        for stretch in self.unworked:
            areas_m2.update({stretch.reason: stretch.area_m2})
        return dict(areas_m2.most_common())

    def figures(self, litres_ha: float | None) -> dict[str, Any]:
        """The JSON of `edgeweed report`."""
        facts, totals = self.facts, self.totals
        litres = {"used": totals.sprayed_m2, "saved": totals.saved_m2, "unworked": totals.unworked_m2}
        return {
            "seconds": round(facts.seconds, 1),
            "metres": round(facts.ground.metres, 1),
            "dry_run": facts.is_dry_run,
            "model": facts.model or None,
            "protected": facts.protected,
            **{name: round(m2, 4) for name, m2 in asdict(totals).items()},
            "unworked_by_reason_m2": {why: round(m2, 4) for why, m2 in self.unworked_by_reason_m2().items()},
            **{
                f"{name}_litres": None if litres_ha is None else round(m2 / M2_A_HECTARE * litres_ha, 3)
                for name, m2 in litres.items()
            },
            "saved_share_of_covered": totals.saved_m2 / totals.covered_m2 if totals.covered_m2 else None,
            "speed_unknown_s": round(facts.speed_unknown_s, 1),
            "faults": [fault for _, fault in facts.faults],
            "worked_m2": round(facts.areas.worked_m2, 3),
            "ground_m2": {outcome: round(m2, 4) for outcome, m2 in facts.areas.area_m2.items()},
            "saved_share": facts.areas.saved_share,
            "pulses_dropped": facts.late_pulses,
            "gaps": facts.gaps,
        }

    def _totals(self) -> CoverageTotals:
        layers_mm, counted, m2_a_mm = self.layers_mm(), self.passes.counted, self._tool.lane_width_mm / 1e6
        once_m2 = {name: float(mm.sum(where=counted, dtype=float)) * m2_a_mm for name, mm in layers_mm.items()}
        sprayed_m2 = float(layers_mm["treated"].sum(dtype=float)) * m2_a_mm
        return CoverageTotals(
            covered_m2=once_m2["counted"],
            sprayed_m2=sprayed_m2,
            saved_m2=max(0.0, once_m2["counted"] - once_m2["unworked"] - sprayed_m2),
            unworked_m2=once_m2["unworked"],
            unseen_m2=once_m2["unseen"],
            passed_again_m2=float(layers_mm["passed twice"].sum(where=~counted, dtype=float)) * m2_a_mm,
            weed_found_m2=once_m2["weed"],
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
