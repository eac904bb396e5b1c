"""Score a checkpoint as `edgeweed eval` would, through the runtime itself."""

import logging
import tempfile
from pathlib import Path

import torch

import edgeweed
from edgeweed.datasets.dataset import Dataset
from edgeweed.evaluation.score import MAP_CONF, score
from edgeweed.networks.checkpoint import Checkpoint, save_checkpoint

_FITNESS = ("box mAP50-95", "mask mAP50-95", "mIoU", "weed cell F1", "crop cell F1")


def validate(checkpoint: Checkpoint, data: Dataset) -> dict[str, float]:
    """The figures that the network and the labels allow."""
    with tempfile.TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
        save_checkpoint(path := Path(folder, "checkpoint.safetensors"), checkpoint)
        logging.disable(logging.INFO)  # or it names the back end after every epoch
        try:
            report = score(edgeweed.load(path, conf=MAP_CONF, picture_checks="off"), data)
        finally:
            logging.disable(logging.NOTSET)
    scores = {"mIoU": report.pixels and report.pixels.miou}
    for kind, objects in (("box", report.boxes), ("mask", report.masks)):
        if objects:
            scores |= {f"{kind} mAP50": objects.all.map50, f"{kind} mAP50-95": objects.all.map50_95}
    scores |= {"weed cell F1": report.cells.weed_f1, "crop cell F1": report.cells.crop_f1}
    return {name: float(value) for name, value in scores.items() if isinstance(value, float)}


def fitness(scores: dict[str, float]) -> float:
    """What the best checkpoint is chosen by."""
    return sum(scores.get(name, 0) for name in _FITNESS)
