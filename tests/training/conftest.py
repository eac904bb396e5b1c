import cv2
import numpy as np
import pytest
import torch

from edgeweed.training.launch import new_run
from edgeweed.training.machine import Machine
from edgeweed.training.settings import TrainSettings


@pytest.fixture(scope="session")
def plots(tmp_path_factory):
    """Large dark crop and small pale weeds on soil, with masks. The last photo of each split has no plants."""
    folder, random = tmp_path_factory.mktemp("plots"), np.random.default_rng(0)
    for split, count in (("train", 8), ("val", 3)):
        for part in ("images", "masks"):
            (folder / split / part).mkdir(parents=True)
        for index in range(count):
            image = random.normal((70, 95, 125), 6, (64, 96, 3)).astype(np.uint8)
            mask = np.zeros((64, 96), np.uint8)
            for value, left, radius, colour in ((1, 16, 13, (50, 120, 30)), (2, 60, 7, (90, 210, 150))):
                centre = (left + int(random.integers(20)), int(random.integers(16, 48)))
                if index < count - 1:
                    cv2.circle(image, centre, radius, colour, -1)
                    cv2.circle(mask, centre, radius, value, -1)
            cv2.imwrite(str(folder / split / "images" / f"{index}.png"), image)
            cv2.imwrite(str(folder / split / "masks" / f"{index}.png"), mask)
    return folder


@pytest.fixture
def cpu():
    return Machine(torch.device("cpu"))


@pytest.fixture
def start_run(plots, cpu, tmp_path):
    def start(network="furrow-small", out="run", **keys):
        keys = {"data": [str(plots)], "size": "96", "batch": 4, "epochs": 1, "precision": "fp32"} | keys
        return new_run(TrainSettings(network=network, **keys), cpu, tmp_path / out)

    return start
