"""Visual odometry's error over 20 m of ground made from the real photos, and where it stops tracking."""

import argparse
import time

import cv2
import numpy as np

from edgeweed.core.vision.frame import Frame
from edgeweed.odometry.sensors.visual import GroundTracker
from edgeweed.rigs.moving_ground import FOLDERS, Drive, lay_ground, measure
from edgeweed.rigs.photos import require_shared


def cost_ms(ground: np.ndarray, width: int, height: int) -> float:
    tracker, took_s = GroundTracker(320), []
    for frame in Drive(1, 30).frames(ground, 2000):
        large = Frame(cv2.resize(frame.image, (width, height)), 0, 0.0, 0.0)
        started_s = time.perf_counter()
        tracker.track(large)
        took_s.append(time.perf_counter() - started_s)
    return float(np.median(took_s)) * 1000


PARTS = {
    "speeds": [Drive(0.3, 15), Drive(1, 15), Drive(1, 30), Drive(2, 30), Drive(3, 20), Drive(3, 30), Drive(3, 60)],
    "limits": [
        *(Drive(speed, fps) for speed, fps in ((2.5, 15), (3, 15), (5, 30), (6, 30), (12, 15))),
        *(Drive(3, 30, exposure_ms=exposure_ms) for exposure_ms in (4, 8, 16)),
        *(Drive(3, 30, noise_levels=levels) for levels in (16, 48)),
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=[*PARTS, "cost"], default="speeds")
    parser.add_argument("--photos", choices=FOLDERS, default="peanut")
    parser.add_argument("--seed", type=int, default=0, help="which photos make the ground")
    options = parser.parse_args()
    require_shared()
    cv2.setNumThreads(1)
    ground = lay_ground(FOLDERS[options.photos], options.seed)
    if options.part == "cost":
        for width, height in ((640, 480), (1920, 1080), (3840, 2160)):
            print(f"{width}x{height}: {cost_ms(ground, width, height):.2f} ms a frame")
    for drive in PARTS.get(options.part, []):
        result = measure(ground, drive)
        print(
            f"{drive.top_m_s:g} m/s, {drive.fps:g} fps, {drive.exposure_ms:g} ms, noise {drive.noise_levels:g}: "
            f"error {result.error_share:+.3%}, worst {result.worst_mm:.1f} mm in 700, "
            f"invalid on {result.invalid_share:.1%} of frames",
            flush=True,
        )


if __name__ == "__main__":
    main()
