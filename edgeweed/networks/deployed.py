"""A trained network as the runtime meets it, whether through ONNX or through PyTorch."""

import torch
from torch import Tensor, nn

from edgeweed.core.vision.manifest import Manifest
from edgeweed.networks.checkpoint import Checkpoint
from edgeweed.networks.detector import Detector
from edgeweed.networks.outputs import HeadOutput, decode_boxes
from edgeweed.networks.sizes import check_size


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
    check_size(spec, height, width)
    return Manifest(
        classes=checkpoint.classes,
        roles=checkpoint.roles,
        height_px=height,
        width_px=width,
        band_stride_px=spec.stride_px if spec.local else None,
        layout="semantic" if spec.task == "semantic" else "raw",
        nms_free=isinstance(network, Detector) and network.one_to_many is not None,
        balanced=checkpoint.balanced,
        crop_share=checkpoint.crop_share,
    )
