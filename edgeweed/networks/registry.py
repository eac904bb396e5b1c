"""Every network that can be trained, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from torch import nn

from edgeweed.core.errors import InputError, suggest
from edgeweed.networks import furrow
from edgeweed.networks.br_yolov9 import br_yolov9
from edgeweed.networks.cpd_weednet import cpd_weednet
from edgeweed.networks.deeplab import DeepLab
from edgeweed.networks.dsc_deeplab import DscDeepLab
from edgeweed.networks.hdms_yolo import hdms_yolo
from edgeweed.networks.mobilenet import load_imagenet
from edgeweed.networks.rcw_yolov10 import rcw_yolov10
from edgeweed.networks.yolo11 import yolo11n, yolo11s_seg
from edgeweed.networks.yolov9 import yolov9s
from edgeweed.networks.yolov10 import yolov10n

Task = Literal["detect", "segment", "semantic"]


@dataclass(frozen=True)
class NetworkSpec:
    name: str
    task: Task
    make: Callable[..., nn.Module]  # make(classes) and, where `has_auxiliary`, make(classes, auxiliary=True)
    stride_px: int  # each side of the input is a multiple of this
    paper_classes: int  # how many classes its parameters are counted with
    local: bool = False  # it has no global attention or pooling, so it can run on a band of a frame
    has_auxiliary: bool = False  # it can be trained with YOLOv9's auxiliary branch
    pretrained: Callable[[nn.Module], None] | None = None  # downloads a backbone's weights into a new network
    paper_size: tuple[int, int] = (640, 640)  # the height and width that its arithmetic is counted at
    about: str = ""  # a few words for `edgeweed models`


def _furrow(name: str, shape: furrow.FurrowSize, about: str) -> NetworkSpec:
    make = partial(furrow.Furrow, shape=shape)
    return NetworkSpec(name, "semantic", make, furrow.STRIDE_PX, 3, local=True, paper_size=(384, 512), about=about)


_SPECS = (
    _furrow("furrow", furrow.MEDIUM, "ours, and the one to start with; learns from boxes too"),
    _furrow("furrow-small", furrow.SMALL, "for a slow CPU or many cameras"),
    _furrow("furrow-large", furrow.LARGE, "for a GPU, or many species"),
    NetworkSpec("cpd-weednet", "segment", cpd_weednet, 32, 24, about="dense canopies; based on yolo11s-seg"),
    NetworkSpec("hdms-yolo", "detect", hdms_yolo, 32, 24, about="weeds of many sizes; based on yolo11n"),
    NetworkSpec(
        "br-yolov9",
        "detect",
        br_yolov9,
        32,
        12,
        has_auxiliary=True,
        paper_size=(480, 640),
        about="paddy weeds; based on yolov9s",
    ),
    NetworkSpec("rcw-yolov10", "detect", rcw_yolov10, 32, 1, about="crop, for indirect mode; based on yolov10n"),
    NetworkSpec(
        "dsc-deeplabv3plus",
        "semantic",
        DscDeepLab,
        16,
        3,
        pretrained=load_imagenet,
        paper_size=(512, 512),
        about="a class for each pixel; based on deeplabv3plus",
    ),
    NetworkSpec("yolo11n", "detect", yolo11n, 32, 80, about="a base"),
    NetworkSpec("yolo11s-seg", "segment", yolo11s_seg, 32, 80, about="a base"),
    NetworkSpec("yolov9s", "detect", yolov9s, 32, 80, has_auxiliary=True, about="a base"),
    NetworkSpec("yolov10n", "detect", yolov10n, 32, 80, about="a base"),
    NetworkSpec(
        "deeplabv3plus", "semantic", DeepLab, 16, 3, pretrained=load_imagenet, paper_size=(512, 512), about="a base"
    ),
)
NETWORKS: dict[str, NetworkSpec] = {spec.name: spec for spec in _SPECS}


def find_network(name: str) -> NetworkSpec:
    if spec := NETWORKS.get(name.lower().replace("+", "plus")):
        return spec
    raise InputError(f"{name} is not a network; {suggest(name, NETWORKS)}")
