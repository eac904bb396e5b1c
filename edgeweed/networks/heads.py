"""The heads, which turn maps at strides 8, 16 and 32 into a prediction for each anchor."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from edgeweed.networks.blocks import depthwise
from edgeweed.networks.conv import Conv
from edgeweed.networks.outputs import BINS, MASK_CHANNELS, HeadOutput

STRIDES = (8, 16, 32)


def box_layer(c: int) -> nn.Conv2d:
    return _biased(c, 4 * BINS, 1.0)


def class_layer(c: int, classes: int, stride: int) -> nn.Conv2d:
    """It starts out expecting five plants in a picture of 640 by 640."""
    return _biased(c, classes, math.log(5 / classes / (640 / stride) ** 2))


def _biased(a: int, b: int, bias: float) -> nn.Conv2d:
    layer = nn.Conv2d(a, b, 1)
    layer.bias = nn.Parameter(torch.full((b,), bias))
    return layer


def along_anchors(maps: Iterable[Tensor]) -> Tensor:
    return torch.cat([level.flatten(2) for level in maps], 2)


def head_output(bins: Sequence[Tensor], logits: Sequence[Tensor]) -> HeadOutput:
    """From a map of each for each level."""
    anchors, strides = [], []
    for level, stride in zip(logits, STRIDES, strict=True):
        rows, columns = (torch.arange(int(side), device=level.device).float() + 0.5 for side in level.shape[2:])
        anchors.append(torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1]).flatten(1))
        strides.append(torch.full_like(anchors[-1][0], stride))
    return HeadOutput(along_anchors(bins), along_anchors(logits), torch.cat(anchors, 1), torch.cat(strides))


def _branch(a: int, b: int, last: nn.Module) -> nn.Module:
    return nn.Sequential(Conv(a, b, 3), Conv(b, b, 3), last)


def _light_branch(a: int, b: int, last: nn.Module) -> nn.Module:
    return nn.Sequential(depthwise(a), Conv(a, b), depthwise(b), Conv(b, b), last)


def _by_level(branches: nn.ModuleList, levels: Sequence[Tensor]) -> list[Tensor]:
    return [branch(level) for branch, level in zip(branches, levels, strict=True)]


class Detect(nn.Module):
    def __init__(
        self, channels: Sequence[int], classes: int, light: bool = True, top_k: int = 10, loss_weight: float = 1.0
    ) -> None:
        super().__init__()
        self.top_k, self.loss_weight = top_k, loss_weight
        width, class_branch = max(channels[0], min(classes, 100)), _light_branch if light else _branch
        self.boxes = nn.ModuleList(_branch(c, 64, box_layer(64)) for c in channels)
        self.classes = nn.ModuleList(
            class_branch(c, width, class_layer(width, classes, stride))
            for c, stride in zip(channels, STRIDES, strict=True)
        )

    def forward(self, levels: Sequence[Tensor]) -> HeadOutput:
        output = head_output(_by_level(self.boxes, levels), _by_level(self.classes, levels))
        return output._replace(top_k=self.top_k, weight=self.loss_weight)


class Segment(Detect):
    """An instance's mask is the sum of the prototypes, weighted by its coefficients."""

    def __init__(self, channels: Sequence[int], classes: int) -> None:
        super().__init__(channels, classes)
        self.coefficients = nn.ModuleList(_branch(c, 32, nn.Conv2d(32, MASK_CHANNELS, 1)) for c in channels)
        self.prototypes = nn.Sequential(
            Conv(channels[0], 128, 3), nn.ConvTranspose2d(128, 128, 2, 2), Conv(128, 128, 3), Conv(128, MASK_CHANNELS)
        )

    def forward(self, levels: Sequence[Tensor]) -> HeadOutput:
        coefficients = along_anchors(_by_level(self.coefficients, levels))
        return super().forward(levels)._replace(coefficients=coefficients, prototypes=self.prototypes(levels[0]))
