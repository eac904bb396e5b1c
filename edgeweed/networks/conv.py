"""Convolutions with batch norm, and how they fold into bare ones."""

import copy
from collections.abc import Callable
from typing import Protocol, cast, runtime_checkable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Activation = Callable[[], nn.Module] | None
YOLO_EPS = 0.001
YOLO_MOMENTUM = 0.03


@runtime_checkable
class Foldable(Protocol):
    def folded(self) -> nn.Module:
        """A cheaper module that gives what this one gives in evaluation mode. It may reuse or alter this one."""


class Linear(Protocol):
    def kernel_and_bias(self) -> tuple[Tensor, Tensor]:
        """The one convolution that this module is in evaluation mode."""


def fold(module: nn.Module) -> nn.Module:
    """The deployed network: an FP32 copy in evaluation mode, folded, and without what only training needs."""
    with torch.no_grad():
        return _fold_in_place(copy.deepcopy(module).float().eval()).eval()


def _fold_in_place(module: nn.Module) -> nn.Module:
    if isinstance(module, Foldable):
        module = module.folded()
    for name, child in module.named_children():
        setattr(module, name, _fold_in_place(child))
    return module


class Conv(nn.Module):
    """A bias-free convolution from `a` to `b` channels, batch norm and an activation. Only a stride shrinks the map."""

    def __init__(
        self,
        a: int,
        b: int,
        kernel: int | tuple[int, int] = 1,
        stride: int = 1,
        groups: int = 1,
        dilation: int = 1,
        act: Activation = nn.SiLU,
        eps: float = YOLO_EPS,
        momentum: float = YOLO_MOMENTUM,
    ) -> None:
        super().__init__()
        rows, columns = (kernel, kernel) if isinstance(kernel, int) else kernel
        padding = (dilation * (rows - 1) // 2, dilation * (columns - 1) // 2)
        self.conv = nn.Conv2d(a, b, (rows, columns), stride, padding, dilation, groups, bias=False)
        self.norm = nn.BatchNorm2d(b, eps, momentum)
        self.act = act() if act else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.norm(self.conv(x)))

    def kernel_and_bias(self) -> tuple[Tensor, Tensor]:
        return fold_norm(self.conv.weight, self.norm)

    def folded(self) -> nn.Module:
        return nn.Sequential(with_weights(self.conv, *self.kernel_and_bias()), self.act)


class Branches(nn.Module):
    """The activated sum of parallel linear branches, which folds into one convolution.

    The first branch is a `Conv` and has the largest kernel. All have its stride, groups and dilation.
    """

    def __init__(self, *branches: nn.Module, act: Activation = nn.SiLU) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)
        self.act = act() if act else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        first, *rest = (branch(x) for branch in self.branches)
        return self.act(sum(rest, first))

    def folded(self) -> nn.Module:
        widest = cast(Conv, self.branches[0]).conv
        kernel, bias = torch.zeros_like(widest.weight), widest.weight.new_zeros(widest.out_channels)
        for branch in self.branches:
            own_kernel, own_bias = cast(Linear, branch).kernel_and_bias()
            rows, columns = ((kernel.shape[axis] - own_kernel.shape[axis]) // 2 for axis in (2, 3))
            kernel += F.pad(own_kernel, (columns, columns, rows, rows))
            bias += own_bias
        return nn.Sequential(with_weights(widest, kernel, bias), self.act)


def yolo_norm(c: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(c, YOLO_EPS, YOLO_MOMENTUM)


def fold_norm(kernel: Tensor, norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """The kernel and bias of a bias-free convolution followed by `norm`."""
    scale = norm.weight / (cast(Tensor, norm.running_var) + norm.eps).sqrt()
    return kernel * scale.view(-1, 1, 1, 1), norm.bias - scale * cast(Tensor, norm.running_mean)


def with_weights(conv: nn.Conv2d, kernel: Tensor, bias: Tensor) -> nn.Conv2d:
    conv.weight, conv.bias = nn.Parameter(kernel.contiguous()), nn.Parameter(bias)
    return conv
