"""The 8-connected regions of a boolean mask, found from its runs along each row.

A mask of plants has a hundred times fewer runs than pixels, so this is several times as fast as labelling each pixel.
"""

import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.core.masks.bits import Bits


class Regions:
    def __init__(self, bits: Bits) -> None:
        self._pitch, self._runs = bits.pitch, bits.runs()
        self._lengths = self._runs[:, 1] - self._runs[:, 0]
        self._labels = _label_runs(self._runs, self._pitch)
        self.areas_px = np.bincount(self._labels, self._lengths)

    def centroids(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean column and the mean row of each."""
        rows, columns = np.divmod(self._runs[:, 0], self._pitch)
        x, y = (np.bincount(self._labels, at * self._lengths) for at in (columns + (self._lengths - 1) / 2, rows))
        return x / self.areas_px, y / self.areas_px

    def extents(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Two opposite corners of each one's box, and the middle of its longest run, as [region, column and row]."""
        found = _extents(self._runs, self._labels, self._pitch, len(self.areas_px))
        return found[:, :2], found[:, 2:4], found[:, 4:6]

    def paint(self, chosen: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Make `mask` hold just the regions that are marked in `chosen`."""
        mask.fill(False)
        _fill_runs(self._runs[chosen[self._labels]], self._pitch, mask)
        return mask


@compiled
def _label_runs(runs: np.ndarray, pitch: int) -> np.ndarray:
    """Number the regions from 0, by union-find. A run's parent is never after it."""
    parents = np.empty(len(runs), np.intp)
    first_above = 0
    for run in range(len(runs)):
        parents[run] = root = run
        while runs[first_above, 1] + pitch < runs[run, 0]:
            first_above += 1
        above = first_above
        while runs[above, 0] + pitch <= runs[run, 1]:
            other = above
            while parents[other] != other:
                parents[other] = parents[parents[other]]
                other = parents[other]
            parents[max(root, other)] = min(root, other)
            root = min(root, other)
            above += 1
    count = 0
    for run in range(len(runs)):  # each parent has become a label by the time that it is read
        is_root = parents[run] == run
        parents[run] = count if is_root else parents[parents[run]]
        count += is_root
    return parents


@compiled
def _extents(runs: np.ndarray, labels: np.ndarray, pitch: int, count: int) -> np.ndarray:
    found, longest = np.zeros((count, 6)), np.zeros(count, np.intp)
    for run in range(len(runs)):
        (row, first), length, own = divmod(runs[run, 0], pitch), runs[run, 1] - runs[run, 0], found[labels[run]]
        if not longest[labels[run]]:
            own[0], own[1] = first, row
        own[0], own[2], own[3] = min(own[0], first), max(own[2], first + length - 1), row
        if length > longest[labels[run]]:
            longest[labels[run]], own[4], own[5] = length, first + (length - 1) / 2, row
    return found


@compiled
def _fill_runs(runs: np.ndarray, pitch: int, mask: np.ndarray) -> None:
    for run in range(len(runs)):
        row = runs[run, 0] // pitch
        pixels = mask[row][runs[run, 0] - row * pitch : runs[run, 1] - row * pitch]
        for i in range(pixels.size):
            pixels[i] = True
