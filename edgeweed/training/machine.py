"""The device, the precision, and this process's place among those that `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import distributed

from edgeweed.core.errors import InputError
from edgeweed.core.memory import keep_freed_memory

_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_WAIT = timedelta(hours=2)  # the others wait while the first process validates

T = TypeVar("T")


@dataclass(frozen=True)
class Machine:
    device: torch.device
    rank: int = 0
    processes: int = 1

    @property
    def leads(self) -> bool:
        """Only one process writes files."""
        return self.rank == 0

    def float_type(self, precision: str) -> torch.dtype:
        on_gpu = self.device.type == "cuda"
        if precision == "fp16" and not on_gpu:
            raise InputError("--precision fp16 needs a GPU; on a CPU, choose bf16 or fp32")
        if precision != "auto":
            return _TYPES[precision]
        if on_gpu:
            return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
        # Where a CPU has no bf16 instructions, bf16 is several times slower.
        has: dict = getattr(torch.cpu, "get_capabilities", dict)()  # an older PyTorch cannot tell
        return torch.bfloat16 if any(map(has.get, ("avx512_bf16", "amx_bf16", "bf16"))) else torch.float32

    def spare_workers(self) -> int:
        """Processes that make batches. A CPU that trains has no cores to spare for them."""
        sharing = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return min(8, (os.cpu_count() or 1) // sharing - 1) if self.device.type == "cuda" else 0

    def agree(self, value: T) -> T:
        """The first process's value."""
        values = [value]
        if self.processes > 1:
            distributed.broadcast_object_list(values, 0, device=torch.device("cpu"))
        return values[0]


@contextmanager
def join_machine() -> Iterator[Machine]:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    else:
        keep_freed_memory(1 << 30)  # faulting each step's tensors in again would take a sixth of the step
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Machine(device)
        return
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_WAIT)
    try:
        yield Machine(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
