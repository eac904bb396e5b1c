"""A trained network as the runtime meets it, whether through ONNX or through PyTorch."""

import torch
from torch import Tensor, nn

from edgeweed.core.errors import InputError
from edgeweed.core.manifest import Manifest
from edgeweed.networks.checkpoint import Checkpoint
from edgeweed.networks.detector import Detector
from edgeweed.networks.outputs import HeadOutput, decode_boxes

MAX_PIXELS = 2048 * 2048  # attention's memory grows with the square of this


def runtime_outputs(result: Tensor | tuple[HeadOutput, ...]) -> tuple[Tensor, ...]:
    """What a network gave, as logits or in the raw layout, followed by any mask prototypes."""
    if isinstance(result, Tensor):
        return (result,)
    head = result[0]
    starts, ends = decode_boxes(head).split(2, 1)
    # Halving last keeps the boxes one tensor through simplifying, which is how the runtime knows a head.
    rows = [torch.cat([starts + ends, (ends - starts) * 2], 1) * 0.5, head.logits.float().sigmoid()]
    if head.coefficients is None or head.prototypes is None:
        return (torch.cat(rows, 1),)
    return torch.cat([*rows, head.coefficients.float()], 1), head.prototypes


def describe(checkpoint: Checkpoint, network: nn.Module, size: tuple[int, int] | None = None) -> Manifest:
    """`network` is the checkpoint's, unfolded. `size` is a height and a width, if not those that it was trained at."""
    spec, (height, width) = checkpoint.spec, size or (checkpoint.height_px, checkpoint.width_px)
    if min(height, width) <= 0 or height % spec.stride_px or width % spec.stride_px:
        near = "x".join(str(max(1, round(side / spec.stride_px)) * spec.stride_px) for side in (height, width))
        raise InputError(
            f"{spec.name} cannot take {height}x{width}; give multiples of {spec.stride_px}, such as {near}"
        )
    if height * width > MAX_PIXELS:
        raise InputError(f"{height}x{width} is over the limit of {MAX_PIXELS} pixels (2048x2048); give a smaller size")
    return Manifest(
        classes=checkpoint.classes,
        roles=checkpoint.roles,
        height_px=height,
        width_px=width,
        band_stride_px=spec.stride_px if spec.local else None,
        layout="semantic" if spec.task == "semantic" else "raw",
        nms_free=isinstance(network, Detector) and network.one_to_many is not None,
    )
