"""A folded network on PyTorch: FP32 on a CPU; FP16 in a CUDA graph on a GPU."""

import copy
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from edgeweed.core.errors import EdgeweedError, first_line
from edgeweed.networks.deployed import runtime_outputs

_WARM_UP_RUNS = 3
_FP16_TOLERANCE = 0.06  # as for an FP16 engine


def torch_device() -> str:
    return f"FP16 on {torch.cuda.get_device_name()}" if torch.cuda.is_available() else "FP32 on the CPU"


def start_torch(network: nn.Module, size: tuple[int, int], threads: int, crops: Sequence[int] = ()) -> "TorchRunner":
    """`threads` is 0 for PyTorch's own choice. Any other number holds for the whole process.

    With `crops`, a semantic network gives those classes' probability too, as its ONNX graph does.
    """
    if threads:
        torch.set_num_threads(threads)
    return (CudaGraphRunner if torch.cuda.is_available() else TorchRunner)(network, size, crops)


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
        self._dtype, self._crops = dtype, crops
        self._pixels = torch.zeros((1, *size, 3), dtype=torch.uint8, pin_memory=device != "cpu")
        self.pixels = self._pixels.numpy()

    def run(self) -> list[np.ndarray]:
        return [output.numpy() for output in self._infer(self._pixels)]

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
    """It must agree with the CPU on a picture that it was not captured with, before it is used."""

    def __init__(self, network: nn.Module, size: tuple[int, int], crops: Sequence[int] = ()) -> None:
        try:
            super().__init__(network, size, crops, "cuda", torch.float16)
            self._capture()
        except RuntimeError as error:
            raise EdgeweedError(
                f"PyTorch cannot run it on the GPU ({first_line(error)}); export it, or hide the GPU with "
                "CUDA_VISIBLE_DEVICES="
            ) from None
        on_cpu = TorchRunner(network, size)
        self.pixels[:] = on_cpu.pixels[:] = np.random.default_rng(0).integers(0, 256, self.pixels.shape, np.uint8)
        if not np.allclose(self.run()[-1], on_cpu.run()[-1], rtol=_FP16_TOLERANCE):
            raise EdgeweedError("in FP16 on the GPU it does not give what it gives on the CPU; export and build it")

    def _capture(self) -> None:
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._done = torch.cuda.Event(blocking=True)  # the thread sleeps on it, where it would spin
        self._uploaded = self._pixels.cuda()
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            for _ in range(_WARM_UP_RUNS):  # the libraries choose kernels and allocate, which a capture forbids
                self._infer(self._uploaded)
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            self._results = self._infer(self._uploaded)
        self._outputs = [torch.empty(each.shape, dtype=each.dtype, pin_memory=True) for each in self._results]

    def run(self) -> list[np.ndarray]:
        try:
            with torch.cuda.stream(self._stream):
                self._uploaded.copy_(self._pixels, non_blocking=True)
                self._graph.replay()
                for output, result in zip(self._outputs, self._results, strict=True):
                    output.copy_(result, non_blocking=True)
                self._done.record()
            self._done.synchronize()
        except RuntimeError as error:
            raise EdgeweedError(f"the GPU failed ({first_line(error)}); check it with nvidia-smi") from None
        return [output.numpy() for output in self._outputs]
