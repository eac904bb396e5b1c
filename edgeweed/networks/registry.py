"""Every network that can be trained, by name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch import nn

from edgeweed.core.errors import InputError, suggest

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
    about: str = ""  # a few words for `edgeweed models`


_SPECS: tuple[NetworkSpec, ...] = ()
NETWORKS: dict[str, NetworkSpec] = {spec.name: spec for spec in _SPECS}


def find_network(name: str) -> NetworkSpec:
    if spec := NETWORKS.get(name.lower().replace("+", "plus")):
        return spec
    raise InputError(f"{name} is not a network; {suggest(name, NETWORKS)}")
