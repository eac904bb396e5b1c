"""Find a plant's stem from its silhouette, as seen from above.

Leaves grow outward from the stem. So their midribs point at it, their edges run more along than across the lines
from it, and few edges face back at it. Each spot is given a cost for how far the silhouette departs from that, and
the stem is the middle of the cheapest spots. How widely those spread gives the error bound.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.core.masks.midribs import Outline, read_outline

_GRID = np.mgrid[-6:7, -6:7].reshape(2, -1) / 12  # the spots that are tried over the whole plant
_CLOSER = 0.45  # and then over this share of it, around the best
_RIB_SLACK_PX, _RIB_SLACK_SHARE, _RIB_SLACK_RAD = (
    3.5,
    0.04,
    0.06,
)  # by which a midrib may miss; the share is of the size
_FACING_COST, _OFF_CENTRE_COST = 1.3, 1.4
_AIM_COST, _DOUBT_COST = (
    0.02,
    0.05,
)  # a spot that costs this much more counts 1/e as much, for the aim and for its bound
_SPREADS = 1.5
_LEAST_ERROR_PX = 1.0
_TANGLED = 0.035  # with this much facing back it is hardly one plant, and the bound widens to take all of it in
_LONE_LEAF = 0.95  # as one-sided as this, the stem may as well be at the other end
_FAN = 0.7  # leaves that are as one-sided as this hide each other's bases, and may be just a piece of a plant
_SPLIT_GAIN = 0.6
_SECTORS = 32
_MOST_SPLITS = 3  # in depth, so a clump gives at most 8 plants
_LEAST_SAMPLES = 24
_PLAIN, _NOTCHED = 0.02, 0.09  # between these, a notch may be the raster's grain or a nick in a single leaf


class Stem(NamedTuple):
    x_px: float
    y_px: float
    error_px: float
    facing: float = 0.0  # about the share of the outline that faces back at it
    one_sided: float = 0.0  # 0 where its leaves lie evenly around it, and 1 where all lie in one direction


def find_stems(mask: np.ndarray) -> list[Stem]:
    """One for each plant in a clump. `mask` is as `read_outline` takes it, and is not empty."""
    outline = read_outline(mask)
    if (notches := notchedness(outline)) > _PLAIN:
        return _split(
            outline, _fit(outline, least_doubt=min(1.0, (_NOTCHED - notches) / (_NOTCHED - 2 * _PLAIN))), _MOST_SPLITS
        )
    # A lone leaf has its stem at one end or the other, and a seedling that small has it in the middle.
    (x, y), radius_px = cv2.minEnclosingCircle(cv2.findNonZero(mask))
    return [Stem(x, y, radius_px + _LEAST_ERROR_PX)]


def notchedness(outline: Outline) -> float:
    """The depth of its deepest notch, as a share of its size. A single leaf has none, and a whole plant has several."""
    if not outline.sureness.any():
        return 0.0
    points = np.ascontiguousarray(outline.edges.T)
    deepest_px = _deepest_notch(points, cv2.convexHull(points).reshape(-1, 2))
    return float(deepest_px) / _size_px(outline)


def _split(outline: Outline, whole: Stem, splits: int) -> list[Stem]:
    """Plants touch where much of the outline faces back at the one stem, and far less does at several."""
    if not splits or whole.facing < _TANGLED:
        return [whole]
    offsets = outline.ribs - outline.ribs.mean(axis=1, keepdims=True)
    is_first = np.linalg.eigh(offsets @ offsets.T)[1][:, 1] @ offsets > 0
    for _ in range(2):
        if min(is_first.sum(), (~is_first).sum()) < _LEAST_SAMPLES:
            return [whole]
        parts = outline.pick(is_first), outline.pick(~is_first)
        stems = [_fit(part) for part in parts]
        is_first = _misfit(outline, stems[0]) < _misfit(outline, stems[1])
    first, second = (_split(part, stem, splits - 1) for part, stem in zip(parts, stems, strict=True))
    found = first + second
    apart_px = min(math.dist(one[:2], other[:2]) for one in first for other in second)
    if (
        np.mean([stem.facing for stem in found]) > _SPLIT_GAIN * whole.facing
        or max(stem.one_sided for stem in found) > _LONE_LEAF
        or np.mean([stem.one_sided for stem in found]) > _FAN
        or apart_px < 0.5 * _size_px(outline) / len(found)
    ):
        return [whole]
    return [stem._replace(error_px=1.5 * stem.error_px) for stem in found]  # a part of each is hidden


def _misfit(outline: Outline, stem: Stem) -> np.ndarray:
    """How badly each sample suits this stem: by its distance, and more by how far its midrib misses."""
    x, y = outline.ribs[0] - stem.x_px, outline.ribs[1] - stem.y_px
    return np.hypot(x, y) + np.abs(x * outline.axes[1] - y * outline.axes[0])


def _size_px(outline: Outline) -> float:
    return float(np.ptp(outline.edges, axis=1).max()) + 4


def _fit(outline: Outline, least_doubt: float = 0.0) -> Stem:
    x, y, spread_px = _search(outline)
    dx, dy = outline.edges[0] - x, outline.edges[1] - y
    far = np.hypot(dx, dy) + 1e-6
    across = (dx * outline.normals[0] + dy * outline.normals[1]) / far
    # The base of a leaf on a stalk faces its own stem too, so an edge counts only beyond the end of another leaf.
    sectors = ((np.arctan2(dy, dx) / math.tau + 0.5) * _SECTORS).astype(np.intp) % _SECTORS
    ends = np.full(_SECTORS, np.inf, np.float32)
    np.minimum.at(ends, sectors[across > 0.4], far[across > 0.4])
    facing = float(-across[(across < 0) & (far > ends[sectors])].sum()) / len(far)
    one_sided, radius_px = math.hypot(dx.sum(), dy.sum()) / float(far.sum()), float(far.max())
    doubt = (
        1.0 if one_sided > _LONE_LEAF else min(max(0.0, least_doubt, one_sided - _FAN, facing / _TANGLED - 0.7), 1.0)
    )
    return Stem(x, y, min(_SPREADS * spread_px + doubt * radius_px, radius_px) + _LEAST_ERROR_PX, facing, one_sided)


def _search(outline: Outline) -> tuple[float, float, float]:
    """The stem's x and y, and how widely its rivals spread."""
    edges, radii, size_px = outline.edges, outline.radii, _size_px(outline)
    weights = outline.sureness / (1 + 1.5 * (radii / max(radii.max(), 1e-3)) ** 2)  # overlapping leaves show no midrib
    weights /= max(weights.sum(), 1e-6)
    slack_px2, middle = _RIB_SLACK_PX**2 + (_RIB_SLACK_SHARE * size_px) ** 2, edges.mean(axis=1, keepdims=True)
    best, tried = (edges.min(axis=1) + edges.max(axis=1)) / 2, []
    for side_px in (size_px, _CLOSER * size_px):
        spots = (best[:, None] + side_px * _GRID).astype(np.float32)
        costs = np.square(spots - middle).sum(axis=0) * np.float32(_OFF_CENTRE_COST / size_px**2)
        _add_costs(costs, spots, edges, outline.normals, outline.ribs, outline.axes, radii, weights, slack_px2)
        costs -= costs.min()
        shares = np.exp(costs / -_AIM_COST)
        best = spots @ shares / shares.sum()
        tried.append((spots, costs))
    spots, costs = tried[0]
    shares = np.exp(costs / -_DOUBT_COST)
    return (
        float(best[0]),
        float(best[1]),
        math.sqrt(np.square(spots - best[:, None]).sum(axis=0) @ shares / shares.sum()),
    )


@compiled
def _add_costs(
    costs: np.ndarray,
    spots: np.ndarray,
    edges: np.ndarray,
    normals: np.ndarray,
    ribs: np.ndarray,
    axes: np.ndarray,
    radii: np.ndarray,
    weights: np.ndarray,
    slack_px2: float,
) -> None:
    """It is all in float32, with the spots innermost, so that it runs on vectors."""
    zero, half, blur, share = np.float32(0), np.float32(0.5), np.float32(4), np.float32(1 / len(radii))
    slack, slack_rad2, facing = np.float32(slack_px2), np.float32(_RIB_SLACK_RAD**2), np.float32(_FACING_COST)
    xs, ys = spots[0], spots[1]
    for i in range(len(radii)):
        rib_x, rib_y, axis_x, axis_y, radius, weight = (
            ribs[0, i],
            ribs[1, i],
            axes[0, i],
            axes[1, i],
            radii[i],
            weights[i],
        )
        edge_x, edge_y, out_x, out_y = edges[0, i], edges[1, i], normals[0, i], normals[1, i]
        for spot in range(len(costs)):
            x, y = rib_x - xs[spot], rib_y - ys[spot]
            far, aside = x * x + y * y, x * axis_y - y * axis_x
            # A round leaf's circles all share one centre, which is no evidence for a stem there.
            miss = aside * aside + half * max(zero, radius * radius - far)
            x, y = edge_x - xs[spot], edge_y - ys[spot]
            across = (x * out_x + y * out_y) / np.sqrt(x * x + y * y + blur)
            costs[spot] += weight * miss / (miss + slack + slack_rad2 * far) + share * (
                across * across + facing * max(zero, -across)
            )


@compiled
def _deepest_notch(points: np.ndarray, hull: np.ndarray) -> float:
    deepest = 0.0
    for x, y in points:
        depth = np.inf if len(hull) > 2 else 0.0
        for index in range(len(hull) if len(hull) > 2 else 0):
            (u, v), (side_x, side_y) = (
                hull[index],
                (hull[index - 1, 0] - hull[index, 0], hull[index - 1, 1] - hull[index, 1]),
            )
            depth = min(depth, abs((x - u) * side_y - (y - v) * side_x) / math.hypot(side_x, side_y))
        deepest = max(deepest, depth)
    return deepest
