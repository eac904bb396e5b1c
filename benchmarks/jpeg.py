"""From a 1920x1080 camera's JPEG to weed cells, side by side with a full decoding and Ultralytics' INT8.

The view is 480 mm long, at 2 m/s. The pipeline's own capture and perception do the work, with every check on. They
choose the frames that are decoded whole, and each band.
"""

import itertools
import math
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import edgeweed
from benchmarks.jpeg_drive import HEIGHT_PX, WIDTH_PX, camera_jpegs
from benchmarks.report import report_ratio
from benchmarks.speed import peer, peer_int8
from benchmarks.wide_boom import boom
from edgeweed.cameras.camera import Picture
from edgeweed.cameras.capture import Capture
from edgeweed.cameras.jpeg import read_jpeg
from edgeweed.cameras.mjpeg import MjpegCamera
from edgeweed.cameras.pacer import WholeFramePacer
from edgeweed.control.band_hints import BandHistory
from edgeweed.core.motion import Motion, Pose
from edgeweed.evaluation.cells import GRID
from edgeweed.ground.view import make_view
from edgeweed.perception.live import LivePerception, PerceiverDetector
from edgeweed.rigs.photos import require_shared
from edgeweed.runtime.pipeline import shrink_frames

SPEED_MM_S, VIEW_LENGTH_MM = 2000, 480
VIEW_WIDTH_MM = VIEW_LENGTH_MM * WIDTH_PX / HEIGHT_PX
FRAMES, ROUNDS = 60, 7


def jpegs_at(fps: int) -> list[bytes]:
    return camera_jpegs(FRAMES, round(SPEED_MM_S / fps / VIEW_LENGTH_MM * HEIGHT_PX))[0]


def drive(jpegs: list[bytes], fps: int) -> Iterator[float]:
    """The seconds that each frame takes."""
    config, see = boom("starter", ["http://camera.invalid"], VIEW_WIDTH_MM), edgeweed.load("starter")
    settings = config.camera[0]
    perception, history = LivePerception(PerceiverDetector(see, config), config), BandHistory()
    camera, view = MjpegCamera("camera", settings.source, settings), make_view(settings, WIDTH_PX, HEIGHT_PX)
    shrink_frames(camera, config, see)
    capture = Capture(camera, lambda: SPEED_MM_S, pacer=WholeFramePacer(VIEW_WIDTH_MM))
    for at_s, data in zip(itertools.count(0, 1 / fps), itertools.cycle(jpegs)):
        motion = Motion(at_s, Pose(SPEED_MM_S * at_s), SPEED_MM_S * at_s, SPEED_MM_S)
        hint, started_s = history.hint(view, motion, spare_s=math.inf), time.perf_counter()
        capture.accept(Picture(read_jpeg(data, camera.name, camera.fill_px), at_s, stamped=False), at_s)
        frame = capture.frames.take(0)
        assert frame
        if not perception.is_prepared(frame):
            perception.prepare(frame)
        plants = perception.perceive(frame, hint, config.perception)
        plants.weed_cells(*GRID)
        yield time.perf_counter() - started_s
        history.add(motion, view, plants.is_whole)


def main(folder: Path) -> bool:
    jpegs = {fps: jpegs_at(fps) for fps in (60, 30)}
    paths = [folder / f"{index}.jpg" for index in range(FRAMES)]
    for path, data in zip(paths, jpegs[60], strict=True):
        path.write_bytes(data)
    print(f"a JPEG has {np.mean([len(data) for data in jpegs[60]]) / 1000:.0f} kB")
    drives, times_s = {fps: drive(each, fps) for fps, each in jpegs.items()}, defaultdict(list)
    with peer() as ask:
        exported = peer_int8(ask)
        runs = {
            "decoding and Ultralytics' INT8": lambda: ask(time=exported, jpegs=list(map(str, paths))),
            "edgeweed at 60 fps": lambda: list(itertools.islice(drives[60], FRAMES)),
            "edgeweed at 30 fps": lambda: list(itertools.islice(drives[30], FRAMES)),
        }
        for turn in range(ROUNDS + 1):  # the first only warms up
            for name, run in runs.items():
                time.sleep(0.3)  # for the last one's worker threads to stop spinning
                times_s[name] += run()[: FRAMES if turn else 0]
    for name, each_s in times_s.items():
        print(f"{name:<34} median {np.median(each_s) * 1000:5.2f} ms, mean {np.mean(each_s) * 1000:5.2f} ms")
    peer_s, at_60_s, at_30_s = times_s.values()
    met = [
        report_ratio("JPEG to cells at 60 fps, by the median", np.median(peer_s) / np.median(at_60_s), 6),
        report_ratio("JPEG to cells at 60 fps, by the mean", np.mean(peer_s) / np.mean(at_60_s), 6),
        report_ratio("JPEG to cells at 30 fps, by the mean", np.mean(peer_s) / np.mean(at_30_s), 6),
    ]
    return all(met)


if __name__ == "__main__":
    require_shared()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(Path(scratch)) else 1)
