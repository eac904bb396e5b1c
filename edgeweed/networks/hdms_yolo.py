"""HDMS-YOLO, a detector: YOLO11n with RFD, multi-scale partial convolutions and a task-aligned dynamic head.

From "HDMS-YOLO: a multi-scale weed detection model for complex farmland environments".
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from edgeweed.networks.blocks import Csp, depthwise, halve, halves, pool_and_attend
from edgeweed.networks.conv import Conv
from edgeweed.networks.deformable import DeformableConv
from edgeweed.networks.detector import Backbone, BottomUp, Detector, TopDown
from edgeweed.networks.heads import STRIDES, box_layer, class_layer, head_output
from edgeweed.networks.outputs import HeadOutput
from edgeweed.networks.rfd import DeepRfd, ShallowRfd

_GROUPS = 16


class _MultiScale(nn.Module):
    """The unit of PC-MSFA: each larger kernel sees half of the channels that the one before it gave."""

    def __init__(self, c: int) -> None:
        super().__init__()
        self.small, self.medium, self.large = Conv(c, c, 3), depthwise(c // 2, 5), depthwise(c // 4, 7)
        self.join = Conv(c, c)

    def forward(self, x: Tensor) -> Tensor:
        onward, small = halves(self.small(x))
        onward, medium = halves(self.medium(onward))
        return x + self.join(torch.cat([self.large(onward), medium, small], 1))


def _group_normed(a: int, b: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(a, b, kernel, padding=kernel // 2, bias=False), nn.GroupNorm(_GROUPS, b), nn.SiLU())


class _TaskFeature(nn.Module):
    """Weighs the head's two layers for one task. The gates scale the maps, so the weights stay constants."""

    def __init__(self) -> None:
        super().__init__()
        self.gates = nn.Sequential(nn.Conv2d(128, 8, 1), nn.ReLU(), nn.Conv2d(8, 2, 1), nn.Sigmoid())
        self.reduce = _group_normed(128, 64, 1)
        for layer, spread in ((self.gates[0], 0.001), (self.gates[2], 0.001), (self.reduce[0], 0.01)):
            nn.init.normal_(layer.get_parameter("weight"), std=spread)
        nn.init.zeros_(self.gates[2].get_parameter("bias"))

    def forward(self, first: Tensor, second: Tensor, mean: Tensor) -> Tensor:
        first_gate, second_gate = halves(self.gates(mean))
        return self.reduce(torch.cat([first * first_gate, second * second_gate], 1))


class IntegraDet(nn.Module):
    """One head for all levels."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.first, self.second = _group_normed(128, 64, 3), _group_normed(64, 64, 3)
        self.box_feature, self.class_feature = _TaskFeature(), _TaskFeature()
        self.offsets_and_masks = nn.Conv2d(128, 27, 3, padding=1)
        for values in self.offsets_and_masks.parameters():
            nn.init.zeros_(values)
        self.deform = DeformableConv(64, 64)
        self.boxes = nn.Sequential(nn.GroupNorm(_GROUPS, 64), box_layer(64))
        self.scales = nn.Parameter(torch.ones(len(STRIDES)))
        self.gate = nn.Sequential(nn.Conv2d(128, 32, 1), nn.ReLU(), nn.Conv2d(32, 1, 3, padding=1), nn.Sigmoid())
        self.classes = class_layer(64, classes, stride=16)

    def forward(self, levels: Sequence[Tensor]) -> HeadOutput:
        bins, logits = [], []
        for index, level in enumerate(levels):
            first = self.first(level)
            second = self.second(first)
            both = torch.cat([first, second], 1)
            mean = both.mean((2, 3), keepdim=True)
            offsets, masks = self.offsets_and_masks(both).split([18, 9], 1)
            aligned = self.deform(self.box_feature(first, second, mean), offsets, masks.sigmoid())
            bins.append(self.boxes(aligned) * self.scales[index])
            logits.append(self.classes(self.class_feature(first, second, mean) * self.gate(both)))
        return head_output(bins, logits)


def hdms_yolo(classes: int) -> Detector:
    mix = partial(Csp, unit=_MultiScale)
    backbone = Backbone(
        (ShallowRfd(), mix(32, 64)),
        (DeepRfd(64, 64), mix(64, 128)),
        (DeepRfd(128, 128), mix(128, 128)),
        (DeepRfd(128, 256), mix(256, 256)),
    )
    neck = nn.Sequential(
        TopDown(pool_and_attend(256), mix(384, 128), mix(256, 128)),
        BottomUp(halve(128, 64), mix(192, 128), halve(128, 128), mix(384, 128)),
    )
    return Detector(backbone, neck, IntegraDet(classes))
