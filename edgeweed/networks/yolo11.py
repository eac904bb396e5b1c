"""YOLO11n and YOLO11s-seg, the bases of HDMS-YOLO and CPD-WeedNet."""

from functools import partial

from torch import nn

from edgeweed.networks.blocks import C3, Csp, bottleneck, halve, pool_and_attend
from edgeweed.networks.detector import Backbone, BottomUp, Detector, TopDown
from edgeweed.networks.heads import Detect, Segment

# The two forms of the block that YOLO11 calls C3k2.
_shallow = partial(Csp, unit=partial(bottleneck, squeeze=2))
_deep = partial(Csp, unit=C3)


def yolo11n(classes: int) -> Detector:
    return _yolo11(64, Detect, classes)


def yolo11s_seg(classes: int) -> Detector:
    return _yolo11(128, Segment, classes)


def _yolo11(c: int, head: type[Detect], classes: int) -> Detector:
    backbone = Backbone(
        (halve(3, c // 4), halve(c // 4, c // 2), _shallow(c // 2, c, share=0.25)),
        (halve(c, c), _shallow(c, 2 * c, share=0.25)),
        (halve(2 * c, 2 * c), _deep(2 * c, 2 * c)),
        (halve(2 * c, 4 * c), _deep(4 * c, 4 * c)),
    )
    neck = nn.Sequential(
        TopDown(pool_and_attend(4 * c), _shallow(6 * c, 2 * c), _shallow(4 * c, c)),
        BottomUp(halve(c, c), _shallow(3 * c, 2 * c), halve(2 * c, 2 * c), _deep(6 * c, 4 * c)),
    )
    return Detector(backbone, neck, head((c, 2 * c, 4 * c), classes))
