"""What a network gives for RGB images in 0..1, in training and evaluation mode alike.

A detector or instance segmenter gives a tuple of `HeadOutput`, of which the first is the head that is deployed.
A semantic network gives logits, [B, classes, H, W], where class 0 is soil.
"""

from typing import NamedTuple

import torch
from torch import Tensor

BINS = 16
MASK_CHANNELS = 32


class HeadOutput(NamedTuple):
    """One head's predictions at N anchors, row by row, finest level first."""

    bins: Tensor  # [B, 4 * BINS, N]: logits of the distance, in cells, to the left, top, right and bottom
    logits: Tensor  # [B, classes, N]
    anchors: Tensor  # [2, N]: x and y, in cells
    strides: Tensor  # [N]: pixels a cell
    top_k: int = 10  # how many anchors training assigns to each plant; a head with 1 needs no NMS
    weight: float = 1.0  # of this head's loss
    coefficients: Tensor | None = None  # [B, MASK_CHANNELS, N]
    prototypes: Tensor | None = None  # [B, MASK_CHANNELS, H / 4, W / 4]


def decode_boxes(head: HeadOutput) -> Tensor:
    """Corners in pixels, [B, 4, N], in FP32 whatever the autocast."""
    shares = head.bins.float().unflatten(1, (4, BINS)).softmax(2)
    distances = (shares * torch.arange(BINS, device=shares.device).view(BINS, 1)).sum(2)
    return torch.cat([head.anchors - distances[:, :2], head.anchors + distances[:, 2:]], 1) * head.strides
