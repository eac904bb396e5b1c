"""Read a silhouette's outline, and the midribs of its leaves.

A leaf is about the same on both sides of its midrib, so the midrib runs through the centres of the largest circles
that fit in it, square to the chord between the two spots that each circle touches.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edgeweed.core.compiled import compiled

LEAF_LEVEL = 100  # a little under half, which keeps thin leaves whole
_WORKING_PX = 96  # a small plant is enlarged to this, so that its outline is finer than its pixels
_MOST_ENLARGED = 4.0
_SMOOTHING_PX = 1.0
_MOST_SAMPLES = 240


class Outline(NamedTuple):
    """Evenly spaced samples, as arrays of [x or y, sample] in the mask's pixels."""

    edges: np.ndarray
    normals: np.ndarray  # unit vectors, outward
    ribs: np.ndarray  # the centre of the largest circle inside that touches each edge
    axes: np.ndarray  # the midrib's direction there, either way along it
    radii: np.ndarray  # [sample]: of that circle
    sureness: np.ndarray  # [sample]: of the direction, which is 1 where the leaf's sides are parallel

    def pick(self, which: np.ndarray) -> "Outline":
        return Outline(*(np.ascontiguousarray(each[..., which]) for each in self))


def read_outline(mask: np.ndarray) -> Outline:
    """`mask` is uint8, with the share of each pixel that is leaf in 255ths, and has a border of soil."""
    scale = min(max(1.0, _WORKING_PX / max(mask.shape)), _MOST_ENLARGED)
    fine = cv2.resize(mask, None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR) > LEAF_LEVEL
    contours = cv2.findContours(fine.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    step = max(2, math.ceil(sum(map(len, contours)) / _MOST_SAMPLES))
    sigma = max(1.5, _SMOOTHING_PX * scale)
    parts = [_smooth(each.reshape(-1, 2), sigma, step) for each in contours if len(each) >= 4 * sigma]
    samples = np.concatenate(parts, axis=1) if parts else np.zeros((4, 0), np.float32)
    edges, normals = (samples[:2] + np.float32(0.5)) / np.float32(scale) - np.float32(0.5), samples[2:].copy()
    return Outline(edges, normals, *_inscribe(edges, normals))


@compiled
def _smooth(contour: np.ndarray, sigma: float, step: int) -> np.ndarray:
    """Each `step`th point of a closed contour and its outward normal, as rows of x, y, x, y."""
    count, reach = len(contour), math.ceil(2.5 * sigma)
    offsets = np.arange(-reach, reach + 1)
    bell = np.exp(-0.5 * (offsets / sigma) ** 2)
    bell /= bell.sum()
    samples = np.empty((4, (count + step - 1) // step), np.float32)
    for sample in range(samples.shape[1]):
        x = y = along_x = along_y = 0.0
        for index in range(len(offsets)):
            u, v = contour[(sample * step + offsets[index]) % count]
            x, y = x + bell[index] * u, y + bell[index] * v
            along_x, along_y = along_x + bell[index] * offsets[index] * u, along_y + bell[index] * offsets[index] * v
        length = max(math.hypot(along_x, along_y), 1e-9)
        out_x, out_y = -along_y / length, along_x / length
        # The contour runs through the centres of the outermost pixels.
        samples[0, sample], samples[1, sample] = x + out_x / 2, y + out_y / 2
        samples[2, sample], samples[3, sample] = out_x, out_y
    return samples


@compiled
def _inscribe(edges: np.ndarray, normals: np.ndarray) -> tuple[np.ndarray, ...]:
    count = edges.shape[1]
    ribs, axes = edges.copy(), np.zeros_like(edges)
    radii, sureness = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for i in range(count):
        radius, other = np.inf, -1
        for j in range(count):
            x, y = edges[0, j] - edges[0, i], edges[1, j] - edges[1, i]
            depth = -2 * (x * normals[0, i] + y * normals[1, i])
            if depth > 1e-3 and x * x + y * y < radius * depth:
                radius, other = (x * x + y * y) / depth, j
        if other < 0:
            continue
        # The two normals give the chord's direction more finely than its ends do, which are a sample's spacing out.
        x, y = normals[0, i] - normals[0, other], normals[1, i] - normals[1, other]
        apart = max(math.hypot(x, y), 1e-9)
        ribs[0, i], ribs[1, i] = edges[0, i] - radius * normals[0, i], edges[1, i] - radius * normals[1, i]
        axes[0, i], axes[1, i], radii[i], sureness[i] = -y / apart, x / apart, radius, math.sqrt(apart / 2)
    return ribs, axes, radii, sureness
