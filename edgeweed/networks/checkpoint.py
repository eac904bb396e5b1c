"""The checkpoint: a safetensors file, which holds tensors and JSON and so can never run code."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from pydantic import Field
from torch import Tensor, nn

from edgeweed.core.errors import InputError, first_line
from edgeweed.core.folders import write_whole
from edgeweed.core.inputs import check_plain_file
from edgeweed.core.settings import Settings
from edgeweed.core.vision.manifest import Share
from edgeweed.core.vision.plants import Role
from edgeweed.networks.registry import NetworkSpec, find_network

CHECKPOINT_VERSION = 2
_KEY = "edgeweed"
_PICKLE_STARTS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_TENSOR_GROUPS = ("weights", "training_tensors")


class _Header(Settings):
    version: int = CHECKPOINT_VERSION
    network: str
    classes: tuple[str, ...] = Field(min_length=1)
    roles: dict[str, Role]
    height_px: int = Field(gt=0)
    width_px: int = Field(gt=0)
    training: dict[str, Any] | None
    balanced: bool = False
    crop_share: Share | None = None


@dataclass(frozen=True, eq=False)
class Checkpoint:
    network: str
    classes: tuple[str, ...]  # a semantic network's first is soil
    roles: dict[str, Role]
    height_px: int
    width_px: int
    weights: dict[str, Tensor]  # the state of the unfolded network
    training: dict[str, Any] | None = None  # JSON, for resuming
    training_tensors: dict[str, Tensor] = field(default_factory=dict)
    balanced: bool = False  # it was trained on pictures that went through `balance`
    crop_share: float | None = None  # as in the manifest

    @property
    def spec(self) -> NetworkSpec:
        return find_network(self.network)

    def module(self) -> nn.Module:
        """The unfolded network in evaluation mode, with its auxiliary branch if it was trained with one."""
        auxiliary = self.spec.has_auxiliary and any(name.startswith("auxiliary.") for name in self.weights)
        network = self.spec.make(len(self.classes), **({"auxiliary": True} if auxiliary else {}))
        try:
            network.load_state_dict(self.weights)
        except RuntimeError as error:
            raise InputError(
                f"the checkpoint's weights do not fit {self.network} with {len(self.classes)} classes "
                f"({first_line(error)}); use a checkpoint as `edgeweed train` wrote it"
            ) from None
        return network.eval()


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """A crash leaves the old file or the new one."""
    header = {name: getattr(checkpoint, name, CHECKPOINT_VERSION) for name in _Header.model_fields}
    tensors = {
        f"{group}/{name}": tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for group in _TENSOR_GROUPS
        for name, tensor in getattr(checkpoint, group).items()
    }
    write_whole(Path(path), safetensors.torch.save(tensors, {_KEY: json.dumps(header)}))


def load_checkpoint(path: Path) -> Checkpoint:
    check_plain_file(Path(path), "a checkpoint")
    try:
        with open(path, "rb") as file:
            start = file.read(9)
    except OSError as error:
        raise InputError(f"cannot read {path}: {first_line(error)}; give a file that `edgeweed train` wrote") from None
    # A safetensors file starts with a length, which may look like anything, and then a brace.
    if start.startswith(_PICKLE_STARTS) and not start.endswith(b"{"):
        raise InputError(
            f"{path} is a PyTorch pickle, which can run code and is never opened; give a .safetensors file "
            "that `edgeweed train` wrote, or export this one to ONNX with the tool that trained it"
        )
    try:
        with safetensors.safe_open(path, "pt") as stored:
            header = _read_header(path, (stored.metadata() or {}).get(_KEY))
            names = stored.keys()
            # Copies, since the file is mapped and training goes on to replace it.
            weights, training_tensors = (
                {n.partition("/")[2]: stored.get_tensor(n).clone() for n in names if n.startswith(f"{group}/")}
                for group in _TENSOR_GROUPS
            )
    except InputError:
        raise
    except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged or is not a checkpoint ({first_line(error)}); copy it again") from None
    return Checkpoint(**header.model_dump(exclude={"version"}), weights=weights, training_tensors=training_tensors)


def _read_header(path: Path, text: str | None) -> _Header:
    if text is None:
        raise InputError(f"{path} was not written by edgeweed; give a file that `edgeweed train` wrote")
    values = json.loads(text)
    if values["version"] > CHECKPOINT_VERSION:
        raise InputError(f"{path} was written by a newer edgeweed (checkpoint {values['version']}); upgrade edgeweed")
    return _Header.model_validate(values | {"classes": tuple(values["classes"])})
