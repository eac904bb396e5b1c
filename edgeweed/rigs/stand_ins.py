"""Untrained checkpoints whose weights are not trivial, so that a fault in any layer shows in the outputs."""

from collections import defaultdict

import cv2
import torch
from torch import nn

from edgeweed.core.vision.plants import Role
from edgeweed.networks.checkpoint import Checkpoint
from edgeweed.networks.outputs import BINS
from edgeweed.networks.registry import find_network
from edgeweed.perception.reference import pattern

_NORM_SHIFT = 1.0  # a random network whose activations are centred on 0 is chaotic, and magnifies rounding
_MEAN_SCORE_LOGIT = -3.0  # with a spread of 1, a few anchors in a hundred pass the usual threshold


def pictures(size: tuple[int, int], seeds: range) -> torch.Tensor:
    images = [pattern(seed) for seed in seeds]
    return torch.from_numpy(cv2.dnn.blobFromImages(images, 1 / 255, size[::-1], swapRB=True))


def stand_in(name: str, size: tuple[int, int], auxiliary: bool = False) -> Checkpoint:
    """It sees "crop" and "weed" in some parts of a test pattern, and not in others."""
    spec = find_network(name)
    semantic = spec.task == "semantic"
    classes: tuple[Role, ...] = ("soil", "crop", "weed") if semantic else ("crop", "weed")
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        network, images = (
            spec.make(len(classes), **({"auxiliary": True} if auxiliary else {})),
            pictures(size, range(3)),
        )
        _scramble(network, images)
        layers = [(key, layer) for key, layer in network.named_modules() if isinstance(layer, nn.Conv2d)]
        for key, layer in layers:
            if "boxes" in key and layer.bias is not None:
                layer.bias -= torch.arange(4 * BINS) % BINS * 1.2  # boxes of a cell or two
        last = [layer for key, layer in layers if layer.bias is not None and "classes" in key]
        _standardise(
            network.eval(), images, [layers[-1][1]] if semantic else last, 0 if semantic else _MEAN_SCORE_LOGIT
        )
    return Checkpoint(name, classes, {name: name for name in classes}, *size, network.state_dict())


def _scramble(network: nn.Module, images: torch.Tensor) -> None:
    for key, values in network.named_parameters():
        if key.endswith("bias"):
            values.normal_(0, 0.3)
        elif values.ndim == 1:  # gains and shares
            values.uniform_(0.5, 1)
        elif values.std() < 0.002:  # deformable offsets and task gates
            values.normal_(0, 0.05)
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.bias.add_(_NORM_SHIFT)
        norm.momentum = 1.0
    network(images)  # each norm takes its input's statistics, so the signal does not fade
    for norm in norms:
        assert norm.running_var is not None
        norm.running_var.mul_(torch.empty_like(norm.bias).uniform_(1, 1.2)).add_(0.01)


def _standardise(network: nn.Module, images: torch.Tensor, layers: list[nn.Conv2d], mean: float) -> None:
    """Give each channel of these layers this mean, and a spread of 1."""
    seen = defaultdict(list)
    for layer in layers:
        layer.register_forward_hook(lambda layer, _, output: seen[layer].append(output.transpose(0, 1).flatten(1)))
    network(images)
    for layer, outputs in seen.items():
        spread, centre = torch.std_mean(torch.cat(outputs, 1), 1)
        layer.weight /= spread.view(-1, 1, 1, 1)
        layer.bias.copy_((layer.bias - centre) / spread + mean)
