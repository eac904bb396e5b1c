"""DSC-DeepLabv3+, a semantic segmenter: DeepLabv3+ on MobileNetV2, with separable convolutions and attention.

From "DSC-DeepLabv3+: a lightweight semantic segmentation model for weed identification in maize fields".
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgeweed.networks.blocks import bilinear_up, mean_and_max
from edgeweed.networks.conv import Activation
from edgeweed.networks.mobilenet import IMAGENET_MEAN, IMAGENET_STD, mobilenet_v2, plain_conv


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


class _PictureNorm(nn.BatchNorm2d):
    """For one value a picture. A batch of one has no variance, so it is given the running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and len(x) == 1:
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        return super().forward(x)


class _WholePicture(nn.Module):
    def __init__(self, a: int, b: int) -> None:
        super().__init__()
        self.conv = plain_conv(a, b)
        self.conv.norm = _PictureNorm(b)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x.mean((2, 3), keepdim=True)).expand(-1, -1, *x.shape[2:])


class _Pyramid(nn.Module):
    """S-ASPP."""

    def __init__(self, a: int, b: int) -> None:
        super().__init__()
        dilated = (_separable(a, b, dilation) for dilation in (6, 12, 18))
        self.branches = nn.ModuleList([plain_conv(a, b), *dilated, _WholePicture(a, b), _StripPooling(a, b)])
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


class DscDeepLab(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        for name, values in (("mean", IMAGENET_MEAN), ("spread", IMAGENET_STD)):
            self.register_buffer(name, torch.tensor(values).view(1, 3, 1, 1), persistent=False)
        self.backbone = mobilenet_v2()
        self.pyramid, self.cascade, self.detail = _Pyramid(320, 256), _Cascade(), plain_conv(24, 48)
        self.decoder = nn.Sequential(
            _separable(368, 256), nn.Dropout(0.5), _separable(256, 256), nn.Dropout(0.1), nn.Conv2d(256, classes, 1)
        )

    def forward(self, images: Tensor) -> Tensor:
        _, _, x4, x8, _, x16, _, deepest = self.backbone((images - self.mean) / self.spread)
        maps = bilinear_up(self.pyramid(deepest), 4), bilinear_up(self.cascade(x8, x16), 2), self.detail(x4)
        return bilinear_up(self.decoder(torch.cat(maps, 1)), 4)
