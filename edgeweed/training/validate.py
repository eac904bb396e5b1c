"""Score a checkpoint as `edgeweed eval` would, through the runtime itself."""

import logging
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from edgeweed.backends.torch_runner import TorchRunner
from edgeweed.config.perception import PerceptionSettings
from edgeweed.datasets.dataset import Dataset
from edgeweed.evaluation.score import MAP_CONF, score
from edgeweed.networks.checkpoint import Checkpoint, save_checkpoint
from edgeweed.networks.conv import fold
from edgeweed.perception.model_file import open_model
from edgeweed.perception.perceiver import ModelPerceiver

_FITNESS = ("box mAP50-95", "mask mAP50-95", "mIoU", "weed cell F1", "crop cell F1")


def validate(checkpoint: Checkpoint, data: Dataset, device: torch.device) -> dict[str, float]:
    """The figures that the network and the labels allow."""
    with tempfile.TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
        save_checkpoint(path := Path(folder, "checkpoint.safetensors"), checkpoint)
        logging.disable(logging.INFO)  # or it names the back end after every epoch
        try:
            report = score(_in_fp32(path, checkpoint, device), data)
        finally:
            logging.disable(logging.NOTSET)
    scores = {"mIoU": report.pixels and report.pixels.miou}
    for kind, objects in (("box", report.boxes), ("mask", report.masks)):
        if objects:
            scores |= {f"{kind} mAP50": objects.all.map50, f"{kind} mAP50-95": objects.all.map50_95}
    scores |= {"weed cell F1": report.cells.weed_f1, "crop cell F1": report.cells.crop_f1}
    return {name: float(value) for name, value in scores.items() if isinstance(value, float)}


def _in_fp32(path: Path, checkpoint: Checkpoint, device: torch.device) -> ModelPerceiver:
    """A GPU would run it in FP16, in which a young network can fail the engine check, and that would end the run."""
    keys = {"mode": "model", "model": path, "conf": MAP_CONF, "picture_checks": "off"}
    settings = PerceptionSettings.model_validate(keys)
    file, network = open_model(path, settings), fold(checkpoint.module())

    def start(size: tuple[int, int], threads: int, on_gpu: bool) -> TorchRunner:
        return TorchRunner(network, size, file.roles.rival_crops, str(device))

    return ModelPerceiver(settings, replace(file, start_torch=start, torch_may_use_gpu=False))


def fitness(scores: dict[str, float]) -> float:
    """What the best checkpoint is chosen by."""
    return sum(scores.get(name, 0) for name in _FITNESS)
