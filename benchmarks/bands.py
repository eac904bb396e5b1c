"""Bands beside whole frames: the time from a 1920x1440 frame to weed cells, by turns in one run; then accuracy.

The view is 480 mm long, at 2 m/s and 60 fps, and the pipeline's own rule picks each band. Exits with 1 on a miss.
Usage: python -m benchmarks.bands [MODEL]
"""

import itertools
import math
import statistics
import sys
import time
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

import edgeweed
from benchmarks.report import report_ratio
from edgeweed.config.tool import ToolSettings
from edgeweed.control.band_hints import BandHistory
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.vision.band import Band
from edgeweed.evaluation.cells import GRID, CellScore
from edgeweed.ground.view import View
from edgeweed.perception.perceiver import Perceiver
from edgeweed.rigs.photos import PEANUT, photos, require_shared

SIZE, VIEW = (1920, 1440), View(640, 480, 700)
SPEED_MM_S, FPS = 2000, 60
VOTE_SHARE = ToolSettings.model_fields["vote_share"].default
ROUNDS, FRAMES_A_ROUND = 20, 30


def chosen(bands: Sequence[Band]) -> Iterator[Band | None]:
    """For each frame of a steady drive. The first few are whole."""
    history = BandHistory()
    for at_s in itertools.count(0, 1 / FPS):
        motion = Motion(at_s, Pose(SPEED_MM_S * at_s), SPEED_MM_S * at_s, SPEED_MM_S)
        band = history.hint(VIEW, motion, spare_s=math.inf).choose(bands, at_s)
        history.add(motion, VIEW, whole=band is None)
        yield band


def frame_to_cells_ms(see: Perceiver, frame: np.ndarray, band: Band | None) -> float:
    started_s = time.perf_counter()
    see(frame, band).weed_cells(*GRID)
    return (time.perf_counter() - started_s) * 1000


def voted(see: Perceiver, photo: np.ndarray, band: Band | None) -> tuple[np.ndarray, np.ndarray]:
    """Weed by vote, and crop by any sighting, from driving over a photo that is mirrored before and after."""
    height = len(photo)
    ground = np.pad(photo, ((height, height), (0, 0), (0, 0)), "symmetric")
    seen, weed, crop = np.zeros((3, *ground.shape[:2]), np.uint8)
    for top in range(0, 2 * height, round(SPEED_MM_S / FPS / VIEW.length_mm * height)):
        plants = see(ground[top : top + height], band)
        seen[top + round(plants.rows[0] * height) : top + round(plants.rows[1] * height)] += 1
        weed[top : top + height] += plants.weed_mask
        crop[top : top + height] += plants.crop_mask
    return ((weed > 0) & (weed >= VOTE_SHARE * seen))[height:-height], crop[height:-height] > 0


def print_accuracy(see: Perceiver, way: str, band: Band | None) -> None:
    weed_score, crop_score = CellScore(), CellScore()
    for path, photo in photos(PEANUT):
        truth, (weed, crop) = cv2.imread(str(PEANUT / "masks" / f"{path.stem}.png")) > 0, voted(see, photo, band)
        weed_score.add(weed, truth[..., 2])
        crop_score.add(crop, truth[..., 1])
    print(f"{way}, after voting: weed cell F1 {weed_score.f1:.3f}, crop cell F1 {crop_score.f1:.3f}")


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
    for way, bands in ways.items():
        print_accuracy(see, way, next(bands))
    gain = statistics.median(times_ms["whole frames"]) / statistics.median(times_ms["bands"])
    return report_ratio("bands over whole frames", gain, 1.8)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
