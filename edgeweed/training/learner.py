"""One step of learning, and the running mean of the weights that is validated and exported."""

import copy
import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from edgeweed.core.errors import EdgeweedError
from edgeweed.core.vision.plants import Role
from edgeweed.training.batches import Batch
from edgeweed.training.box_loss import box_loss
from edgeweed.training.machine import Machine
from edgeweed.training.optimise import Optimisers
from edgeweed.training.pixel_loss import pixel_loss
from edgeweed.training.recipes import Recipe

_MAX_GRADIENT_NORM = 10.0
_MEAN_RAMP_UPDATES = 2000


class Learner:
    def __init__(
        self, network: nn.Module, recipe: Recipe, roles: Sequence[Role], machine: Machine, float_type: torch.dtype
    ) -> None:
        """`roles` has one for each of the network's classes."""
        self.network = network.to(machine.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._shared = DistributedDataParallel(self.network) if machine.processes > 1 else None
        self.mean = copy.deepcopy(self.network.state_dict())
        self.optimisers = Optimisers(self.network, recipe, bf16=float_type == torch.bfloat16)
        self._recipe, self._roles, self._machine, self._float_type = recipe, roles, machine, float_type
        self._scaler = torch.amp.GradScaler(machine.device.type, enabled=float_type == torch.float16)
        self._updates = 0

    def learn(self, batch: Batch, update: bool, hold_backbone: bool) -> dict[str, float]:
        """Gradients add up until a batch with `update`. Returns the terms of the loss."""
        device = self._machine.device
        batch = Batch(*(part.to(device, non_blocking=True) for part in batch))
        with self._shared.no_sync() if self._shared and not update else nullcontext():
            with torch.autocast(device.type, self._float_type, enabled=self._float_type != torch.float32):
                output = (self._shared or self.network)(batch.images.permute(0, 3, 1, 2).float().mul_(1 / 255))
            if isinstance(output, Tensor):
                terms, weight = pixel_loss(output, batch.rasters, self._recipe, self._roles), 1
            else:  # the rates of the YOLO recipe are for a sum over pictures, where DDP takes a mean
                terms, weight = box_loss(output, batch), len(batch.images) * self._machine.processes
            values = torch.stack(list(terms.values()))
            self._scaler.scale(values.sum() * weight).backward()
        if not (values.isfinite().all() or self._scaler.is_enabled()):
            raise EdgeweedError("the loss is no longer a number; train again with a lower --rate or --precision fp32")
        if update:
            if hold_backbone:
                self.network.get_submodule("backbone").zero_grad()
            self._update()
        return dict(zip(terms, values.tolist(), strict=True))

    def tensors(self) -> dict[str, Tensor]:
        """All that a resumed run needs besides `mean`."""
        counts = {"updates": torch.tensor(self._updates), "random": torch.get_rng_state()}
        groups = {"network": self.network.state_dict(), "optimiser": self.optimisers.tensors(), "counts": counts}
        return {f"{group}:{name}": value for group, values in groups.items() for name, value in values.items()}

    def load(self, mean: Mapping[str, Tensor], tensors: Mapping[str, Tensor]) -> None:
        def group(wanted: str) -> dict[str, Tensor]:
            return {name.partition(":")[2]: value for name, value in tensors.items() if name.startswith(f"{wanted}:")}

        self.network.load_state_dict(group("network"))
        self.optimisers.load(group("optimiser"))
        self._updates = int(tensors["counts:updates"])
        if self._machine.leads:
            torch.set_rng_state(tensors["counts:random"])
        for name, value in self.mean.items():
            value.copy_(mean[name])

    def _update(self) -> None:
        for optimiser in self.optimisers.all:
            self._scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)
        for optimiser in self.optimisers.all:
            self._scaler.step(optimiser)
        self._scaler.update()
        self.network.zero_grad()
        self._updates += 1
        decay = self._recipe.mean_decay * (1 - math.exp(-self._updates / _MEAN_RAMP_UPDATES))
        latest = self.network.state_dict()
        names = [name for name, value in latest.items() if value.is_floating_point()]
        torch._foreach_lerp_([self.mean[name] for name in names], [latest[name] for name in names], 1 - decay)
