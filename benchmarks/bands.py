"""Bands beside whole frames: the time from a 1920x1440 frame to weed cells, by turns in one run.

The view is 480 mm long, at 2 m/s and 60 fps, and the pipeline's own rule picks each band. Exits with 1 on a miss.
Usage: python -m benchmarks.bands [MODEL]
"""

import itertools
import statistics
import sys
import time
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

import edgeweed
from benchmarks.photos import PEANUT, photos, require_shared
from benchmarks.report import report
from edgeweed.core.band import Band
from edgeweed.core.pose import Motion, Pose
from edgeweed.evaluation.cells import GRID
from edgeweed.ground.view import View
from edgeweed.perception.perceiver import Perceiver
from edgeweed.runtime.band_choice import BandChooser

SIZE, VIEW = (1920, 1440), View(640, 480, 700)
SPEED_MM_S, FPS = 2000, 60
ROUNDS, FRAMES_A_ROUND = 20, 30


def chosen(bands: Sequence[Band]) -> Iterator[Band | None]:
    """For each frame of a steady drive. The first few are whole."""
    chooser = BandChooser()
    for at_s in itertools.count(0, 1 / FPS):
        motion = Motion(at_s, Pose(SPEED_MM_S * at_s), SPEED_MM_S * at_s, SPEED_MM_S)
        band = chooser.choose(bands, motion, VIEW, era=0, after_s=0.0)
        chooser.placed(motion, VIEW, era=0, whole=band is None)
        yield band


def frame_to_cells_ms(see: Perceiver, frame: np.ndarray, band: Band | None) -> float:
    started_s = time.perf_counter()
    see(frame, band).weed_cells(*GRID)
    return (time.perf_counter() - started_s) * 1000


def main(model: str = "starter") -> bool:
    require_shared()
    see = edgeweed.load(model)
    frames = [cv2.resize(image, SIZE) for _, image in itertools.islice(photos(PEANUT), FRAMES_A_ROUND)]
    ways = {"whole frames": itertools.repeat(None), "bands": chosen(see.prepare_bands(frames[0]))}
    times_ms: dict[str, list[float]] = {way: [] for way in ways}
    for _, (way, bands) in itertools.product(range(ROUNDS), ways.items()):
        times_ms[way] += [frame_to_cells_ms(see, frame, next(bands)) for frame in frames]
    for way, each_ms in times_ms.items():
        print(
            f"{way} on {see.backend}: median {statistics.median(each_ms):.2f} ms, mean {statistics.mean(each_ms):.2f}"
        )
    print("the band in use:", next(ways["bands"]))
    gain = statistics.median(times_ms["whole frames"]) / statistics.median(times_ms["bands"])
    return report("bands over whole frames", f"{gain:.2f} times", "1.8 times", gain >= 1.8)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
