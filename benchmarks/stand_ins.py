"""Untrained checkpoints whose weights are not trivial, so that a fault in any layer shows in the outputs."""

import cv2
import torch
from torch import nn

from edgeweed.networks.checkpoint import Checkpoint
from edgeweed.networks.registry import find_network
from edgeweed.perception.reference import pattern

PUBLISHED = ("cpd-weednet", "hdms-yolo", "br-yolov9", "rcw-yolov10", "dsc-deeplabv3plus")
_BIAS_SPREAD = 0.3
_NORM_SHIFT = 1.0  # a random network whose activations are centred on 0 is chaotic, and magnifies rounding


def pictures(size: tuple[int, int], seeds: range) -> torch.Tensor:
    images = [pattern(seed) for seed in seeds]
    return torch.from_numpy(cv2.dnn.blobFromImages(images, 1 / 255, size[::-1], swapRB=True))


def stand_in(name: str, size: tuple[int, int], auxiliary: bool = False) -> Checkpoint:
    """It sees "crop" and "weed" in much of any picture."""
    spec = find_network(name)
    classes = ("soil", "crop", "weed") if spec.task == "semantic" else ("crop", "weed")
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        network = spec.make(len(classes), **({"auxiliary": True} if auxiliary else {}))
        norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
        for key, values in network.named_parameters():
            if key.endswith("bias"):
                values.normal_(0, _BIAS_SPREAD)
            elif values.ndim == 1:  # gains and shares
                values.uniform_(0.5, 1)
            elif values.std() < 0.002:  # deformable offsets and task gates
                values.normal_(0, 0.05)
        for norm in norms:
            norm.bias += _NORM_SHIFT
            norm.momentum = 1.0
        network(pictures(size, range(1, 5)))  # each norm takes its input's statistics, so the signal does not fade
        for norm in norms:
            norm.running_var.mul_(torch.empty_like(norm.bias).uniform_(1, 1.2)).add_(0.01)
    return Checkpoint(name, classes, {name: name for name in classes}, *size, network.state_dict())
