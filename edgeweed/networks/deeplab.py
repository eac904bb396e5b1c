"""DeepLabv3+ on MobileNetV2 (Chen et al., 2018), which is the base of DSC-DeepLabv3+."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgeweed.networks.blocks import bilinear_up
from edgeweed.networks.mobilenet import IMAGENET_MEAN, IMAGENET_STD, mobilenet_v2, plain_conv

DILATIONS = 6, 12, 18


class _PictureNorm(nn.BatchNorm2d):
    """For one value a picture. A batch of one has no variance, so it is given the running statistics."""

    def forward(self, x: Tensor) -> Tensor:
        if self.training and len(x) == 1:
            return F.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        return super().forward(x)


class WholePicture(nn.Module):
    def __init__(self, a: int, b: int) -> None:
        super().__init__()
        self.conv = plain_conv(a, b)
        self.conv.norm = _PictureNorm(b)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x.mean((2, 3), keepdim=True)).expand(-1, -1, *x.shape[2:])


def decoder(first: nn.Module, second: nn.Module, classes: int) -> nn.Module:
    return nn.Sequential(first, nn.Dropout(0.5), second, nn.Dropout(0.1), nn.Conv2d(256, classes, 1))


class OnMobileNet(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name, values in (("mean", IMAGENET_MEAN), ("spread", IMAGENET_STD)):
            self.register_buffer(name, torch.tensor(values).view(1, 3, 1, 1), persistent=False)
        self.backbone = mobilenet_v2()

    def features(self, images: Tensor) -> list[Tensor]:
        return self.backbone((images - self.mean) / self.spread)


class DeepLab(OnMobileNet):
    def __init__(self, classes: int) -> None:
        super().__init__()
        dilated = (plain_conv(320, 256, 3, dilation=dilation) for dilation in DILATIONS)
        self.pyramid = nn.ModuleList([plain_conv(320, 256), *dilated, WholePicture(320, 256)])
        self.join, self.detail = plain_conv(len(self.pyramid) * 256, 256), plain_conv(24, 48)
        self.decoder = decoder(plain_conv(304, 256, 3), plain_conv(256, 256, 3), classes)

    def forward(self, images: Tensor) -> Tensor:
        _, _, x4, *_, deepest = self.features(images)
        context = self.join(torch.cat([branch(deepest) for branch in self.pyramid], 1))
        return bilinear_up(self.decoder(torch.cat([bilinear_up(context, 4), self.detail(x4)], 1)), 4)
