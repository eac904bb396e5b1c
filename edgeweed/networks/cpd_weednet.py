"""CPD-WeedNet, an instance segmenter: YOLO11s-seg with inverted bottlenecks and two new stages in its neck.

From "Accurate fine-grained weed instance segmentation amidst dense crop canopies using CPD-WeedNet".
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgeweed.networks.blocks import Csp, Psa, Residual, Sppf, bilinear_up, depthwise, halve, nearest_up
from edgeweed.networks.conv import Conv
from edgeweed.networks.detector import Backbone, Detector
from edgeweed.networks.heads import Segment


def _inverted(c: int) -> nn.Module:
    """MobileNetV4's universal inverted bottleneck, with no expansion."""
    return nn.Sequential(
        depthwise(c, act=None), Conv(c, c, act=nn.ReLU6), depthwise(c, act=nn.ReLU6), Conv(c, c, act=None)
    )


class _CspMuib(Csp):
    def __init__(self, a: int, b: int, share: float = 0.5, residual: bool = False) -> None:
        chain = Residual if residual else nn.Sequential
        super().__init__(a, b, lambda c: chain(_inverted(c), _inverted(c)), share=share, extra=a)

    def parts(self, x: Tensor) -> list[Tensor]:
        first, *rest = super().parts(x)
        return [F.max_pool2d(first, 3, 1, 1), *rest, x]


class _Asymmetric(nn.ModuleList):
    """Rows and then columns, at lengths 3 and 5 side by side. It doubles the channels."""

    def __init__(self, c: int) -> None:
        super().__init__(nn.Sequential(Conv(c, c, (1, length)), Conv(c, c, (length, 1))) for length in (3, 5))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self], 1)


def _gated(fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
    """Three maps, each half the size of the one before, as one at the middle size."""
    return F.avg_pool2d(fine.sigmoid(), 2) * middle + bilinear_up(coarse, 2)


class ProgressiveAggregator(nn.Module):
    """PFA: all four taps as one map at stride 8."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(nn.Conv2d(c, 64, 1) for c in (128, 128, 256, 512))
        self.refine = Residual(Conv(128, 64, act=None), _Asymmetric(64))

    def forward(self, taps: Sequence[Tensor]) -> Tensor:
        x4, x8, x16, x32 = (narrow(tap) for narrow, tap in zip(self.narrow, taps, strict=True))
        return self.refine(torch.cat([_gated(x4, x8, x16), bilinear_up(x32, 4)], 1))


class _TokenAttention(nn.Module):
    """Four heads of width 8."""

    def __init__(self) -> None:
        super().__init__()
        self.project, self.join = nn.Linear(128, 96, bias=False), nn.Linear(32, 128)

    def forward(self, tokens: Tensor) -> Tensor:
        length = int(tokens.shape[1])
        query, key, value = self.project(tokens).reshape(-1, length, 12, 8).transpose(1, 2).split(4, 1)
        attended = F.scaled_dot_product_attention(query, key, value)
        return self.join(attended.transpose(1, 2).reshape(-1, length, 32))


def _transformer_layer() -> nn.Module:
    return nn.Sequential(
        Residual(nn.LayerNorm(128), _TokenAttention()),
        Residual(nn.LayerNorm(128), nn.Linear(128, 240), nn.SiLU(), nn.Linear(240, 128)),
    )


class DeepSynthesizer(nn.Module):
    """DFS: three levels as one map at stride 16, by way of a transformer."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.ModuleList([nn.Conv2d(128, 128, 1), Conv(256, 128), nn.Conv2d(512, 128, 1)])
        self.local = nn.Sequential(_Asymmetric(128), Conv(256, 128))
        self.transformer = nn.Sequential(*(_transformer_layer() for _ in range(4)))
        self.widen = Conv(128, 256, act=None)

    def forward(self, *levels: Tensor) -> Tensor:
        x = _gated(*(narrow(level) for narrow, level in zip(self.narrow, levels, strict=True)))
        rows, columns = (int(side) // 2 for side in x.shape[2:])
        # Pixels attend only to those of the same row and column parity: four sequences, run as a batch.
        groups = self.local(x).reshape(-1, 128, rows, 2, columns, 2).permute(0, 3, 5, 2, 4, 1)
        tokens = self.transformer(groups.reshape(-1, rows * columns, 128))
        return self.widen(x + tokens.reshape(-1, 2, 2, rows, columns, 128).permute(0, 5, 3, 1, 4, 2).reshape(x.shape))


class _Neck(nn.Module):
    """A number in a name is a stride."""

    def __init__(self) -> None:
        super().__init__()
        self.pool, self.attend, self.inner = Sppf(512), Psa(512), _CspMuib(768, 256)
        self.out8 = nn.Sequential(ProgressiveAggregator(), _CspMuib(128, 128))
        self.out16 = DeepSynthesizer()
        self.down16, self.out32 = halve(256, 256), _CspMuib(768, 512, residual=True)

    def forward(self, taps: Sequence[Tensor]) -> list[Tensor]:
        pooled = self.pool(taps[3])
        attended = self.attend(pooled)
        x8 = self.out8(taps)
        x16 = self.out16(x8, self.inner(torch.cat([nearest_up(attended), taps[2]], 1)), pooled)
        return [x8, x16, self.out32(torch.cat([self.down16(x16), attended], 1))]


def cpd_weednet(classes: int) -> Detector:
    backbone = Backbone(
        (halve(3, 32), halve(32, 64), _CspMuib(64, 128, share=0.25)),
        (halve(128, 128), _CspMuib(128, 128, share=0.25)),
        (halve(128, 256), _CspMuib(256, 256, residual=True)),
        (halve(256, 512), _CspMuib(512, 512, residual=True)),
    )
    return Detector(backbone, _Neck(), Segment((128, 256, 512), classes))
