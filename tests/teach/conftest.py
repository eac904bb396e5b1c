import contextlib
import json

import cv2
import numpy as np
import pytest
import torch
from transformers import Dinov2Config, Dinov2Model

from edgeweed.networks.checkpoint import Checkpoint, save_checkpoint
from edgeweed.networks.registry import find_network
from edgeweed.rigs.tapping import simulate_taps
from edgeweed.sim.field import CROP_BGR, SOIL_BGR, WEED_BGR, Field, row_crop
from edgeweed.teach.describer import Describer
from edgeweed.teach.lesson import open_lesson
from edgeweed.teach.sources import Source
from edgeweed.training.machine import Machine
from tests.cli.conftest import command  # noqa: F401  (a fixture)
from tests.web.phone import finger, link, phone  # noqa: F401  (fixtures)


class Plot:
    """Photos of the simulator's field, whose three hues give their true masks."""

    def __init__(self, folder):
        self.photos, self.masks = folder / "photos", {}
        self.photos.mkdir()
        field, hues = Field(row_crop(0, 9000, 700, seed=5)), np.array([SOIL_BGR, CROP_BGR, WEED_BGR], float)
        for index in range(16):
            image = field.photograph(400 + 530 * index, 0, 700, 256, 192)
            self.masks[f"{index}.png"] = (image @ (hues.T / np.linalg.norm(hues, axis=1))).argmax(axis=2)
            cv2.imwrite(str(self.photos / f"{index}.png"), image)
        self.taps = simulate_taps(dict(list(self.masks.items())[:10]), seed=0)
        self.taps_file = folder / "taps.json"
        self.taps_file.write_text(json.dumps(self.taps))


@pytest.fixture(scope="session")
def plot(tmp_path_factory):
    return Plot(tmp_path_factory.mktemp("plot"))


@pytest.fixture(scope="session")
def tiny_teacher(tmp_path_factory):
    """Untrained, so it describes a patch by little but its colours, which is enough for a drawn field."""
    folder = tmp_path_factory.mktemp("teacher")
    torch.manual_seed(0)
    network = Dinov2Model(Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=1, image_size=56))
    kernel = network.embeddings.patch_embeddings.projection.weight.data
    kernel[:] = kernel[..., :1, :1] - kernel[..., :1, :1].mean(dim=1, keepdim=True)
    network.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def quick(tiny_teacher, tmp_path_factory):
    """Options for a model that is made in a few seconds."""
    path, roles = (
        tmp_path_factory.mktemp("base") / "base.safetensors",
        {name: name for name in ("soil", "crop", "weed")},
    )
    torch.manual_seed(0)
    weights = find_network("furrow-small").make(3).state_dict()
    save_checkpoint(path, Checkpoint("furrow-small", tuple(roles), roles, 96, 128, weights, balanced=True))
    return ["--teacher", tiny_teacher, "--start", path, "--size", "128"]


@pytest.fixture(scope="session")
def describer(tiny_teacher, tmp_path_factory):
    return Describer(tiny_teacher, tmp_path_factory.mktemp("patches"), Machine(torch.device("cpu")), None)


@pytest.fixture
def begin(describer, tmp_path):
    """Opens a lesson, ending any earlier one, and waits until it has looked at every photo."""
    with contextlib.ExitStack() as stack:

        def begin(source, looker=describer):
            stack.close()
            lesson = stack.enter_context(open_lesson(Source(source), tmp_path / "lesson", None))
            lesson.gather(lambda: True)
            lesson.look(looker, lambda: True)
            return lesson

        yield begin
