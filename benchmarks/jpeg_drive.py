"""The JPEGs that a row of 1920x1080 cameras would send as they drive over a loop of the Peanut photos."""

import itertools

import cv2
import numpy as np

from edgeweed.rigs.photos import PEANUT, photos

WIDTH_PX, HEIGHT_PX = 1920, 1080
_PHOTO_ROWS = 1440
# As USB cameras do, it keeps colour at half the width and the full height.
_AS_A_CAMERA = [cv2.IMWRITE_JPEG_QUALITY, 85, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422]


def camera_jpegs(frames: int, step_px: int, cameras: int = 1, spacing_px: int = WIDTH_PX) -> list[list[bytes]]:
    """For each camera from the left, frames that are `step_px` apart. The first follows on from the last."""
    length_px, tiles = frames * step_px, itertools.cycle(image for _, image in photos(PEANUT))
    along = max(1, round(length_px / _PHOTO_ROWS))
    strips = [np.vstack(list(itertools.islice(tiles, along))) for _ in range(cameras)]
    ground = cv2.resize(np.hstack(strips), (cameras * WIDTH_PX, length_px))

    def jpeg(camera: int, frame: int) -> bytes:
        rows, left = (np.arange(HEIGHT_PX) - frame * step_px) % length_px, camera * spacing_px
        return cv2.imencode(".jpg", ground[rows, left : left + WIDTH_PX], _AS_A_CAMERA)[1].tobytes()

    return [[jpeg(camera, frame) for frame in range(frames)] for camera in range(cameras)]
