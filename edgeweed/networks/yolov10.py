"""YOLOv10n, the base of RCW-YOLOv10. It needs no NMS."""

from torch import nn

from edgeweed.networks.blocks import Csp, Residual, bottleneck, c2f, depthwise, halve, pool_and_attend
from edgeweed.networks.conv import Branches, Conv
from edgeweed.networks.detector import Backbone, BottomUp, Detector, TopDown
from edgeweed.networks.heads import Detect

_CHANNELS = (64, 128, 256)


def _mix_then_halve(a: int, b: int) -> nn.Module:
    """SCDown."""
    return nn.Sequential(Conv(a, b), depthwise(b, stride=2, act=None))


def _compact_inverted(c: int) -> nn.Module:
    """CIB, with its large kernel."""
    large = Branches(depthwise(2 * c, 7, act=None), depthwise(2 * c, 3, act=None))
    return Residual(depthwise(c), Conv(c, 2 * c), large, Conv(2 * c, c), depthwise(c))


def with_backbone(backbone: Backbone, down8: nn.Module, down16: nn.Module, classes: int) -> Detector:
    """`down8` and `down16` halve the neck's maps at those strides."""
    neck = nn.Sequential(
        TopDown(pool_and_attend(256), c2f(384, 128), c2f(192, 64)),
        BottomUp(down8, c2f(192, 128), down16, Csp(384, 256, _compact_inverted)),
    )
    return Detector(backbone, neck, Detect(_CHANNELS, classes, top_k=1), one_to_many=Detect(_CHANNELS, classes))


def yolov10n(classes: int) -> Detector:
    backbone = Backbone(
        (halve(3, 16), halve(16, 32), Csp(32, 32, bottleneck)),
        (halve(32, 64), Csp(64, 64, bottleneck, repeats=2)),
        (_mix_then_halve(64, 128), Csp(128, 128, bottleneck, repeats=2)),
        (_mix_then_halve(128, 256), Csp(256, 256, bottleneck)),
    )
    return with_backbone(backbone, halve(64, 64), _mix_then_halve(128, 128), classes)
