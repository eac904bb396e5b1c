"""Decoded 1280x720 frames of a camera that moves along a strip of the Peanut photos."""

import itertools
from collections.abc import Iterator

import cv2
import numpy as np

WIDTH_PX, HEIGHT_PX = 1280, 720


def photo_strip(count: int) -> np.ndarray:
    from edgeweed.rigs.photos import PEANUT, photos, require_shared

    require_shared()
    tiles = (cv2.resize(image, (WIDTH_PX, WIDTH_PX * 3 // 4)) for _, image in photos(PEANUT))
    return np.vstack(list(itertools.islice(tiles, count)))


def moving_frames(
    strip: np.ndarray, fps: float, m_s: float, view_width_mm: float
) -> Iterator[tuple[float, np.ndarray]]:
    tops_px = range(len(strip) - HEIGHT_PX, 0, -round(m_s * 1000 / fps * WIDTH_PX / view_width_mm))
    return ((index / fps, strip[top : top + HEIGHT_PX]) for index, top in enumerate(itertools.cycle(tops_px)))
