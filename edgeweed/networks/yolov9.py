"""YOLOv9s, the base of BR-YOLOv9."""

from functools import partial

from torch import nn

from edgeweed.networks.blocks import C3, Csp, Residual, Sppf, halve
from edgeweed.networks.conv import Branches, Conv
from edgeweed.networks.detector import Backbone, BottomUp, Detector, TopDown
from edgeweed.networks.heads import Detect

_CHANNELS = (128, 192, 256)
_AUXILIARY_WEIGHT = 0.25


def _rep_bottleneck(c: int) -> nn.Module:
    return Residual(Branches(Conv(c, c, 3, act=None), Conv(c, c, act=None)), Conv(c, c, 3))


def gelan_unit(c: int) -> nn.Module:
    return nn.Sequential(C3(c, _rep_bottleneck, repeats=3), Conv(c, c, 3))


gelan = partial(Csp, unit=gelan_unit, repeats=2)


def smooth_and_halve(a: int, b: int) -> nn.Module:
    """AConv."""
    return nn.Sequential(nn.AvgPool2d(2, stride=1), halve(a, b))


def _top_down() -> TopDown:
    return TopDown(Sppf(256), gelan(448, 192), gelan(320, 128))


def with_neck(neck: nn.Module, classes: int, auxiliary: bool) -> Detector:
    """`auxiliary` adds the branch for programmable gradient information (PGI)."""
    backbone = Backbone(
        (halve(3, 32), halve(32, 64), Csp(64, 64, lambda c: Conv(c, c, 3), repeats=2)),
        (smooth_and_halve(64, 128), gelan(128, 128)),
        (smooth_and_halve(128, 192), gelan(192, 192)),
        (smooth_and_halve(192, 256), gelan(256, 256)),
    )
    head = partial(Detect, _CHANNELS, classes, light=False)
    branch = nn.Sequential(_top_down(), head(loss_weight=_AUXILIARY_WEIGHT)) if auxiliary else None
    return Detector(backbone, neck, head(), auxiliary=branch)


def yolov9s(classes: int, auxiliary: bool = False) -> Detector:
    bottom_up = BottomUp(smooth_and_halve(128, 96), gelan(288, 192), smooth_and_halve(192, 128), gelan(384, 256))
    return with_neck(nn.Sequential(_top_down(), bottom_up), classes, auxiliary)
