"""Task-aligned assignment: which anchors should find which plant, and how sure each should be."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from edgeweed.training.batches import NO_PLANT

_LEAST_SIDE_PX = 16.0  # a seedling's box may hold no anchor, so it is enlarged when candidates are sought
_SCORE_POWER, _OVERLAP_POWER = 0.5, 6
_TINY = 1e-7


class Assigned(NamedTuple):
    """A row for each anchor that has a plant."""

    picture: Tensor
    anchor: Tensor
    plant: Tensor
    target: Tensor  # the score that it should give


def complete_iou(a: Tensor, b: Tensor) -> Tensor:
    """CIoU of corner boxes, [..., 4]."""
    (a_low, a_high), (b_low, b_high) = a.split(2, -1), b.split(2, -1)
    a_sides, b_sides = a_high - a_low, b_high - b_low
    shared = (torch.minimum(a_high, b_high) - torch.maximum(a_low, b_low)).clamp(min=0).prod(-1)
    iou = shared / (a_sides.prod(-1) + b_sides.prod(-1) - shared + _TINY)
    diagonal = (torch.maximum(a_high, b_high) - torch.minimum(a_low, b_low)).square().sum(-1) + _TINY
    apart = ((a_low + a_high - b_low - b_high) / 2).square().sum(-1)
    a_slope, b_slope = (torch.atan(sides[..., 0] / (sides[..., 1] + _TINY)) for sides in (a_sides, b_sides))
    shape = 4 / math.pi**2 * (a_slope - b_slope).square()
    return iou - apart / diagonal - shape * (shape / (1 - iou + shape + _TINY)).detach()


@torch.no_grad()
def assign(scores: Tensor, found: Tensor, points: Tensor, boxes: Tensor, classes: Tensor, top_k: int) -> Assigned:
    """`scores` [B, classes, N] and `found` [B, N, 4] are predicted at `points` [N, 2]. `boxes` [B, plants, 4] are true.

    Overlaps are worked out for candidates only, which are a small share of all pairs of plant and anchor.
    """
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    reach = (boxes[..., 2:] - boxes[..., :2]).clamp(min=_LEAST_SIDE_PX) / 2
    inside = (classes != NO_PLANT)[..., None]
    for axis in (0, 1):
        inside = inside & ((points[:, axis] - centres[..., axis, None]).abs() < reach[..., axis, None])
    picture, plant, anchor = inside.nonzero(as_tuple=True)
    overlap = complete_iou(found[picture, anchor], boxes[picture, plant]).clamp(min=0)
    # In double precision, since the sixth power of an untrained network's overlaps is lost in single.
    merit = (
        scores[picture, classes[picture, plant], anchor].double() ** _SCORE_POWER * overlap.double() ** _OVERLAP_POWER
    )
    owner = picture * boxes.shape[1] + plant

    chosen = (_rank_within(owner, merit) < top_k).nonzero()[:, 0]
    chosen = chosen[_rank_within((picture * len(points) + anchor)[chosen], overlap[chosen]) == 0]
    owner, merit, overlap = owner[chosen], merit[chosen], overlap[chosen]

    def largest(values: Tensor) -> Tensor:
        return values.new_zeros(classes.numel()).scatter_reduce(0, owner, values, "amax")[owner]

    target = (merit / largest(merit).clamp(min=1e-300)).float() * largest(overlap)
    return Assigned(picture[chosen], anchor[chosen], plant[chosen], target)


def _rank_within(groups: Tensor, values: Tensor) -> Tensor:
    """0 for the largest value of each group, 1 for the next, and so on."""
    order = values.argsort(descending=True, stable=True)
    sorted_groups, regroup = groups[order].sort(stable=True)
    ranks = torch.empty_like(groups)
    places = torch.arange(len(groups), device=groups.device)
    ranks[order[regroup]] = places - torch.searchsorted(sorted_groups, sorted_groups)
    return ranks
