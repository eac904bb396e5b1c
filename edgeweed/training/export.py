"""From a checkpoint to an ONNX file that the runtime loads with no other option."""

import io
import warnings
from dataclasses import dataclass

import cv2
import numpy as np
import onnx
import torch
from torch import Tensor, nn

from edgeweed.backends.onnxruntime_cpu import make_session
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.vision.manifest import Manifest
from edgeweed.graphs.built import stamp
from edgeweed.graphs.simplify import OPSET, simplify
from edgeweed.networks.checkpoint import Checkpoint
from edgeweed.networks.conv import fold
from edgeweed.networks.deployed import describe, runtime_outputs
from edgeweed.perception.reference import pattern

TOLERANCE = 1e-3
_INPUT = "images"


@dataclass(frozen=True)
class Export:
    model: onnx.ModelProto
    manifest: Manifest
    difference: float  # the most that ONNX Runtime differs from the unfolded network, as `_difference` measures it


class _ForRuntime(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return runtime_outputs(self.network(images))


def export_checkpoint(checkpoint: Checkpoint, size: tuple[int, int] | None = None) -> Export:
    """`size` is a height and a width. Raises unless the graph gives what PyTorch gives."""
    network = checkpoint.module()
    manifest = describe(checkpoint, network, size)
    pictures = [_picture(manifest.height_px, manifest.width_px)]
    if manifest.band_stride_px:  # no constant in the graph may depend on the height
        pictures.append(_picture(manifest.height_px + manifest.band_stride_px, manifest.width_px))
    with torch.no_grad():
        expected = [[output.numpy() for output in runtime_outputs(network(picture))] for picture in pictures]
    if not all(np.isfinite(output).all() for output in expected[0]):
        raise InputError("it gives NaN or infinity, so its training diverged; export an earlier one, or train again")

    model = _trace(fold(network), pictures[0], len(expected[0]), any_height=bool(manifest.band_stride_px))
    stamp(model, manifest)
    session = make_session(model.SerializeToString())
    difference = max(
        _difference(ours, theirs)
        for picture, outputs in zip(pictures, expected, strict=True)
        for ours, theirs in zip(session.run(None, {_INPUT: picture.numpy()}), outputs, strict=True)
    )
    if difference > TOLERANCE:
        raise EdgeweedError(
            f"the ONNX graph differs from PyTorch by {difference:.2g}, over {TOLERANCE}, so nothing was written; "
            "train it for longer, or run the checkpoint itself on the torch back end"
        )
    return Export(model, manifest, difference)


def _picture(height_px: int, width_px: int) -> Tensor:
    return torch.from_numpy(cv2.dnn.blobFromImage(pattern(seed=0), 1 / 255, (width_px, height_px), swapRB=True))


def _trace(network: nn.Module, picture: Tensor, outputs: int, any_height: bool) -> onnx.ModelProto:
    file, names = io.BytesIO(), [f"output{index}" for index in range(outputs)]
    axes = {name: {2: f"{name}_height"} for name in (_INPUT, *names)} if any_height else None
    # The tracer warns of each size that it fixes, as is meant. The newer exporter needs another package, and is slower.
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _ForRuntime(network).eval(),
            (picture,),
            file,  # type: ignore[arg-type]
            input_names=[_INPUT],
            output_names=names,
            opset_version=OPSET,
            dynamic_axes=axes,
            dynamo=False,
        )
    return simplify(onnx.load_from_string(file.getvalue()))


def _difference(found: np.ndarray, expected: np.ndarray) -> float:
    """The largest error. In a channel whose values are over 1 on average, such as pixels, it is a share of that."""
    if found.shape != expected.shape or not np.isfinite(found).all():
        return np.inf
    found, expected = (values.reshape(values.shape[1], -1) for values in (found, expected))
    return float((np.abs(found - expected).max(axis=1) / np.abs(expected).mean(axis=1).clip(min=1)).max())
