"""The frame of every YOLO network: a backbone, a neck and a head."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgeweed.networks.blocks import nearest_up
from edgeweed.networks.outputs import HeadOutput


class Backbone(nn.ModuleList):
    """A chain of stages, which gives what each of them gave."""

    def __init__(self, *stages: Sequence[nn.Module]) -> None:
        super().__init__(nn.Sequential(*stage) for stage in stages)

    def forward(self, x: Tensor) -> list[Tensor]:
        taps = []
        for stage in self:
            taps.append(x := stage(x))
        return taps


class TopDown(nn.Module):
    """The last three taps, each mixed with those deeper than it. A number in a name is a stride."""

    def __init__(self, context: nn.Module, mix16: nn.Module, mix8: nn.Module) -> None:
        super().__init__()
        self.context, self.mix16, self.mix8 = context, mix16, mix8

    def forward(self, taps: Sequence[Tensor]) -> list[Tensor]:
        x32 = self.context(taps[-1])
        x16 = self.mix16(torch.cat([nearest_up(x32), taps[-2]], 1))
        return [self.mix8(torch.cat([nearest_up(x16), taps[-3]], 1)), x16, x32]


class BottomUp(nn.Module):
    """Three levels, each mixed with those finer than it."""

    def __init__(self, down8: nn.Module, mix16: nn.Module, down16: nn.Module, mix32: nn.Module) -> None:
        super().__init__()
        self.down8, self.mix16, self.down16, self.mix32 = down8, mix16, down16, mix32

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        x8, x16, x32 = levels
        x16 = self.mix16(torch.cat([self.down8(x8), x16], 1))
        return [x8, x16, self.mix32(torch.cat([self.down16(x16), x32], 1))]


class Detector(nn.Module):
    """Only training needs the last two parts.

    `one_to_many` is YOLOv10's second head. It alone teaches the layers below, while `head` learns to give one box a
    plant. `auxiliary` is YOLOv9's second neck and head, on the backbone's taps.
    """

    def __init__(
        self,
        backbone: Backbone,
        neck: nn.Module,
        head: nn.Module,
        one_to_many: nn.Module | None = None,
        auxiliary: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.backbone, self.neck, self.head = backbone, neck, head
        self.one_to_many, self.auxiliary = one_to_many, auxiliary

    def forward(self, images: Tensor) -> tuple[HeadOutput, ...]:
        taps = self.backbone(images)
        levels = self.neck(taps)
        if self.one_to_many is not None:
            return self.head([level.detach() for level in levels]), self.one_to_many(levels)
        if self.auxiliary is not None:
            return self.head(levels), self.auxiliary(taps)
        return (self.head(levels),)

    def folded(self) -> nn.Module:
        return Detector(self.backbone, self.neck, self.head)
