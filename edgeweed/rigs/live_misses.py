"""Why a real `edgeweed run` missed a weed, from its recording and from what its simulated board did."""

import bisect
from pathlib import Path

import numpy as np

from edgeweed.evaluation.truth import TruePlant
from edgeweed.recording.reader import Recording
from edgeweed.recording.schemas import PULSES, SIGHTING, STEP
from edgeweed.sim.world import World

_PLANNED_S = 0.15  # a weed's pulse is ordered within this time before it
_HELD_UP_S, _NO_FRAMES_S = 0.04, 0.3


class LiveMisses:
    def __init__(self, recordings: Path, world: World, clock_offset_s: float = 0.0) -> None:
        """The process's clock is `clock_offset_s` ahead of this one's."""
        self._world, zero_s = world, world.zero_s + clock_offset_s
        self._steps: list[tuple[float, bool]] = []  # when, and whether it knew its speed
        self._frames_s: list[float] = []
        self._pulses: list[tuple[int, float, float]] = []
        for topic, values in (
            (each.topic, each.values) for each in Recording(recordings).items([STEP, PULSES, SIGHTING])
        ):
            if topic == STEP:
                self._steps.append((values["host_s"] - zero_s, bool(values.get("motion"))))
            elif topic == SIGHTING and values.get("motion"):
                self._frames_s.append(values["exposed_host_s"] - zero_s)
            elif topic == PULSES:
                self._pulses += [
                    (each["lane"], each["start_host_s"] - zero_s, each["end_host_s"] - zero_s)
                    for each in values.get("pulses", ())
                ]

    @property
    def jitter_s(self) -> float:
        """The most by which a frame came later after the last than is usual."""
        gaps_s = np.diff([at_s for at_s in self._frames_s if at_s > 0])
        return float(gaps_s.max() - np.median(gaps_s))

    def why(self, weed: TruePlant, lane: int) -> str:
        """For a straight drive."""
        drive, tool = self._world.drive, self._world.config.tool
        at_s = bisect.bisect(range(10**6), weed.x_mm, key=lambda ms: drive.x_mm(ms / 1000)) / 1000
        off_s = min(
            (
                max(start_s + tool.open_ms / 1000 - at_s, at_s - end_s - tool.close_ms / 1000)
                for own, start_s, end_s in self._pulses
                if own == lane
            ),
            default=np.inf,
        )
        if off_s <= 0:
            return "its pulse was ordered, and the board did not give it in time"
        if not all(knows for step_s, knows in self._steps if at_s - _PLANNED_S < step_s < at_s):
            return "the speed was not known"
        if (gap_s := _longest_gap_s([each[0] for each in self._steps], at_s - _PLANNED_S, at_s)) > _HELD_UP_S:
            return f"the control thread was held up for {1000 * gap_s:.0f} ms"
        seen_s = at_s - self._world.config.camera[0].ahead_mm / 1000 / drive.speed_m_s(at_s)
        if (gap_s := _longest_gap_s(self._frames_s, seen_s, at_s)) > _NO_FRAMES_S:
            return f"no frame was placed for {1000 * gap_s:.0f} ms"
        return (
            f"nothing was late, and the nearest pulse was aimed {1000 * off_s * drive.speed_m_s(at_s):.0f} mm from it"
        )


def _longest_gap_s(times_s: list[float], from_s: float, until_s: float) -> float:
    around_s = times_s[max(0, bisect.bisect(times_s, from_s) - 1) : bisect.bisect(times_s, until_s) + 1]
    return float(np.diff(around_s).max(initial=0.0))
