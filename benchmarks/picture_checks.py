"""The picture checks' false alarms, cost and effect under each condition of light; see docs/light.md.

python -m benchmarks.picture_checks                       false alarms, cost, and the photos under each condition
python -m benchmarks.picture_checks --drive [--light A,B] the simulator under each condition
"""

import argparse
import statistics
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import edgeweed
from benchmarks.field import Tally, config_of
from benchmarks.report import report
from edgeweed.cameras.files import read_photo
from edgeweed.core.vision.light import CONDITIONS, HARSH, Relighter, condition_names
from edgeweed.core.vision.plants import Plants
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.perception.picture_checks import LIMITS, check_picture
from edgeweed.perception.stuck import StuckWatch
from edgeweed.rigs.photos import BEET, MODELS, PEANUT, SHARED, labelled, photos, require_shared, vegetation_score
from edgeweed.sim.scenario import Scenario
from edgeweed.sim.trial import Trial

MM_PER_PX, VIEW_WIDTH_MM, VIEW_LENGTH_MM = 0.5, 320, 240
SIZES = ((640, 480), (1920, 1080), (3840, 2160))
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
    """Each is timed straight after an inference, which leaves the processor's caches as they are on a robot."""
    see, met = edgeweed.load(model, threads=1, picture_checks="off"), True
    for width, height in SIZES:
        watch, checks_ms, again_ms, stuck_ms = StuckWatch(), [], [], []
        for index, (_, photo) in enumerate(photos(PEANUT)):
            image = cv2.resize(photo, (width, height))
            plants = see(image)
            checks_ms.append(_cpu_ms(partial(check_picture, image, "lenient")))
            again_ms.append(min(_cpu_ms(partial(check_picture, image, "lenient")) for _ in range(3)))
            stuck_ms.append(_cpu_ms(partial(watch.check, image, plants, index * VIEW_LENGTH_MM, VIEW_LENGTH_MM)))
        ms = statistics.median(checks_ms)
        met &= report(f"picture checks at {width}x{height}", f"{ms:.3f} ms", "0.2 ms", ms <= 0.2)
        print(f"  {statistics.median(again_ms):.3f} ms when repeated at once")
        print(f"  {statistics.median(stuck_ms):.3f} ms for a frame that the stuck watch compares")
    return met


def _cpu_ms(work: Callable[[], object]) -> float:
    started_s = time.thread_time()
    work()
    return 1000 * (time.thread_time() - started_s)


def on_photos(model: str, conditions: list[str]) -> None:
    checked, unchecked = (edgeweed.load(model, threads=1, picture_checks=checks) for checks in (None, "off"))
    print(f"{Path(model).name}: crop called weed without the checks, and with them")
    for name in conditions:
        unseen, counts = Unseen(), np.zeros(3)
        for seed, sample in enumerate(labelled(PEANUT).samples):
            image = Relighter(CONDITIONS[name], MM_PER_PX, seed)(sample.image())
            crop = cv2.imread(str(PEANUT / "masks" / f"{sample.photo.stem}.png"))[..., 1] > 0
            unseen.add(plants := checked(image))
            before = unchecked(image) if plants.cause else plants
            counts += [np.count_nonzero(each) for each in (before.weed_mask & crop, plants.weed_mask & crop, crop)]
        print(f"  {name:<14}{counts[0] / counts[2]:7.1%}{counts[1] / counts[2]:7.1%}  {unseen}", flush=True)


def drive(model: str, name: str, metres: float, seed: int) -> bool:
    rig = {"camera": {"view_width_mm": VIEW_WIDTH_MM, "ahead_mm": 500}, "tool": {"lanes": 4}}
    config = config_of(rig, {"perception": {"mode": "model", "model": model, "threads": 1}})
    scenario = Scenario(data=PEANUT, metres=metres, speed_m_s=1, fps=20, min_weed_mm2=100, seed=seed)
    trial = Trial(config, scenario, make_perceiver(config.scaled_perception()), labelled(PEANUT))
    photograph, relight = trial.world.photograph, Relighter(CONDITIONS[name], MM_PER_PX, seed)
    trial.world.photograph = lambda *when: relight(photograph(*when))
    unseen, tally = Unseen(), Tally()
    trial.run.after_sighting.append(lambda sighting: unseen.add(sighting.plants))
    tally.add(trial.drive(), trial.score)
    wetted, hit = tally.ratio("crop_wet_mm2", "crop_mm2"), tally.ratio("hit", "weeds")
    met = wetted <= 0.01 and (model != "starter" or name in HARSH or hit >= 0.9)
    figures = f"{wetted:7.2%} of crop wetted, {hit:6.1%} of {tally.weeds} reachable weeds hit, {unseen}"
    print(f"{Path(model).name:<26}{name:<14}{figures}{'' if met else '  MISSED'}", flush=True)
    return met


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--drive", action="store_true")
    parser.add_argument("--light", default="all")
    parser.add_argument("--model", action="append")
    parser.add_argument("--metres", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    require_shared()
    cv2.setNumThreads(1)
    models, conditions = options.model or ["starter", YOLO], condition_names(options.light)
    if options.drive:
        results = [drive(model, name, options.metres, options.seed) for model in models for name in conditions]
        return all(results)
    met = false_alarms() & cost(models[0])
    for model in models:
        on_photos(model, conditions)
    return met


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
