"""The blocks that the YOLO networks share. `a` and `b` are the channels in and out."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgeweed.networks.conv import Activation, Conv

Unit = Callable[[int], nn.Module]  # makes a block that keeps this many channels


def depthwise(c: int, kernel: int = 3, stride: int = 1, act: Activation = nn.SiLU) -> Conv:
    return Conv(c, c, kernel, stride, groups=c, act=act)


def halve(a: int, b: int) -> Conv:
    return Conv(a, b, 3, stride=2)


def halves(x: Tensor) -> tuple[Tensor, Tensor]:
    first, second = x.split(int(x.shape[1]) // 2, 1)
    return first, second


def nearest_up(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2.0)


def bilinear_up(x: Tensor, factor: float) -> Tensor:
    return F.interpolate(x, scale_factor=float(factor), mode="bilinear", align_corners=True)


def mean_and_max(x: Tensor) -> Tensor:
    """Two maps, each taken across the channels."""
    return torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def bottleneck(c: int, squeeze: int = 1, residual: bool = True) -> nn.Module:
    return (Residual if residual else nn.Sequential)(Conv(c, c // squeeze, 3), Conv(c // squeeze, c, 3))


class Csp(nn.Module):
    """Cross-stage partial: half of the channels go down a chain of units, and every step of it is kept."""

    def __init__(self, a: int, b: int, unit: Unit, repeats: int = 1, share: float = 0.5, extra: int = 0) -> None:
        """`extra` is for a subclass that adds that many channels to the join."""
        super().__init__()
        width = int(b * share)
        self.enter = Conv(a, 2 * width)
        self.units = nn.ModuleList(unit(width) for _ in range(repeats))
        self.join = Conv((2 + repeats) * width + extra, b)

    def parts(self, x: Tensor) -> list[Tensor]:
        parts = list(halves(self.enter(x)))
        for unit in self.units:
            parts.append(unit(parts[-1]))
        return parts

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat(self.parts(x), 1))


class C3(nn.Module):
    def __init__(self, c: int, unit: Unit = bottleneck, repeats: int = 2) -> None:
        super().__init__()
        self.main = nn.Sequential(Conv(c, c // 2), *(unit(c // 2) for _ in range(repeats)))
        self.bypass = Conv(c, c // 2)
        self.join = Conv(c, c)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.main(x), self.bypass(x)], 1))


class Sppf(nn.Module):
    """Spatial pyramid pooling. YOLOv9 calls it SPPELAN."""

    def __init__(self, c: int) -> None:
        super().__init__()
        self.enter, self.join = Conv(c, c // 2), Conv(2 * c, c)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.enter(x)]
        for _ in range(3):
            maps.append(F.max_pool2d(maps[-1], 5, 1, 2))
        return self.join(torch.cat(maps, 1))


class Attention(nn.Module):
    """Self-attention over all positions, in heads of 32 query, 32 key and 64 value channels."""

    def __init__(self, c: int) -> None:
        super().__init__()
        self.heads = c // 64
        self.project = Conv(c, 2 * c, act=None)
        self.position = depthwise(c, act=None)
        self.join = Conv(c, c, act=None)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.project(x).reshape(x.shape[0], self.heads, 128, -1).split([32, 32, 64], 2)
        weights = ((query * 32**-0.5).transpose(2, 3) @ key).softmax(3)
        attended = value @ weights.transpose(2, 3)
        return self.join(attended.reshape(x.shape) + self.position(value.reshape(x.shape)))


class Psa(nn.Module):
    """A transformer layer on half of the channels. YOLO11 calls it C2PSA."""

    def __init__(self, c: int) -> None:
        super().__init__()
        self.enter, self.join = Conv(c, c), Conv(c, c)
        self.layer = nn.Sequential(Residual(Attention(c // 2)), Residual(Conv(c // 2, c), Conv(c, c // 2, act=None)))

    def forward(self, x: Tensor) -> Tensor:
        kept, attended = halves(self.enter(x))
        return self.join(torch.cat([kept, self.layer(attended)], 1))


def pool_and_attend(c: int) -> nn.Module:
    return nn.Sequential(Sppf(c), Psa(c))


c2f = partial(Csp, unit=partial(bottleneck, residual=False))
