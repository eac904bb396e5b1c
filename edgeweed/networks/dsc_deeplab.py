"""DSC-DeepLabv3+, a semantic segmenter: DeepLabv3+ on MobileNetV2, with separable convolutions and attention.

From "DSC-DeepLabv3+: a lightweight semantic segmentation model for weed identification in maize fields".
"""

import torch
from torch import Tensor, nn

from edgeweed.networks.blocks import bilinear_up, mean_and_max
from edgeweed.networks.conv import Activation
from edgeweed.networks.deeplab import DILATIONS, OnMobileNet, WholePicture, decoder
from edgeweed.networks.mobilenet import plain_conv


def _separable(a: int, b: int, dilation: int = 1, act: Activation = nn.ReLU) -> nn.Module:
    return nn.Sequential(plain_conv(a, a, 3, groups=a, dilation=dilation), plain_conv(a, b, act=act))


class _Cbam(nn.Module):
    """Attention over the channels, and then over the pixels."""

    def __init__(self, c: int) -> None:
        super().__init__()
        self.channels = nn.Sequential(
            nn.Conv2d(c, c // 16, 1, bias=False), nn.ReLU(), nn.Conv2d(c // 16, c, 1, bias=False)
        )
        self.pixels = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        x = x * (self.channels(x.mean((2, 3), keepdim=True)) + self.channels(x.amax((2, 3), keepdim=True))).sigmoid()
        return x * self.pixels(mean_and_max(x)).sigmoid()


class _StripPooling(nn.Module):
    def __init__(self, a: int, b: int) -> None:
        super().__init__()
        self.enter, self.gate = plain_conv(a, b), nn.Conv2d(b, b, 1)
        self.rows, self.columns = (plain_conv(b, b, kernel, groups=b, act=None) for kernel in ((3, 1), (1, 3)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.enter(x)
        strips = self.rows(x.mean(3, keepdim=True)) + self.columns(x.mean(2, keepdim=True))
        return x * self.gate(strips.relu()).sigmoid()


class _Pyramid(nn.Module):
    """S-ASPP."""

    def __init__(self, a: int, b: int) -> None:
        super().__init__()
        dilated = (_separable(a, b, dilation) for dilation in DILATIONS)
        self.branches = nn.ModuleList([plain_conv(a, b), *dilated, WholePicture(a, b), _StripPooling(a, b)])
        self.join = nn.Sequential(plain_conv(len(self.branches) * b, b), _Cbam(b))

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([branch(x) for branch in self.branches], 1))


class _Cascade(nn.Module):
    """C-CFF: the taps at strides 8 and 16 as one map at stride 8."""

    def __init__(self) -> None:
        super().__init__()
        self.fine, self.coarse = plain_conv(32, 64, act=None), _separable(96, 64, dilation=2, act=None)
        self.attend = _Cbam(64)

    def forward(self, x8: Tensor, x16: Tensor) -> Tensor:
        return self.attend((self.fine(x8) + self.coarse(bilinear_up(x16, 2))).relu())


class DscDeepLab(OnMobileNet):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.pyramid, self.cascade, self.detail = _Pyramid(320, 256), _Cascade(), plain_conv(24, 48)
        self.decoder = decoder(_separable(368, 256), _separable(256, 256), classes)

    def forward(self, images: Tensor) -> Tensor:
        _, _, x4, x8, _, x16, _, deepest = self.features(images)
        maps = bilinear_up(self.pyramid(deepest), 4), bilinear_up(self.cascade(x8, x16), 2), self.detail(x4)
        return bilinear_up(self.decoder(torch.cat(maps, 1)), 4)
