"""MobileNetV2 at an output stride of 16, and its ImageNet weights."""

from functools import partial
from typing import cast

import safetensors.torch
from torch import nn

from edgeweed.core.errors import InputError, first_line
from edgeweed.networks.blocks import Residual
from edgeweed.networks.conv import Conv
from edgeweed.networks.detector import Backbone

PRETRAINED = "timm/mobilenetv2_100.ra_in1k"
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

# Expansion, channels out, the first block's stride, and each block's dilation.
_STAGES = (
    (1, 16, 1, (1,)),
    (6, 24, 2, (1, 1)),
    (6, 32, 2, (1, 1, 1)),
    (6, 64, 2, (1, 1, 1, 1)),
    (6, 96, 1, (1, 1, 1)),
    (6, 160, 1, (1, 2, 2)),
    (6, 320, 1, (2,)),
)

plain_conv = partial(Conv, act=nn.ReLU, eps=1e-5, momentum=0.1)  # with PyTorch's own batch norm settings


def mobilenet_v2() -> Backbone:
    """Its taps are the stem's and then each stage's."""
    conv = partial(plain_conv, act=nn.ReLU6)
    stages: list[list[nn.Module]] = [[conv(3, a := 32, 3, 2)]]
    for expansion, b, stride, dilations in _STAGES:
        stages.append([])
        for dilation in dilations:
            wide = a * expansion
            layers = [conv(a, wide)] if expansion > 1 else []
            layers += [conv(wide, wide, 3, stride, wide, dilation), conv(wide, b, act=None)]
            stages[-1].append((Residual if a == b else nn.Sequential)(*layers))
            a, stride = b, 1
    return Backbone(*stages)


def load_imagenet(network: nn.Module) -> None:
    """Download the weights, 14 MB, unless Hugging Face's cache has them, and put them in `network.backbone`."""
    try:
        from huggingface_hub import hf_hub_download

        stored = safetensors.torch.load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise InputError(
            f"cannot fetch {PRETRAINED} ({first_line(error)}); go online once, or train without pretrained weights"
        ) from None
    names = [("conv_stem", "bn1")]
    for stage, (expansion, _, _, dilations) in enumerate(_STAGES):
        layers = ("conv_pw", "conv_dw", "conv_pwl") if expansion > 1 else ("conv_dw", "conv_pw")
        for block in (f"blocks.{stage}.{index}" for index in range(len(dilations))):
            names += [(f"{block}.{layer}", f"{block}.bn{place}") for place, layer in enumerate(layers, 1)]
    convs = [module for module in cast(Backbone, network.backbone).modules() if isinstance(module, Conv)]
    for conv, pair in zip(convs, names, strict=True):
        for part, name in zip((conv.conv, conv.norm), pair, strict=True):
            part.load_state_dict({key: stored[f"{name}.{key}"] for key in part.state_dict()})
