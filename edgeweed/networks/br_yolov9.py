"""BR-YOLOv9, a detector: YOLOv9s with a BiFPN neck and large selective kernels.

From "BR-YOLOv9: a multi-scale fusion framework for robust weed recognition in rice paddy fields".
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from edgeweed.networks.blocks import Csp, Residual, Sppf, halves, mean_and_max, nearest_up
from edgeweed.networks.conv import Conv, yolo_norm
from edgeweed.networks.detector import Detector
from edgeweed.networks.yolov9 import gelan, gelan_unit, smooth_and_halve, with_neck


class _Fuse(nn.Module):
    """BiFPN's learned mean of several maps."""

    def __init__(self, c: int, inputs: int) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.ones(inputs))
        self.mix = nn.Sequential(nn.Conv2d(c, c, 3, padding=1, groups=c, bias=False), Conv(c, c))

    def forward(self, *maps: Tensor) -> Tensor:
        shares = self.shares.relu()
        shares = shares / (shares.sum() + 0.0001)
        first, *rest = (x * shares[index] for index, x in enumerate(maps))
        return self.mix(sum(rest, first))


class _KernelChoice(nn.Module):
    """Gates each pixel by its own blend of a near view and a far one."""

    def __init__(self, c: int) -> None:
        super().__init__()
        self.near = nn.Conv2d(c, c, 5, padding=2, groups=c)
        self.far = nn.Conv2d(c, c, 7, padding=9, dilation=3, groups=c)
        self.reduce_near, self.reduce_far = nn.Conv2d(c, c // 2, 1), nn.Conv2d(c, c // 2, 1)
        self.choose = nn.Conv2d(2, 2, 7, padding=3)
        self.expand = nn.Conv2d(c // 2, c, 1)

    def forward(self, x: Tensor) -> Tensor:
        near = self.near(x)
        near, far = self.reduce_near(near), self.reduce_far(self.far(near))
        near_share, far_share = halves(self.choose(mean_and_max(torch.cat([near, far], 1))).sigmoid())
        return x * self.expand(near * near_share + far * far_share)


class _SmallStep(nn.Module):
    """A residual step that starts out near nothing."""

    def __init__(self, c: int, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(yolo_norm(c), *layers)
        self.gains = nn.Parameter(torch.full((c,), 0.01))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x) * self.gains.to(x.dtype).view(-1, 1, 1)


def _large_selective_kernel(c: int) -> nn.Module:
    wide = 4 * c
    select = Residual(nn.Conv2d(c, c, 1), nn.GELU(), _KernelChoice(c), nn.Conv2d(c, c, 1))
    feed = nn.Conv2d(c, wide, 1), nn.Conv2d(wide, wide, 3, padding=1, groups=wide), nn.GELU(), nn.Conv2d(wide, c, 1)
    return nn.Sequential(_SmallStep(c, select), _SmallStep(c, *feed))


class _RepFel(Csp):
    """GELAN, with a feature enhancement branch on the half that it would pass through."""

    def __init__(self, c: int) -> None:
        half = c // 2
        super().__init__(c, c, gelan_unit, repeats=2, extra=half)
        self.enhance = nn.Sequential(Conv(half, half, 3), _large_selective_kernel(half), Conv(half, half))

    def parts(self, x: Tensor) -> list[Tensor]:
        parts = super().parts(x)
        parts.insert(2, self.enhance(parts[0]))
        return parts


class _BiFpn(nn.Module):
    """One pass. A number in a name is a stride."""

    def __init__(self) -> None:
        super().__init__()
        self.context = Sppf(256)
        self.narrow32, self.fuse_inner, self.inner = Conv(256, 192), _Fuse(192, 2), gelan(192, 192)
        self.narrow16, self.fuse8, self.out8 = Conv(192, 128), _Fuse(128, 2), _RepFel(128)
        self.down8, self.fuse16, self.out16 = smooth_and_halve(128, 192), _Fuse(192, 3), _RepFel(192)
        self.down16, self.fuse32, self.out32 = smooth_and_halve(192, 256), _Fuse(256, 2), _RepFel(256)

    def forward(self, taps: Sequence[Tensor]) -> list[Tensor]:
        _, tap8, tap16, tap32 = taps
        context = self.context(tap32)
        inner = self.inner(self.fuse_inner(tap16, nearest_up(self.narrow32(context))))
        x8 = self.out8(self.fuse8(tap8, nearest_up(self.narrow16(inner))))
        x16 = self.out16(self.fuse16(tap16, inner, self.down8(x8)))
        return [x8, x16, self.out32(self.fuse32(context, self.down16(x16)))]


def br_yolov9(classes: int, auxiliary: bool = False) -> Detector:
    return with_neck(_BiFpn(), classes, auxiliary)
