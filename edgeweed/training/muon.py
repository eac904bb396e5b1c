"""Muon (Jordan et al., 2024): momentum, with each layer's step made nearly orthogonal.

A small network learns in far fewer steps with it. PyTorch's own takes matrices only and always works in bf16, which is
very slow on a CPU that lacks it.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ROUNDS = 5
_LEAST_SIDE = 16
_ADAM_STEP_RMS = 0.2  # so that one rate serves both optimisers


def suits_muon(kernel: Tensor) -> bool:
    """Not a depthwise kernel, whose rows have no inputs in common, nor a narrow one such as a classifier's."""
    return kernel.shape[1] > 1 and min(len(kernel), kernel[0].numel()) >= _LEAST_SIDE


class Muon(torch.optim.Optimizer):
    def __init__(
        self,
        kernels: Iterable[Tensor],
        lr: float | Tensor,
        momentum: float,
        weight_decay: float,
        float_type: torch.dtype = torch.float32,
    ) -> None:
        super().__init__(kernels, {"lr": lr, "beta": momentum, "weight_decay": weight_decay})
        self._float_type = float_type

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in (kernel for kernel in group["params"] if kernel.grad is not None):
                mean = self.state[kernel].setdefault("mean", torch.zeros_like(kernel))
                mean.lerp_(kernel.grad, 1 - group["beta"])
                step = _orthogonal(kernel.grad.lerp(mean, group["beta"]).flatten(1).to(self._float_type))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(step.reshape(kernel.shape) * (group["lr"] * _ADAM_STEP_RMS * math.sqrt(max(step.shape))))


def _orthogonal(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        matrix = a * matrix + (b * gram + c * gram @ gram) @ matrix
    return matrix
