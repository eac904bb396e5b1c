"""A sparse sample of a frame's pixels, in square tiles. What is measured on it costs the same at any frame size."""

import math

import cv2
import numpy as np

LONG_SIDE = 128  # samples; a frame of 640 pixels gives every fifth
TILE = 8  # samples along a tile's side


def thumbnail(frame: np.ndarray) -> np.ndarray:
    """Pixels are picked and not averaged, so that they keep their noise, sharpness and clipping."""
    tiles_per_px = LONG_SIDE / TILE / max(frame.shape[:2])
    height, width = (TILE * max(1, round(side * tiles_per_px)) for side in frame.shape[:2])
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_NEAREST)


def tile_means(samples: np.ndarray, tile: int = TILE) -> np.ndarray:
    """`tile` is a power of two, because OpenCV halves a picture several times as fast as it shrinks it further."""
    for _ in range(tile.bit_length() - 1):
        samples = cv2.resize(samples, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return samples


def noise_levels(samples: np.ndarray) -> float:
    """The sensor's noise, as a standard deviation in grey levels.

    From one sample to the next, ground changes in brightness and between soil and leaf. That is two directions in
    colour space, and what varies in the third is noise. Its size is taken from the mean absolute step, which the few
    edges between plants of different colours hardly change.
    """
    steps = cv2.subtract(samples[1::TILE], samples[::TILE], dtype=cv2.CV_32F).reshape(-1, 3)
    quietest = cv2.eigen(steps.T @ steps)[2][2]
    return cv2.norm(steps @ quietest, cv2.NORM_L1) / len(steps) * math.sqrt(math.pi) / 2


def grow(tiles: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """True wherever a tile is true in the box of this size around it."""
    return cv2.dilate(tiles.view(np.uint8), np.ones((rows, columns), np.uint8)).view(bool)


def shrink(tiles: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """True only where every tile is true in the box of this size around it, as far as the picture goes."""
    return cv2.erode(tiles.view(np.uint8), np.ones((rows, columns), np.uint8)).view(bool)
