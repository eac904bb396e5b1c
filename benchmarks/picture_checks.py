"""The picture checks' false alarms, cost and effect under each condition of light; see docs/light.md.

python -m benchmarks.picture_checks                       false alarms, cost, and the photos under each condition
python -m benchmarks.picture_checks --cost                only the cost
python -m benchmarks.picture_checks --drive [--light A,B] the simulator under each condition
"""

import argparse
import statistics
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

import edgeweed
from benchmarks.report import report
from edgeweed.cameras.files import read_photo
from edgeweed.cli.options import given
from edgeweed.config.robot import Config
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.light import CONDITIONS, HARSH, Relighter, condition_names
from edgeweed.core.vision.plants import Plants
from edgeweed.evaluation.truth import Course
from edgeweed.ground.band_hint import BandHint
from edgeweed.ground.view import make_view
from edgeweed.perception.live import LivePerception, PerceiverDetector
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.perception.picture_checks import LIMITS
from edgeweed.rigs.photos import BEET, MODELS, PEANUT, SHARED, labelled, require_shared, vegetation_score
from edgeweed.rigs.sim_robots import config_of
from edgeweed.sim.lighting import NO_CAUSE
from edgeweed.sim.report import light_table
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.tiles import TiledField
from edgeweed.sim.trial import Trial

MM_PER_PX, VIEW_WIDTH_MM = 0.5, 360  # the view takes in four lanes, and the crop buffer on each side
TIMED = ("lenient", 640, 480), ("strict", 640, 480), ("lenient", 1920, 1080)
# Only `starter` has a target for hits, which takes more weeds to measure, and enough frames for its bands.
STARTER_DRIVE, OTHER_DRIVE = {"metres": 24, "fps": 25}, {"metres": 8, "fps": 12}
YOLO = str(MODELS / "yolo11n-seg-peanut.onnx")


@dataclass
class Unseen:
    shares: Counter[str] = field(default_factory=Counter)
    frames: int = 0

    def add(self, plants: Plants) -> None:
        self.frames += 1
        if plants.cause and plants.seen is not None:
            self.shares[plants.cause.value] += 1 - plants.seen.mean()

    @property
    def share(self) -> float:
        return sum(self.shares.values()) / self.frames

    def __str__(self) -> str:
        return f"{self.share:6.1%} unseen" + "".join(f" ({cause})" for cause, _ in self.shares.most_common(1))


def false_alarms() -> bool:
    met, eyes = True, {checks: edgeweed.load(mode="green", picture_checks=checks) for checks in LIMITS}
    for name in ("peanut", "soy", "cauliflower"):
        unseen = {checks: Unseen() for checks in eyes}
        for image in map(read_photo, sorted((SHARED / "data" / name).rglob("*.jpg"))):
            for checks, see in eyes.items():
                unseen[checks].add(see(image))
        for checks, tally in unseen.items():
            title = f"unseen, {tally.frames} clean {name} photos, {checks}"
            met &= report(title, f"{tally.share:.2%}", "2%", tally.share <= 0.02)
    checked, unchecked = (
        vegetation_score(edgeweed.load(mode="green", picture_checks=checks), BEET).f1 for checks in (None, "off")
    )
    return met & report("green's F1 on beet", f"{checked:.3f}", f"{unchecked:.3f}", checked >= unchecked - 0.005)


def cost(model: str) -> bool:
    """The stage "checks" of the live loop, between inferences. The robot moves enough for each frame to be compared."""
    met, ground = True, TiledField(labelled(PEANUT), MM_PER_PX, 0, Course(), (0, 3000, VIEW_WIDTH_MM))
    for checks, width, height in TIMED:
        config = _config(model, picture_checks=checks)
        live = LivePerception(PerceiverDetector(make_perceiver(config.scaled_perception()), config), config)
        view, taken_ms = make_view(config.camera[0], width, height), []
        for index in range(60):
            at_mm = 40.0 * index
            frame = Frame(ground.photograph(at_mm, 0, VIEW_WIDTH_MM, width, height), index, 0.0, 0.0)
            hint = BandHint(view, Motion(0.0, Pose(at_mm), at_mm, 0.0))
            taken_ms.append(1000 * live.perceive(frame, hint, config.perception).stages_s["checks"])
        ms = statistics.median(taken_ms)
        met &= report(f"{checks} checks and stuck watch at {width}x{height}", f"{ms:.3f} ms", "0.2 ms", ms <= 0.2)
    return met


def _config(model: str, **keys: str) -> Config:
    rig = {"camera": {"view_width_mm": VIEW_WIDTH_MM, "ahead_mm": 500}, "tool": {"lanes": 4}}
    return config_of(rig, {"perception": {"mode": "model", "model": model, "threads": 1, **keys}})


def on_photos(model: str, conditions: list[str]) -> None:
    checked, unchecked = (edgeweed.load(model, threads=1, picture_checks=checks) for checks in (None, "off"))
    print(f"{Path(model).name}: crop called weed without the checks, and with them")
    for name in conditions:
        unseen, counts = Unseen(), np.zeros(3)
        for seed, sample in enumerate(labelled(PEANUT).samples):
            image = Relighter(CONDITIONS[name], MM_PER_PX, seed)(sample.image())
            crop = read_photo(PEANUT / "masks" / f"{sample.photo.stem}.png")[..., 1] > 0
            unseen.add(plants := checked(image))
            before = unchecked(image) if plants.cause else plants
            counts += [np.count_nonzero(each) for each in (before.weed_mask & crop, plants.weed_mask & crop, crop)]
        print(f"  {name:<14}{counts[0] / counts[2]:7.1%}{counts[1] / counts[2]:7.1%}  {unseen}", flush=True)


def drive(model: str, conditions: list[str], metres: float | None, seed: int) -> bool:
    """Each condition has a drive of its own over the same field, so that none inherits the crop watch's state."""
    config, data, met = _config(model), labelled(PEANUT), True
    see, driving = make_perceiver(config.scaled_perception()), STARTER_DRIVE if model == "starter" else OTHER_DRIVE
    options = driving | given(metres=metres, data=PEANUT, speed_m_s=1, min_weed_mm2=100, seed=seed)
    print(f"{Path(model).name}: weeds hit, of all and of reachable; crop wetted; ground unseen")
    for name in conditions:
        scenario = make_scenario(**options, light=name)
        (result,) = Trial(config, scenario, see, data).drive().by_light()
        least_hit = 0 if model != "starter" or name in HARSH else 95 if name == "clean" else 90
        good = result["crop_area_hit_percent"] <= 1 and result["hit_percent"] >= least_hit
        good &= NO_CAUSE not in result["unseen_by_cause_percent"]
        figures = (text.ljust(20) for text in light_table([result])[1][2:])
        print(f"  {name:<14}{''.join(figures)}{'' if good else '  MISSED'}", flush=True)
        met &= good
    return met


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--drive", action="store_true")
    parser.add_argument("--cost", action="store_true")
    parser.add_argument("--light", default="all")
    parser.add_argument("--model", action="append")
    parser.add_argument("--metres", type=float)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    require_shared()
    cv2.setNumThreads(1)
    models, conditions = options.model or ["starter", YOLO], condition_names(options.light)
    if options.drive:
        results = [drive(model, conditions, options.metres, options.seed) for model in models]
        return all(results)
    if options.cost:
        return cost(models[0])
    met = false_alarms() & cost(models[0])
    for model in models:
        on_photos(model, conditions)
    return met


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
