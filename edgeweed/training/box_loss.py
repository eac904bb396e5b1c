"""The loss of a detector or an instance segmenter, summed over its heads."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from edgeweed.networks.outputs import BINS, HeadOutput, decode_boxes
from edgeweed.training.assign import Assigned, assign, complete_iou
from edgeweed.training.batches import Batch

_GAINS = {"box": 7.5, "class": 0.5, "distance": 1.5, "mask": 7.5}


def box_loss(heads: Sequence[HeadOutput], batch: Batch) -> dict[str, Tensor]:
    """Each term, with its gain."""
    terms: dict[str, Tensor] = {}
    for head in heads:
        for name, value in _head_loss(head, batch).items():
            terms[name] = terms.get(name, 0) + head.weight * _GAINS[name] * value
    return terms


def _head_loss(head: HeadOutput, batch: Batch) -> dict[str, Tensor]:
    logits, found, points = head.logits.float(), decode_boxes(head).mT, (head.anchors * head.strides).T
    assigned = assign(logits.sigmoid(), found, points, batch.boxes, batch.classes, head.top_k)
    picture, anchor, plant, target = assigned
    total, true = target.sum().clamp(min=1), batch.boxes[picture, plant]

    wanted = torch.zeros_like(logits)
    wanted[picture, batch.classes[picture, plant], anchor] = target
    reaches = torch.cat([points[anchor] - true[:, :2], true[:, 2:] - points[anchor]], 1) / head.strides[anchor, None]
    terms = {
        "box": (target * (1 - complete_iou(found[picture, anchor], true))).sum() / total,
        "class": F.binary_cross_entropy_with_logits(logits, wanted, reduction="sum") / total,
        "distance": (target * _distance_loss(head.bins[picture, :, anchor].float(), reaches)).sum() / total,
    }
    if head.coefficients is not None and head.prototypes is not None:
        terms["mask"] = _mask_loss(head.coefficients.float(), head.prototypes.float(), assigned, batch)
    return terms


def _distance_loss(bins: Tensor, reaches: Tensor) -> Tensor:
    """Distribution focal loss: each distance, in cells, is shared between the two bins beside it."""
    steps = torch.arange(BINS, device=bins.device)
    shares = (1 - (reaches.clamp(0, BINS - 1.01)[..., None] - steps).abs()).clamp(min=0)
    return -(shares * bins.unflatten(1, (4, BINS)).log_softmax(2)).sum(2).mean(1)


def _mask_loss(coefficients: Tensor, prototypes: Tensor, assigned: Assigned, batch: Batch) -> Tensor:
    rows, columns = prototypes.shape[2:]
    y, x = (torch.arange(length, device=prototypes.device) + 0.5 for length in (rows, columns))
    total = prototypes.new_zeros(())
    for picture, (weights, planes) in enumerate(zip(coefficients, prototypes, strict=True)):
        mine = assigned.picture == picture
        plant = assigned.plant[mine]
        left, top, right, bottom = (batch.boxes[picture, plant] * rows / batch.images.shape[1]).T[..., None]
        inside = ((y >= top) & (y < bottom))[:, :, None] & ((x >= left) & (x < right))[:, None, :]
        logits = torch.einsum("kn,kyx->nyx", weights[:, assigned.anchor[mine]], planes)
        true = batch.rasters[picture] == plant[:, None, None] + 1
        errors = F.binary_cross_entropy_with_logits(logits, true.float(), reduction="none")
        total = total + ((errors * inside).sum((1, 2)) / ((right - left) * (bottom - top))[:, 0].clamp(min=1)).sum()
    return total / max(1, len(assigned.plant))
