"""A grid of cells laid over an image. Pixel row y of H lies in cell row floor(rows * y / H), and so for columns."""

import functools
import re

import cv2
import numpy as np

from edgeweed.core.errors import InputError

MAX_GRID = 1024


def check_grid(rows: int, columns: int) -> None:
    if not (1 <= rows <= MAX_GRID and 1 <= columns <= MAX_GRID):
        raise InputError(f"a grid of {rows}x{columns} is not possible; give 1 to {MAX_GRID} rows and columns")


def parse_grid(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", text)):
        raise InputError(f"the grid {text[:40]} is not rows x columns; write it like 6x8")
    check_grid(int(match[1]), int(match[2]))
    return int(match[1]), int(match[2])


def cell_edges(length_px: int, cells: int) -> np.ndarray:
    """The first pixel of each cell, and then `length_px`."""
    return -(-np.arange(cells + 1) * length_px // cells)


@functools.lru_cache(64)
def _spans(length_px: int, cells: int) -> np.ndarray:
    """Each cell's first pixel, and the one after its last. A cell smaller than a pixel takes the one it lies in."""
    edges = cell_edges(length_px, cells)
    return np.stack([np.minimum(edges[:-1], edges[1:] - 1), edges[1:]])


def touched_cells(mask: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The cells that hold any of a boolean mask."""
    check_grid(rows, columns)
    if mask.shape[0] % rows:
        bands = np.array([mask[top:bottom].any(axis=0) for top, bottom in _spans(mask.shape[0], rows).T.tolist()])
    else:
        bands = np.logical_or.reduce(mask.reshape(rows, -1, mask.shape[1]), axis=1)
    return np.logical_or.reduceat(bands, _spans(mask.shape[1], columns)[0], axis=1)


def coverage(mask: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The share of each cell that a boolean mask covers."""
    check_grid(rows, columns)
    sums = cv2.integral(np.ascontiguousarray(mask, dtype=bool).view(np.uint8))
    (top, bottom), (left, right) = _spans(mask.shape[0], rows)[..., None], _spans(mask.shape[1], columns)
    covered = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return covered / ((bottom - top) * (right - left))


def centroid_cells(mask: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The cells that hold the centroid of an 8-connected region of a boolean mask."""
    from edgeweed.core.masks.bits import Bits  # here, as Numba is slow to load
    from edgeweed.core.masks.regions import Regions

    check_grid(rows, columns)
    x, y = Regions(Bits.of(mask)).centroids()
    cells = np.zeros((rows, columns), bool)
    cells[(rows * y / mask.shape[0]).astype(int), (columns * x / mask.shape[1]).astype(int)] = True
    return cells
