"""RCW-YOLOv10, a crop detector that needs no NMS: YOLOv10n with RFD and wide diverse branch blocks.

From "Incorporating Crop-Centric Segmentation and Enhanced YOLOv10 for Indirect Weed Detection in Bok Choy Fields".
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from edgeweed.networks.blocks import Csp, Residual
from edgeweed.networks.conv import Branches, Conv, fold_norm, yolo_norm
from edgeweed.networks.detector import Backbone, Detector
from edgeweed.networks.rfd import DeepRfd, ShallowRfd
from edgeweed.networks.yolov10 import with_backbone


class _Average(nn.Module):
    """A 3x3 mean that counts the padding, so that it is a convolution at the borders too."""

    def __init__(self, c: int) -> None:
        super().__init__()
        self.norm = yolo_norm(c)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(F.avg_pool2d(x, 3, 1, 1, count_include_pad=True))

    def kernel_and_bias(self) -> tuple[Tensor, Tensor]:
        diagonal = torch.diag(torch.full_like(self.norm.weight, 1 / 9))
        return fold_norm(diagonal[:, :, None, None].expand(-1, -1, 3, 3), self.norm)


def _wide_diverse(c: int) -> Branches:
    """WDBB."""
    return Branches(*(Conv(c, c, kernel, act=None) for kernel in ((3, 3), (1, 1), (1, 3), (3, 1))), _Average(c))


def _stage(c: int, repeats: int) -> Csp:
    return Csp(c, c, lambda width: Residual(_wide_diverse(width), _wide_diverse(width)), repeats)


def rcw_yolov10(classes: int) -> Detector:
    backbone = Backbone(
        (ShallowRfd(), _stage(32, 1)),
        (DeepRfd(32, 64), _stage(64, 2)),
        (DeepRfd(64, 128), _stage(128, 2)),
        (DeepRfd(128, 256), _stage(256, 1)),
    )
    return with_backbone(backbone, DeepRfd(64, 64), DeepRfd(128, 128), classes)
