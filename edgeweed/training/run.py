"""The training loop, with its checkpoints, validation and curves."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from edgeweed.core.clock import now_s
from edgeweed.datasets.crop_share import crop_share
from edgeweed.networks.checkpoint import Checkpoint, save_checkpoint
from edgeweed.training.batches import Batches, Order
from edgeweed.training.curves import draw_curves
from edgeweed.training.examples import Examples
from edgeweed.training.folder import BEST, CURVES, LAST
from edgeweed.training.learner import Learner
from edgeweed.training.machine import Machine
from edgeweed.training.plan import Plan, mild_share
from edgeweed.training.validate import fitness, validate

_CACHE_BYTES = 3 << 30
_SAVE_EVERY_S = 60.0
_VALIDATION_SHARE = 0.04  # of the time, at most

Row = dict[str, float]


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0
    losses: list[Row] = field(default_factory=list)  # a row for each epoch
    scores: list[Row] = field(default_factory=list)  # a row for each validation
    finished: bool = False


class Run:
    def __init__(self, plan: Plan, machine: Machine, folder: Path, network: nn.Module) -> None:
        self.plan, self.folder, self.machine = plan, folder, machine
        self.float_type = machine.float_type(plan.settings.precision)
        roles = [plan.roles.get(name, "other") for name in plan.classes]
        self._learner = Learner(network, plan.recipe, roles, machine, self.float_type)
        torch.manual_seed(plan.settings.seed + 1 + machine.rank)
        self._crop_share = crop_share(plan.data.train)
        self.progress = Progress()
        self._terms: dict[str, list[float]] = defaultdict(list)
        self._save_due_s = self._validation_due_s = 0.0

    @property
    def done(self) -> float:
        return self.plan.done(self.progress.step, self.progress.seconds)

    def restore(self, saved: Checkpoint) -> None:
        assert saved.training is not None
        self._learner.load(saved.weights, saved.training_tensors)
        self.progress = Progress(**saved.training["progress"])
        self.plan = replace(self.plan, recipe=replace(self.plan.recipe, balanced=saved.balanced))

    def train(self, show: Callable[[Row], None], keep_going: Callable[[], bool]) -> None:
        """`show` is called after each batch, with its loss."""
        plan, progress, machine = self.plan, self.progress, self.machine
        workers = machine.spare_workers() if plan.settings.workers is None else plan.settings.workers
        numbers = itertools.count(progress.step * machine.processes + machine.rank, machine.processes)
        on_gpu = machine.device.type == "cuda"
        orders = (Order(n, plan.makes_mosaics(progress.step, self.done), mild_share(self.done)) for n in numbers)
        batches = self._batches(workers).stream(orders, workers, on_gpu)
        began_s, going = now_s() - progress.seconds, True
        while going and self.done < 1:
            rate = self._learner.optimisers.schedule(self.done, plan.warm(progress.step, self.done))
            update = (progress.step + 1) % plan.batches_an_update == 0
            terms = self._learner.learn(next(batches), update, self.done < plan.recipe.frozen_share)
            for name, value in (terms | {"rate": rate}).items():
                self._terms[name].append(value)
            progress.step += 1
            # Only between updates is there no summed gradient for a stop to lose.
            progress.seconds, going = machine.agree((now_s() - began_s, keep_going() or not update))
            if machine.leads and going and self.done < 1:
                self._keep_records(update)
                show(terms)
        if machine.leads:
            self._finish()

    def _batches(self, workers: int) -> Batches:
        plan, share = self.plan, self.machine.processes * max(1, workers)
        zooms = plan.recipe.augmentation.scale > 0
        examples = Examples(plan.data.train.samples, plan.spec.task, plan.size, _CACHE_BYTES // share, zooms)
        is_weed = np.zeros(256, bool)
        is_weed[: len(plan.classes)] = [plan.roles.get(name) == "weed" for name in plan.classes[:256]]
        return Batches(
            examples, plan.recipe.augmentation, plan.recipe.batch, is_weed, plan.settings.seed, plan.recipe.balanced
        )

    def _keep_records(self, updated: bool) -> None:
        progress = self.progress
        if progress.step % self.plan.steps_an_epoch == 0:
            self._close_epoch()
            if progress.seconds >= self._validation_due_s:
                began_s = now_s()
                self._validate()
                self._validation_due_s = progress.seconds + (now_s() - began_s) / _VALIDATION_SHARE
        if updated and progress.seconds >= self._save_due_s:
            self._save()

    def _finish(self) -> None:
        self._save()
        if self.done >= 1:
            self._close_epoch()
            self._validate()
            self.progress.finished = True
            self._save()

    def _close_epoch(self) -> None:
        # The few batches that a time budget leaves of its last epoch would put a spike in the curve.
        if self._terms and (len(self._terms["rate"]) > self.plan.steps_an_epoch / 4 or not self.progress.losses):
            self.progress.losses.append(self._when() | {name: float(np.mean(v)) for name, v in self._terms.items()})
        self._terms.clear()

    def _validate(self) -> None:
        checkpoint, earlier = self._checkpoint(), self.progress.scores
        scores = validate(checkpoint, self.plan.data.val, self.machine.device)
        if fitness(scores) >= max(map(fitness, earlier), default=-math.inf):
            save_checkpoint(self.folder / BEST, checkpoint)
        earlier.append(self._when() | scores)
        draw_curves(self.folder / CURVES, self.plan.spec.name, self.progress.losses, earlier)

    def _save(self) -> None:
        training = {"settings": self.plan.settings.model_dump(), "progress": asdict(self.progress)}
        save_checkpoint(self.folder / LAST, self._checkpoint(training, self._learner.tensors()))
        self._save_due_s = self.progress.seconds + _SAVE_EVERY_S

    def _checkpoint(self, training: dict | None = None, tensors: dict | None = None) -> Checkpoint:
        plan = self.plan
        return Checkpoint(
            plan.spec.name,
            plan.classes,
            plan.roles,
            *plan.size,
            self._learner.mean,
            training,
            tensors or {},
            plan.recipe.balanced,
            self._crop_share,
        )

    def _when(self) -> Row:
        return {"epoch": self.progress.step / self.plan.steps_an_epoch, "minutes": self.progress.seconds / 60}
