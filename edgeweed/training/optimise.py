"""The optimisers and their schedule. The schedule goes by the share of the run that is done, in steps or in time."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from edgeweed.training.muon import Muon, suits_muon
from edgeweed.training.recipes import Recipe

_WARM_BIAS_RATE, _WARM_MOMENTUM = 0.1, 0.8


class Optimisers:
    def __init__(self, network: nn.Module, recipe: Recipe, bf16: bool = False) -> None:
        self._recipe = recipe
        named = dict(network.named_parameters())
        kernels = [value for value in named.values() if value.ndim > 1]
        biases = [value for name, value in named.items() if value.ndim <= 1 and name.endswith("bias")]
        scales = [value for name, value in named.items() if value.ndim <= 1 and not name.endswith("bias")]
        rate, momentum, decay = recipe.rate, recipe.momentum, recipe.weight_decay
        self.all: list[torch.optim.Optimizer] = []
        if recipe.optimiser == "muon":
            self.all.append(
                Muon(filter(suits_muon, kernels), rate, momentum, decay, torch.bfloat16 if bf16 else torch.float32)
            )
            kernels = [kernel for kernel in kernels if not suits_muon(kernel)]
        groups: list[dict] = [
            {"params": kernels, "weight_decay": decay},
            {"params": scales},
            {"params": biases, "first_rate": _WARM_BIAS_RATE if recipe.optimiser == "sgd" else 0},
        ]
        if recipe.optimiser == "sgd":
            self.all.append(torch.optim.SGD(groups, rate, momentum, nesterov=True))
        else:
            self.all.append(torch.optim.AdamW(groups, rate, (0.9, 0.999), weight_decay=0, fused=True))

    def schedule(self, done: float, warm: float) -> float:
        """`done` is the share of the run, and `warm` the share of the warm-up. Returns the kernels' rate."""
        recipe = self._recipe
        left = (1 + math.cos(math.pi * done)) / 2 if recipe.cosine else 1 - done
        rate = recipe.rate * (recipe.last_rate_share + (1 - recipe.last_rate_share) * left)
        for optimiser in self.all:
            for group in optimiser.param_groups:
                group["lr"] = warm * rate + (1 - warm) * group.get("first_rate", 0)
                if "momentum" in group:
                    group["momentum"] = warm * recipe.momentum + (1 - warm) * _WARM_MOMENTUM
        return warm * rate

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{number}/{index}/{key}": value
            for number, optimiser in enumerate(self.all)
            for index, state in optimiser.state_dict()["state"].items()
            for key, value in state.items()
        }

    def load(self, tensors: Mapping[str, Tensor]) -> None:
        saved = [optimiser.state_dict() for optimiser in self.all]
        for name, value in tensors.items():
            number, index, key = name.split("/")
            saved[int(number)]["state"].setdefault(int(index), {})[key] = value
        for optimiser, state in zip(self.all, saved, strict=True):
            optimiser.load_state_dict(state)
            # A fused step reads raw memory, so each mean must be laid out as its parameter is, and a file's is not.
            for parameter, own in optimiser.state.items():
                own.update({k: torch.empty_like(parameter).copy_(v) for k, v in own.items() if v.ndim == 4})
