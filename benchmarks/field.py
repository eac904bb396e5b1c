"""Weeds hit, crop hit and area treated in the simulator, beside a fixed-delay sprayer; see docs/simulator.md.

python -m benchmarks.field [WORD...]                       true masks; a word picks the lines that begin so
python -m benchmarks.field --peanut FOLDER [--model FILE]  real photos through a model
"""

import argparse
import functools
import itertools
import math
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.fixed_delay import FixedDelay
from edgeweed.config.tool import ToolSettings
from edgeweed.control.records import Entry, SightingRecord
from edgeweed.core.vision.frame import Frame
from edgeweed.datasets.open import open_dataset
from edgeweed.evaluation.shots import ShotScore
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.rigs.sim_robots import CREEPING, ENCODER, TWO_WHEELS, config_of
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.scenario import Scenario
from edgeweed.sim.trial import Trial

BENDS = {"speed_m_s": 2, "turn_radius_m": 3}
WIDE = {"camera": {"view_width_mm": 960, "width_px": 960, "height_px": 480}}
SEES_BUFFER = {"camera": {"view_width_mm": 700}}  # the tool, and the crop buffer on each side of it
BROAD = {"camera": {"view_width_mm": 1980, "width_px": 1920, "height_px": 480}, "tool": {"lanes": 24}}
STOPS = {"speed_m_s": 2, "stop_every_m": 10, "accel_m_s2": 1}
DEFAULT_PULSES = {key: ToolSettings.model_fields[key].default for key in ("min_on_ms", "min_off_ms")}
FIRST_ROBOT = {  # the rig of docs/first-robot.md
    "odometry": {"source": "nmea", "port": "receiver"},
    "tool": {"open_ms": 20, "close_ms": 10, **DEFAULT_PULSES},
    "board": {"kind": "lcus"},
}

# The scenario, the config's changes, and which targets apply: all four, hits and crop, or none.
LINES: dict[str, tuple[dict[str, Any], dict[str, Any], int]] = {
    "0.3 m/s": ({"speed_m_s": 0.3, "fps": 10}, BROAD, 4),
    "1 m/s": ({"speed_m_s": 1, "fps": 15}, BROAD, 4),
    "2 m/s": ({"speed_m_s": 2}, {}, 4),
    "4 m/s": ({"speed_m_s": 4, "fps": 60}, {}, 4),
    "8 m/s": ({"speed_m_s": 8, "fps": 120, "inference_ms": 5}, {"camera": {"ahead_mm": 1000}}, 4),
    "swinging from 2 to 1.2 m/s": ({"speed_m_s": 2, "swing_percent": 40}, {}, 4),
    "stop-and-go": (STOPS, CREEPING, 2),
    "stops, closed below 0.2 m/s": (STOPS, {}, 0),
    "reversing": (STOPS | {"reverse_m": 2}, CREEPING, 2),
    "3 m bends, two encoders": (BENDS, WIDE | {"odometry": TWO_WHEELS}, 2),
    "3 m bends, NMEA": (BENDS, WIDE | {"odometry": {"source": "nmea", "port": "receiver", "axle_ahead_mm": 300}}, 0),
    "3 m bends, no heading": (BENDS, WIDE | {"odometry": ENCODER | {"axle_ahead_mm": 300}}, 0),
    "2% wheel slip": ({"speed_m_s": 2, "slip_percent": 2}, {}, 0),
    "first robot, 1 m/s": ({"speed_m_s": 1}, FIRST_ROBOT, 0),
    "first robot, 2 m/s": ({"speed_m_s": 2}, FIRST_ROBOT, 0),
    "first robot, 4 m/s": ({"speed_m_s": 4}, FIRST_ROBOT, 0),
}
PEANUT_LINES: dict[str, dict[str, Any]] = {
    "whole frames": {"perception": {"bands": False}},
    "bands": {},
    "no voting, whole frames": {"perception": {"bands": False}, "tool": {"vote_share": 0.001}},
    "no voting, bands": {"tool": {"vote_share": 0.001}},
}


class Tally:
    """Sums over several fields."""

    def __init__(self) -> None:
        self.sums: Counter[str] = Counter()
        self.reasons: Counter[str] = Counter()
        self.errors_mm: list[float] = []

    def add(self, trial: Trial, score: ShotScore) -> None:
        summary = score.summary()
        counts = {name: len(getattr(score, name)) for name in ("hit", "missed", "hit_twice", "crops", "crops_hit")}
        counts |= {name: summary[name] for name in ("all_weeds", "all_weeds_hit")}
        areas = {name: getattr(score, name) for name in ("treated_mm2", "ideal_mm2", "crop_wet_mm2")}
        broadcast_mm2 = 1000 * trial.scenario.metres * trial.world.config.tool.width_mm
        self.sums.update(counts | areas | {"broadcast_mm2": broadcast_mm2})
        if trial.scenario.data:
            self.sums["crop_mm2"] += sum(crop.area_mm2 for crop in score.crops)
        if score is trial.score:
            self.errors_mm += trial.edge_errors_mm()
            self.reasons.update(miss["reason"] for miss in trial.misses())

    @property
    def weeds(self) -> int:
        return self.sums["hit"] + self.sums["missed"]

    def ratio(self, part: str, whole: str) -> float:
        return self.sums[part] / (self.weeds if whole == "weeds" else self.sums[whole])

    def p99_mm(self) -> float:
        return float(np.percentile(np.abs(self.errors_mm), 99)) if self.errors_mm else math.nan

    def print(self, name: str, met: bool = True) -> bool:
        sums = self.sums
        crop = f" ({self.ratio('crop_wet_mm2', 'crop_mm2'):.2%} of area)" if sums["crop_mm2"] else ""
        edges = f", edges p99 {self.p99_mm():.1f} mm, {sums['hit_twice']} twice" if self.errors_mm else ""
        print(
            f"{name:<36}{self.ratio('all_weeds_hit', 'all_weeds'):6.1%} of all {sums['all_weeds']} weeds, "
            f"{self.ratio('hit', 'weeds'):.2%} of {self.weeds} reachable, "
            f"{sums['crops_hit']} of {sums['crops']} crops{crop}, "
            f"{self.ratio('treated_mm2', 'ideal_mm2'):.2f} x ideal, "
            f"{self.ratio('treated_mm2', 'broadcast_mm2'):.1%} of broadcast{edges}{'' if met else '  MISSED'}"
        )
        if self.reasons:
            print(" " * 36 + "; ".join(f"{count} {reason}" for reason, count in self.reasons.most_common()))
        sys.stdout.flush()
        return met


def fields(ours: Tally, weeds: int, first_seed: int) -> Iterator[int]:
    return itertools.takewhile(lambda _: ours.weeds < weeds, itertools.count(first_seed))


def baselines(trial: Trial) -> dict[str, FixedDelay]:
    return {"  fixed delay": FixedDelay(trial, False), "  fixed delay, sparing crop": FixedDelay(trial, True)}


def show_sighting(rival: FixedDelay, entry: Entry) -> None:
    if isinstance(entry, SightingRecord) and entry.motion:
        rival.see(entry.plants, entry.exposed_host_s)


def true_masks(name: str, weeds: int, first_seed: int) -> bool:
    options, changes, targets = LINES[name]
    config, ours, theirs = config_of(SEES_BUFFER, changes), Tally(), dict[str, Tally]()
    metres = max(1, weeds / 4 / config.tool.lanes)  # so about three fields
    for seed in fields(ours, weeds, first_seed):
        trial = Trial(config, Scenario(**options, metres=metres, weed_mm=30, seed=seed), None).drive()
        ours.add(trial, trial.score)
        if targets:
            rivals, masks = baselines(trial), TrueMasks(trial.world)
            for at_s in np.arange(0, trial.until_s, 1 / trial.fps[0]).tolist():
                plants = masks.detect(Frame(np.empty(0), 0, at_s, at_s), None)
                for rival in rivals.values():
                    rival.see(plants, at_s)
            for title, rival in rivals.items():
                theirs.setdefault(title, Tally()).add(trial, trial.judge(rival.stretches()))
    checks = ours.ratio("hit", "weeds") >= 0.995, not ours.sums["crops_hit"], ours.p99_mm() <= 10
    met = ours.print(name, all((*checks, ours.ratio("treated_mm2", "ideal_mm2") <= 1.35)[:targets]))
    return met & all(tally.print(title) for title, tally in theirs.items())


def peanut(folder: str, model: str, names: list[str], weeds: int, first_seed: int) -> bool:
    data, hit, met = open_dataset(folder, split="val"), {}, True
    rig = {"camera": {"view_width_mm": 360, "ahead_mm": 500}, "tool": {"lanes": 4}}
    for name in names:
        config = config_of(rig, {"perception": {"mode": "model", "model": model, "threads": 1}}, PEANUT_LINES[name])
        see, ours, theirs = make_perceiver(config.scaled_perception()), Tally(), dict[str, Tally]()
        for seed in fields(ours, weeds, first_seed):
            scenario = Scenario(
                data=Path(folder), metres=min(50, weeds / 4), speed_m_s=2, fps=60, min_weed_mm2=100, seed=seed
            )
            trial = Trial(config, scenario, see, data)
            rivals = baselines(trial) if name == "whole frames" else {}
            trial.run.listeners += [functools.partial(show_sighting, rival) for rival in rivals.values()]
            ours.add(trial.drive(), trial.score)
            for title, rival in rivals.items():
                theirs.setdefault(title, Tally()).add(trial, trial.judge(rival.stretches()))
        hit[name] = ours.ratio("hit", "weeds")
        is_default = name == "bands"
        good = not is_default or hit[name] >= max(0.9, hit.get("whole frames", 0) - 0.005)
        good &= ours.ratio("crop_wet_mm2", "crop_mm2") <= 0.01
        met &= ours.print(name, good) & all(tally.print(title) for title, tally in theirs.items())
    return met


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--weeds", type=int, default=2000, help="at least this many reachable ones for each line")
    parser.add_argument("--peanut")
    parser.add_argument("--model", default="starter")
    given = parser.parse_args()
    lines = PEANUT_LINES if given.peanut else LINES
    names = [name for word in given.words or [""] for name in lines if name.startswith(word)]
    if not names:
        parser.error("no line begins with any of those words")
    if given.peanut:
        return peanut(given.peanut, given.model, names, given.weeds, 0)
    results = [true_masks(name, given.weeds, 100 * list(LINES).index(name)) for name in names]
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
