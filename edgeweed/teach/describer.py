"""The pretrained half of the teacher: a vision transformer that describes each patch of a photo."""

import contextlib
import hashlib
import io
from pathlib import Path

import cv2
import numpy as np
import torch
import transformers

from edgeweed.core.errors import InputError, first_line
from edgeweed.core.folders import write_whole
from edgeweed.core.vision.balance import balance
from edgeweed.networks.checkpoint import Checkpoint
from edgeweed.teach.album import Photo
from edgeweed.teach.download import WEIGHTS_FILE
from edgeweed.teach.sources import shrunk
from edgeweed.teach.taps import TapRole
from edgeweed.teach.view import VIEW_PX, Opinion, View
from edgeweed.training.machine import Machine

_PATCHES = 1100  # of a photo; three times as many took six times as long, and told crop from weed no better
_MOST_ENLARGEMENT = 2.0
_MEAN_RGB, _SPREAD_RGB = np.array([[124, 116, 104], [58, 57, 57]], np.float32)  # ImageNet's
_DARKEST_MEAN = 80.0  # a darker photo is raised to this
_PATCHES_VERSION = 1


class Describer:
    def __init__(self, teacher: Path, cache: Path, machine: Machine, improved: Checkpoint | None) -> None:
        """`improved` is the model whose mistakes the taps correct, if there is one."""
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            network, loading = transformers.AutoModel.from_pretrained(
                teacher, local_files_only=True, use_safetensors=True, output_loading_info=True
            )
        except Exception as error:  # it raises those of several libraries
            raise InputError(f"cannot load the teacher in {teacher} ({first_line(error)}); copy it again") from None
        if loading["missing_keys"]:
            raise InputError(f"{teacher / WEIGHTS_FILE} lacks some of the weights that its config names; copy it again")
        self._device, self._float_type = machine.device, machine.float_type("auto")
        self._network = network.to(self._device, self._float_type).eval()
        digest = hashlib.sha256((teacher / WEIGHTS_FILE).read_bytes()).hexdigest()[:12]
        self._cache = cache / f"{_PATCHES_VERSION}-{digest}"
        self._improved = improved and (improved, improved.module())

    def view(self, photo: Photo, image: np.ndarray) -> View:
        path, small = (
            self._cache / f"{photo.number}-{hashlib.sha256(image.data).hexdigest()[:12]}.npy",
            shrunk(image, VIEW_PX),
        )
        patches = None
        with contextlib.suppress(OSError, ValueError, EOFError):
            patches = np.load(path)
        if patches is None:
            np.save(file := io.BytesIO(), patches := self._describe(small))
            write_whole(path, file.getvalue())
        opinion = _opinion(*self._improved, image) if self._improved else None
        return View(photo.name, small, patches.astype(np.float32), (photo.width_px, photo.height_px), opinion)

    @torch.inference_mode()
    def _describe(self, image: np.ndarray) -> np.ndarray:
        """[rows, columns, features], each of length 1."""
        side_px, (height, width) = self._network.config.patch_size, image.shape[:2]
        scale = min(_MOST_ENLARGEMENT, side_px * (_PATCHES / (height * width)) ** 0.5)
        rows, columns = (max(1, round(side * scale / side_px)) for side in (height, width))
        how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        rgb = cv2.resize(image, (columns * side_px, rows * side_px), interpolation=how)[..., ::-1].astype(np.float32)
        rgb = np.minimum(rgb * max(1.0, _DARKEST_MEAN / (float(rgb.mean()) + 1)), 255)
        batch = torch.from_numpy((rgb - _MEAN_RGB) / _SPREAD_RGB).permute(2, 0, 1)[None]
        tokens = self._network(batch.to(self._device, self._float_type)).last_hidden_state[0, -rows * columns :]
        return torch.nn.functional.normalize(tokens.float(), dim=1).reshape(rows, columns, -1).half().cpu().numpy()


def plant_classes(model: Checkpoint, path: Path) -> dict[str, TapRole]:
    """Of a model that is to be improved."""
    roles = {name: model.roles.get(name) for name in model.classes[1:]}
    if model.spec.task != "semantic":
        raise InputError(f"{path} holds {model.network}, a detector; --improve takes a Furrow, so leave it out")
    if unstated := [name for name, role in roles.items() if role not in ("crop", "weed")]:
        raise InputError(f"{path} states no role for {', '.join(unstated)}; train it with --crop and --weed")
    return {name: "crop" if role == "crop" else "weed" for name, role in roles.items()}


@torch.inference_mode()
def _opinion(model: Checkpoint, network: torch.nn.Module, image: np.ndarray) -> Opinion:
    stride_px, scale = model.spec.stride_px, min(model.height_px / image.shape[0], model.width_px / image.shape[1])
    size = [max(1, round(side * scale / stride_px)) * stride_px for side in image.shape[1::-1]]
    rgb = cv2.cvtColor(cv2.resize(image, size), cv2.COLOR_BGR2RGB)
    if model.balanced:
        balance(rgb)
    logits = network(torch.from_numpy(rgb).permute(2, 0, 1)[None].float() / 255)[0]
    return Opinion(plant_classes(model, Path()), logits.permute(1, 2, 0).numpy())
