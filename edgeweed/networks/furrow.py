"""Furrow: a small encoder and decoder that says only where each class is.

Deployed, it is convolutions, ReLU, addition and nearest-neighbour enlargement, which TensorRT and CPUs all run quickly
in INT8. Nothing in it looks at the whole picture at once, so it gives the same answer on a band of a frame.
"""

from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgeweed.networks.conv import Branches, Conv

STRIDE_PX = 32
_STEM_PX = 4
_SUBPIXELS = 2  # the head tells 2 x 2 classes from each feature, so the map has half the input's size
_SOIL_BIAS = 2.5  # most of a field is soil


@dataclass(frozen=True)
class FurrowSize:
    """At strides 4, 8, 16 and 32."""

    widths: tuple[int, int, int, int]
    down_blocks: tuple[int, int, int, int]
    up_blocks: tuple[int, int, int]


SMALL = FurrowSize((16, 24, 48, 64), (0, 1, 1, 1), (0, 0, 0))
MEDIUM = FurrowSize((16, 32, 64, 96), (0, 1, 1, 1), (1, 0, 0))
LARGE = FurrowSize((32, 64, 96, 128), (1, 2, 2, 2), (1, 1, 1))


class Furrow(nn.Module):
    def __init__(self, classes: int, shape: FurrowSize = MEDIUM) -> None:
        super().__init__()
        widths = shape.widths
        stem = _conv(3, widths[0], _STEM_PX, _STEM_PX)
        stem.conv.padding = (0, 0)
        entries = [stem, *(_conv(a, b, 3, 2) for a, b in pairwise(widths))]
        self.down = nn.ModuleList(
            nn.Sequential(entry, *_blocks(width, count))
            for entry, width, count in zip(entries, widths, shape.down_blocks, strict=True)
        )
        self.narrow = nn.ModuleList(_conv(b, a) for a, b in pairwise(widths))
        self.up = nn.ModuleList(
            nn.Sequential(*_blocks(width, count)) for width, count in zip(widths, shape.up_blocks, strict=False)
        )
        self.head = nn.Conv2d(widths[0], classes * _SUBPIXELS**2, 1)
        assert self.head.bias is not None
        nn.init.zeros_(self.head.bias)
        nn.init.constant_(self.head.bias[: _SUBPIXELS**2], _SOIL_BIAS)

    def forward(self, x: Tensor) -> Tensor:
        levels = []
        for stage in self.down:
            levels.append(x := stage(x))
        for level in reversed(range(len(self.up))):
            x = self.up[level](levels[level] + F.interpolate(self.narrow[level](x), scale_factor=2.0))
        return F.pixel_shuffle(self.head(x), _SUBPIXELS)


class _Skip(nn.Module):
    """A residual path that folds into the kernel beside it, and so costs the robot nothing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.eye: Tensor
        self.register_buffer("eye", torch.eye(width)[..., None, None], persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return x

    def kernel_and_bias(self) -> tuple[Tensor, Tensor]:
        return self.eye, self.eye.new_zeros(len(self.eye))


def _conv(a: int, b: int, kernel: int = 1, stride: int = 1) -> Conv:
    return Conv(a, b, kernel, stride, act=nn.ReLU, eps=1e-5)


def _blocks(width: int, count: int) -> list[nn.Module]:
    return [Branches(Conv(width, width, 3, act=None, eps=1e-5), _Skip(width), act=nn.ReLU) for _ in range(count)]
