"""The crop watch and the weighing of crop, on fields paved with real photos; see docs/timing-and-safety.md.

python -m benchmarks.crop_watch DATA [WORD...] [--model FILE] [--soy-model FILE]

DATA holds the folders peanut, soy and cauliflower. A word picks the lines that begin so.
"""

import argparse
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeweed.core.masks.patch import Patch
from edgeweed.datasets.dataset import Dataset, Plant, Sample
from edgeweed.datasets.open import ClassChoice, open_dataset
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.rigs.sim_robots import config_of
from edgeweed.sim.scenario import Scenario
from edgeweed.sim.trial import Trial

SOY_ROLES = ClassChoice(crop=("soy_plant",), weed=("caruru_weed", "grassy_weed"))
# Each view is about as wide as one of the photos, which is the scale that its model was trained at.
CLOSE_UP = {"camera": {"view_width_mm": 360, "ahead_mm": 500}, "tool": {"lanes": 4}}
FROM_A_VEHICLE = {"camera": {"view_width_mm": 1600, "ahead_mm": 1200, "width_px": 640, "height_px": 640}}
FROM_A_VEHICLE |= {"tool": {"lanes": 19}}
RIGS = {"peanut": (CLOSE_UP, 0.5, 60), "cauliflower": (CLOSE_UP, 0.6, 60), "soy": (FROM_A_VEHICLE, 2.5, 30)}


@dataclass(frozen=True)
class Line:
    field: str
    least_hit: float
    most_wetted: float
    model: str = "model"  # the option that names it, or "" for true masks
    bands: bool = True
    speed_m_s: float = 2.0


LINES = {
    "peanut, bands": Line("peanut", 0.95, 0.01),
    "peanut, whole frames": Line("peanut", 0.95, 0.01, bands=False),
    "peanut, 5 m/s": Line("peanut", 0.0, 0.01, speed_m_s=5.0),
    "peanut, true masks": Line("peanut", 0.0, 0.0, model=""),
    "wrong crop, soy": Line("soy", 0.0, 0.05),
    "wrong crop, cauliflower": Line("cauliflower", 0.0, 0.05),
    "soy, its own model": Line("soy", 0.6, 0.005, model="soy_model"),
}


@dataclass(frozen=True)
class CropMask:
    """The cauliflower photos' labels, which do not tell weed from soil."""

    path: Path
    has_masks = True

    def read(self, size: tuple[int, int], codes: np.ndarray) -> tuple[list[Plant], np.ndarray]:
        is_crop = cv2.imread(str(self.path), cv2.IMREAD_GRAYSCALE) > 127
        return [Plant(1, (0, 0, *size), Patch(0, 0, is_crop))], is_crop.view(np.uint8)


def open_field(folder: Path) -> Dataset:
    if folder.name != "cauliflower":
        return open_dataset(folder, SOY_ROLES if folder.name == "soy" else ClassChoice(), "val")
    samples = (
        Sample(
            photo, (512, 384), CropMask(folder / "val/crop_masks" / photo.parent.name / f"{photo.stem}.png"), np.ones(1)
        )
        for photo in sorted(folder.glob("val/images/*/*.jpg"))
    )
    return Dataset(("cauliflower",), {"cauliflower": "crop"}, tuple(samples), has_masks=True)


def measure(name: str, line: Line, folder: Path, model: str | None, metres: float, seeds: int) -> bool:
    (rig, mm_per_px, fps), data = RIGS[line.field], open_field(folder / line.field)
    perception = {"mode": "model", "model": model or "starter", "threads": 1, "bands": line.bands}
    config = config_of(rig, {"perception": perception})
    see = make_perceiver(config.scaled_perception()) if model else None
    sums, reasons, closed_s = Counter[str](), Counter[str](), Counter[str]()
    for seed in range(seeds):
        driving = {"metres": metres, "speed_m_s": line.speed_m_s, "fps": fps, "min_weed_mm2": 100, "seed": seed}
        trial = Trial(config, Scenario(data=folder, mm_per_px=mm_per_px, **driving), see, data).drive()
        score, status = trial.score, trial.run.status
        sums.update(hit=len(score.hit), reachable=len(score.hit) + len(score.missed), buffered=len(score.unreachable))
        sums.update(wet=round(score.crop_wet_mm2), crop=round(sum(crop.area_mm2 for crop in score.crops)))
        sums.update({"all hit": len(score.hit) + len(score.unreachable_hit), "ms": round(1000 * status.seconds)})
        reasons.update(miss["reason"] for miss in trial.misses())
        closed_s.update({reason: seconds for reason, seconds in status.closed_s.items() if "crop" in reason})
    hit, wetted = sums["hit"] / max(1, sums["reachable"]), sums["wet"] / sums["crop"]
    met, weeds = hit >= line.least_hit and wetted <= line.most_wetted, sums["reachable"] + sums["buffered"]
    print(
        f"{name:<26}{hit:6.1%} of {sums['reachable']} reachable weeds "
        f"({sums['all hit'] / max(1, weeds):.1%} of all {weeds}), "
        f"{wetted:.3%} of the crop wetted{'' if met else '  MISSED'}"
    )
    closures = (f"{reason} for {1000 * seconds / sums['ms']:.1%} of the time" for reason, seconds in closed_s.items())
    print(" " * 26 + "; ".join([*closures, *(f"{count} {why}" for why, count in reasons.most_common())]), flush=True)
    return met


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--model", default="starter", help="a model of peanut")
    parser.add_argument("--soy-model", help="without it, its line is left out")
    parser.add_argument("--metres", type=float, default=50)
    parser.add_argument("--seeds", type=int, default=2, help="the number of fields for each line")
    given = parser.parse_args()
    models = {"": None, "model": given.model} | ({"soy_model": given.soy_model} if given.soy_model else {})
    chosen = {name: line for name, line in LINES.items() if name.startswith(tuple(given.words) or "")}
    results = [
        measure(name, line, given.data, models[line.model], given.metres, given.seeds)
        for name, line in chosen.items()
        if line.model in models
    ]
    if not results:
        parser.error("no line begins with any of those words")
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
