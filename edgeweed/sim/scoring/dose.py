"""The liquid that truly flowed, and the dose that it gave the ground."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.evaluation.shots import crossings
from edgeweed.evaluation.truth import Course, TruePlant, as_complex
from edgeweed.sim.drive import Drive
from edgeweed.sim.scoring.figures import spread

LONGEST_GAP_MM = 160.0  # of a duty cycle; the ground in a longer pause was not treated
PATCH_MM = 500.0  # the least length of lane that a dose is taken over
_MARK_S = 0.02
_SAMPLES = 32  # of a pause
_MM2_A_HA = 1e10


def dose_figures(
    wet_s: Sequence[tuple[int, float, float]],
    targets: Sequence[TruePlant],
    tool: ToolSettings,
    drive: Drive,
    span_s: tuple[float, float],
) -> dict[str, Any]:
    """`wet_s` has when each lane flowed, in order. A lane's length is that of its own path, which a bend changes.

    Treated ground takes in each short pause over targets, which is a gap of the duty cycle.
    """
    assert tool.flow_l_min, "only a tool with a flow has a dose"
    l_s, litres, treated_mm, patches_l_ha = tool.flow_l_min / 60, 0.0, 0.0, list[float]()
    first_mm = drive.x_mm(span_s[0])
    reach_mm = _targets_by_lane(targets if tool.rate_l_ha else (), tool, drive.course.behind(tool.behind_mm))
    for lane, pulses in itertools.groupby(wet_s, key=lambda pulse: pulse[0]):
        times_s = np.reshape([times_s for _, *times_s in pulses], (-1, 2)).clip(*span_s)
        times_s = times_s[times_s[:, 1] > times_s[:, 0]]
        left_mm = tool.lane_left_mm(lane)
        ends_mm = drive.path_mm(times_s, left_mm)
        apart = np.abs(ends_mm[1:, 0] - ends_mm[:-1, 1]) > (LONGEST_GAP_MM if tool.rate_l_ha else 0.0)
        for at in np.flatnonzero(~apart).tolist() if tool.when_blind == "close" else ():
            pause_mm = np.linspace(drive.x_mm(times_s[at, 1]), drive.x_mm(times_s[at + 1, 0]), _SAMPLES)[:, None]
            pause_mm = first_mm + (pause_mm - first_mm) % drive.course.lap_mm
            apart[at] = not ((reach_mm[lane][0] <= pause_mm) & (pause_mm <= reach_mm[lane][1])).any(axis=1).all()
        for run_s in np.split(times_s, np.flatnonzero(apart) + 1) if len(times_s) else ():
            litres += l_s * float(np.diff(run_s).sum())
            treated_mm += float(np.ptp(drive.path_mm(run_s, left_mm)))
            patches_l_ha += [
                l_s * flowed_s / (long_mm * tool.lane_width_mm) * _MM2_A_HA
                for flowed_s, long_mm in _patches(run_s, drive, left_mm)
            ]
    dosed_mm2 = treated_mm * tool.lane_width_mm
    return {
        "litres": round(litres, 4),
        "rate_l_ha": tool.rate_l_ha,
        "dosed_m2": round(dosed_mm2 / 1e6, 3),
        "dose_l_ha": round(litres / dosed_mm2 * _MM2_A_HA, 1) if dosed_mm2 else None,
        "patches": len(patches_l_ha),
        "patch_dose_l_ha": spread(patches_l_ha, min=0, p5=5, p50=50, p95=95, max=100),
    }


def _targets_by_lane(targets: Sequence[TruePlant], tool: ToolSettings, course: Course) -> list[np.ndarray]:
    """For each lane, the distances at which each target in it begins and ends, with its margins, as [2, count]."""
    spans_mm: list[list[tuple[float, float]]] = [[] for _ in range(tool.lanes)]
    margin_mm = tool.margin_mm + tool.cell_mm
    for plant, at_mm in zip(targets, crossings(targets, course)[0].tolist(), strict=True):
        if math.isnan(at_mm):
            continue
        passes_mm, left_mm = course.passing(as_complex(plant.outline), at_mm)
        lanes = (tool.width_mm / 2 - left_mm) // tool.lane_width_mm
        for lane in range(max(0, int(lanes.min())), min(tool.lanes, int(lanes.max()) + 1)):
            if len(own_mm := passes_mm[lanes == lane]):
                spans_mm[lane].append((own_mm.min() - margin_mm, own_mm.max() + margin_mm))
    return [np.reshape(spans, (-1, 2)).T for spans in spans_mm]


def _patches(run_s: np.ndarray, drive: Drive, left_mm: float) -> Iterator[tuple[float, float]]:
    """Each one's time of flow and its length. It holds whole cycles, or ends within a pulse that is itself as long."""
    lengths_mm = np.diff(drive.path_mm(run_s, left_mm))[:, 0]
    within = (np.arange(start_s, end_s, _MARK_S) for start_s, end_s in run_s[lengths_mm > PATCH_MM].tolist())
    marks_s = np.sort(np.concatenate([run_s[:, 0], *within]))
    flowed_s = np.cumsum(np.column_stack([np.zeros(len(run_s)), np.diff(run_s)]))
    marks = zip(np.interp(marks_s, run_s.ravel(), flowed_s).tolist(), drive.path_mm(marks_s, left_mm), strict=True)
    last_s, last_mm = next(marks)
    for so_far_s, at_mm in marks:
        if at_mm - last_mm >= PATCH_MM:
            yield so_far_s - last_s, float(at_mm - last_mm)
            last_s, last_mm = so_far_s, at_mm
