"""Robust feature downsampling, from "A Robust Feature Downsampling Module for Remote-Sensing Visual Tasks"."""

import torch
from torch import Tensor, nn

from edgeweed.networks.conv import Activation, yolo_norm


def _cut(a: int, b: int) -> nn.Module:
    """CutD. To stack the four pixel phases and mix them is to convolve 2x2 at stride 2."""
    return nn.Sequential(nn.Conv2d(a, b, 2, 2), yolo_norm(b))


class _Widen(nn.Conv2d):
    """A group for each input channel. Copies of the input make it depthwise, for which libraries have quick kernels."""

    def __init__(self, a: int, b: int) -> None:
        super().__init__(b, b, 3, padding=1, groups=b)
        self.copies = b // a

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(torch.cat([x] * self.copies, 1) if self.copies > 1 else x)


def _strided(c: int, act: Activation) -> nn.Module:
    return nn.Sequential(nn.Conv2d(c, c, 3, 2, 1, groups=c), act() if act else nn.Identity(), yolo_norm(c))


class DeepRfd(nn.Module):
    """DRFD halves a map in three ways at once: by cutting, convolving and pooling."""

    def __init__(self, a: int, b: int, act: Activation = nn.GELU) -> None:
        super().__init__()
        self.cut, self.widen, self.strided = _cut(a, b), _Widen(a, b), _strided(b, act)
        self.pool = nn.Sequential(nn.MaxPool2d(2), yolo_norm(b))
        self.join = nn.Conv2d(3 * b, b, 1)

    def forward(self, x: Tensor) -> Tensor:
        wide = self.widen(x)
        return self.join(torch.cat([self.cut(x), self.strided(wide), self.pool(wide)], 1))


class ShallowRfd(nn.Module):
    """SRFD takes an image to 32 channels at stride 4."""

    def __init__(self) -> None:
        super().__init__()
        self.enter = nn.Conv2d(3, 8, 7, padding=3)
        self.strided, self.cut = nn.Sequential(_Widen(8, 16), _strided(16, None)), _cut(8, 16)
        self.join = nn.Sequential(nn.Conv2d(32, 16, 1), DeepRfd(16, 32, act=None))

    def forward(self, images: Tensor) -> Tensor:
        x = self.enter(images)
        return self.join(torch.cat([self.strided(x), self.cut(x)], 1))
