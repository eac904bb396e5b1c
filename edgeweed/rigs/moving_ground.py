"""A camera's frames as it drives over ground made from the real photos, and visual odometry's error on them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeweed.cameras.files import read_photo
from edgeweed.core.vision.frame import Frame
from edgeweed.odometry.sensors.visual import GroundTracker, VisualOdometer
from edgeweed.rigs.photos import PEANUT, SHARED

MM_PER_PX = 0.5
COURSE_MM = 20_000
FOLDERS = {"peanut": PEANUT.parent / "train", "soy": SHARED / "data/soy/valid", "beet": SHARED / "data/beet"}
_SWAY_PX, _YAW_DEG = 12, 0.5


def lay_ground(folder: Path, seed: int = 0) -> np.ndarray:
    """Different photos end to end, pixel for pixel, 640 wide with mirrored verges. Forward is up."""
    paths, rows, tiles = sorted(folder.rglob("*.jpg")), 0, []
    for index in np.random.default_rng(seed).permutation(len(paths)):
        tiles.append(read_photo(paths[index])[:, :640])
        if (rows := rows + len(tiles[-1])) > COURSE_MM / MM_PER_PX + 2000:
            break
    return cv2.copyMakeBorder(np.vstack(tiles), 0, 0, 32, 32, cv2.BORDER_REFLECT)


@dataclass(frozen=True)
class Drive:
    top_m_s: float
    fps: float
    exposure_ms: float = 2.0
    noise_levels: float = 4.0

    def travelled_mm(self, at_s: float) -> float:
        """The speed swings between 60% of the top speed and all of it, every 5 s."""
        turn = 2 * math.pi / 5
        return self.top_m_s * 1000 * (0.8 * at_s + 0.2 * (1 - math.cos(turn * at_s)) / turn)

    def frames(self, ground: np.ndarray, course_mm: float) -> Iterator[Frame]:
        """640x480, with sway, yaw, flicker, motion blur and noise. Only the time goes with the picture."""
        random = np.random.default_rng(1)
        noise = random.normal(0, self.noise_levels, (1500, 1000, 3)).astype(np.int16)
        index = 0
        while (x_mm := self.travelled_mm(at_s := index / self.fps)) <= course_mm:
            top_px = len(ground) - 700 - x_mm / MM_PER_PX
            first = int(top_px) - 80
            half_s = self.exposure_ms / 2000
            smear_px = (self.travelled_mm(at_s + half_s) - self.travelled_mm(at_s - half_s)) / MM_PER_PX
            reach = math.ceil(smear_px / 2)
            kernel = (smear_px / 2 + 0.5 - abs(np.arange(-reach, reach + 1))).clip(0, 1)
            gain = 1 + 0.05 * random.uniform(-1, 1)
            patch = cv2.filter2D(ground[first : first + 640], -1, (gain * kernel / kernel.sum())[:, None])
            view: np.ndarray = cv2.getRotationMatrix2D((320, 240), _YAW_DEG * math.sin(2.3 * at_s), 1)
            view[:, 2] += 32 + _SWAY_PX * math.sin(3.1 * at_s), top_px - first
            image = cv2.warpAffine(patch, view, (640, 480), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            row, column = random.integers(1000), random.integers(360)
            image = cv2.add(image, noise[row : row + 480, column : column + 640], dtype=cv2.CV_8U)
            yield Frame(image, index, at_s, at_s + 0.02)
            index += 1


@dataclass(frozen=True)
class TrackingErrors:
    error_share: float  # at the end of the course; ground that passed while it was invalid counts as error
    worst_mm: float  # over any 700 mm, as from camera to tool, that it claimed to have tracked
    invalid_share: float  # of the frames, after the first 0.2 s


def measure(ground: np.ndarray, drive: Drive, course_mm: float = COURSE_MM) -> TrackingErrors:
    tracker, odometer = GroundTracker(640 * MM_PER_PX), VisualOdometer(640 * MM_PER_PX)
    invalid, claims = [], []
    for frame in drive.frames(ground, course_mm):
        odometer.add(tracker.track(frame))
        motion = None if odometer.trouble(frame.arrived_host_s) else odometer.motion_at(frame.exposed_host_s)
        true_mm = drive.travelled_mm(frame.exposed_host_s)
        if motion:
            claims.append((true_mm, motion.travelled_mm - true_mm, odometer.epoch))
        if frame.exposed_host_s > 0.2:
            invalid.append(motion is None)
    if not claims:
        return TrackingErrors(-1.0, 0.0, 1.0)
    at_mm, off_mm, epochs = np.array(claims).T
    earlier = np.maximum(np.searchsorted(at_mm, at_mm - 700), np.searchsorted(epochs, epochs))
    error_share = (at_mm[-1] + off_mm[-1] - true_mm) / true_mm
    return TrackingErrors(error_share, abs(off_mm - off_mm[earlier]).max(), float(np.mean(invalid)))
