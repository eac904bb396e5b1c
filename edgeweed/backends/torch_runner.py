"""A folded network on PyTorch: FP32 on a CPU; FP16 in a CUDA graph on a GPU."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from edgeweed.backends.cuda_driver import GpuError
from edgeweed.backends.cuda_stream import STAGES
from edgeweed.core.errors import first_line
from edgeweed.networks.deployed import runtime_outputs

_WARM_UP_RUNS = 3
_FAILED = "the GPU failed", "check it with nvidia-smi"


def torch_gpu() -> str | None:
    """The name of the GPU that PyTorch sees, if it sees one."""
    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def start_torch(
    network: nn.Module, size: tuple[int, int], threads: int, on_gpu: bool, crops: Sequence[int] = ()
) -> "TorchRunner":
    """`threads` is 0 for PyTorch's own choice. Any other number holds for the whole process.

    With `crops`, a semantic network gives those classes' probability too, as its ONNX graph does.
    """
    if threads:
        torch.set_num_threads(threads)
    return (CudaGraphRunner if on_gpu else TorchRunner)(network, size, crops)


class TorchRunner:
    def __init__(
        self,
        network: nn.Module,
        size: tuple[int, int],
        crops: Sequence[int] = (),
        device: str = "cpu",
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self._network = copy.deepcopy(network).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device, self._dtype, self._crops = device, dtype, crops
        self._pixels = torch.zeros((1, *size, 3), dtype=torch.uint8, pin_memory=device != "cpu")
        self.pixels = self._pixels.numpy()

    def run(self) -> list[np.ndarray]:
        return [output.cpu().numpy() for output in self._infer(self._pixels.to(self._device))]

    @torch.no_grad()
    def _infer(self, pixels: Tensor) -> list[Tensor]:
        """The last output is the mean size of the logits, which shows what a sigmoid or ArgMax would hide."""
        result = self._network(pixels.flip(3).permute(0, 3, 1, 2).to(self._dtype) / 255)
        if isinstance(result, Tensor):
            outputs, watched = [result.argmax(1).to(torch.uint8 if result.shape[1] <= 256 else torch.int32)], [result]
            if self._crops:
                shares = result.float().softmax(1)
                outputs.append((torch.stack([shares[:, crop] for crop in self._crops]).sum(0) * 255).to(torch.uint8))
        else:
            outputs, watched = [each.float() for each in runtime_outputs(result)], [result[0].logits, result[0].bins]
        health = torch.stack([logits.float().abs().mean() for logits in watched])
        return [output.contiguous() for output in (*outputs, health)]


class CudaGraphRunner(TorchRunner):
    def __init__(self, network: nn.Module, size: tuple[int, int], crops: Sequence[int] = ()) -> None:
        with _explaining("PyTorch cannot run it on the GPU", "export it, or hide the GPU with CUDA_VISIBLE_DEVICES="):
            super().__init__(network, size, crops, "cuda", torch.float16)
            self._capture()

    def run(self) -> list[np.ndarray]:
        self.launch()
        return self.wait()

    def launch(self) -> None:
        with _explaining(*_FAILED), torch.cuda.stream(self._stream):
            self._marks[0].record()
            self._uploaded.copy_(self._pixels, non_blocking=True)
            self._marks[1].record()
            self._graph.replay()
            self._marks[2].record()
            for output, result in zip(self._outputs, self._results, strict=True):
                output.copy_(result, non_blocking=True)
            self._marks[3].record()

    def wait(self) -> list[np.ndarray]:
        with _explaining(*_FAILED):
            self._marks[-1].synchronize()
            spans = zip(STAGES, pairwise(self._marks), strict=True)
            self.stages_s = {stage: start.elapsed_time(end) / 1000 for stage, (start, end) in spans}
        return [output.numpy() for output in self._outputs]

    def twin(self) -> "CudaGraphRunner":
        twin = copy.copy(self)
        with _explaining(*_FAILED):
            twin._pixels = torch.zeros(self._pixels.shape, dtype=torch.uint8, pin_memory=True)
            twin.pixels = twin._pixels.numpy()
            twin._capture()
        return twin

    def _capture(self) -> None:
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        # The thread sleeps on a blocking event, where it would spin.
        self._marks = [torch.cuda.Event(enable_timing=True, blocking=True) for _ in range(len(STAGES) + 1)]
        self._uploaded = self._pixels.cuda()
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            for _ in range(_WARM_UP_RUNS):  # the libraries choose kernels and allocate, which a capture forbids
                self._infer(self._uploaded)
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            self._results = self._infer(self._uploaded)
        self._outputs = [torch.empty(each.shape, dtype=each.dtype, pin_memory=True) for each in self._results]


@contextmanager
def _explaining(what: str, mend: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise GpuError(f"{what} ({first_line(error)}); {mend}") from None
