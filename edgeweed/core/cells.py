"""A grid of cells laid over an image. Pixel row y of H lies in cell row floor(rows * y / H), and so for columns."""

import cv2
import numpy as np

from edgeweed.core.errors import InputError

MAX_GRID = 1024


def check_grid(rows: int, columns: int) -> None:
    if not (1 <= rows <= MAX_GRID and 1 <= columns <= MAX_GRID):
        raise InputError(f"a grid of {rows}x{columns} is not possible; give 1 to {MAX_GRID} rows and columns")


def cell_edges(length_px: int, cells: int) -> np.ndarray:
    """The first pixel of each cell, and then `length_px`."""
    return -(-np.arange(cells + 1) * length_px // cells)


def coverage(mask: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The share of each cell that a boolean mask covers."""
    check_grid(rows, columns)
    sums = cv2.integral(np.ascontiguousarray(mask, dtype=bool).view(np.uint8))
    ys, xs = cell_edges(mask.shape[0], rows), cell_edges(mask.shape[1], columns)
    # A cell smaller than a pixel takes the pixel that it lies in.
    top, left = np.minimum(ys[:-1], ys[1:] - 1)[:, None], np.minimum(xs[:-1], xs[1:] - 1)
    bottom, right = ys[1:, None], xs[1:]
    covered = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return covered / ((bottom - top) * (right - left))


def centroid_cells(mask: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The cells that hold the centroid of an 8-connected region of a boolean mask."""
    check_grid(rows, columns)
    x, y = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=8)[3][1:].T
    cells = np.zeros((rows, columns), bool)
    cells[(rows * y / mask.shape[0]).astype(int), (columns * x / mask.shape[1]).astype(int)] = True
    return cells
