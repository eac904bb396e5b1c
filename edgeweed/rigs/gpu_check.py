"""Checks of a real GPU: the CUDA layer on a small kernel, and a back end against the CPU."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import edgeweed
from edgeweed.backends.cuda_driver import Gpu, GpuError, open_gpu
from edgeweed.backends.cuda_stream import Buffer, CapturedRun
from edgeweed.backends.tensorrt_gpu import tensorrt_available
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.latency import Histogram, Profile
from edgeweed.core.vision.plants import Plants

ROUNDS = 200
MIN_IOU = 0.95  # FP16 and INT8 kernels round differently from the CPU's, which moves the edge of a mask
_BLOCKS, _THREADS = 4800, 256  # a byte for each thread: as many as a 640 x 640 picture has
# PTX, which the driver compiles for whichever GPU it has.
_INVERT = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .entry invert(.param .u64 source, .param .u64 target)
{
    .reg .u32 %block, %width, %thread, %index, %value;
    .reg .u64 %offset, %from, %to;
    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %thread, %tid.x;
    mad.lo.u32 %index, %block, %width, %thread;
    cvt.u64.u32 %offset, %index;
    ld.param.u64 %from, [source];
    ld.param.u64 %to, [target];
    add.u64 %from, %from, %offset;
    add.u64 %to, %to, %offset;
    ld.u8 %value, [%from];
    xor.b32 %value, %value, 255;
    st.u8 [%to], %value;
    ret;
}
\0"""


@dataclass(frozen=True)
class Row:
    check: str
    verdict: str  # pass, FAIL or skipped
    detail: str


def cuda_layer_rows() -> Iterator[Row]:
    try:
        gpu = open_gpu()
    except InputError as error:
        yield Row("CUDA layer", "skipped", str(error))
        return
    for mapped in (False, True):  # any GPU can do both, so a workstation tries a Jetson's path too
        check = f"CUDA layer, {'mapped' if mapped else 'copied'} buffers"
        try:
            passed, detail = _replay_a_kernel(gpu, mapped)
        except GpuError as error:
            passed, detail = False, str(error)
        yield Row(check, "pass" if passed else "FAIL", f"{gpu.description}: {detail}")


def _replay_a_kernel(gpu: Gpu, mapped: bool) -> tuple[bool, str]:
    api = gpu.api
    source, target = (Buffer(gpu, [_BLOCKS * _THREADS], np.uint8, mapped) for _ in range(2))
    module = gpu.own(source, api.cuModuleUnload, gpu.call(api.cuModuleLoadData, _INVERT))
    kernel = gpu.call(api.cuModuleGetFunction, module, b"invert")
    parameters = (source.address, target.address), (ctypes.c_void_p, ctypes.c_void_p)

    def launch(stream: int) -> None:
        gpu.call(api.cuLaunchKernel, kernel, _BLOCKS, 1, 1, _THREADS, 1, 1, 0, stream, parameters, 0)

    replay, profile, wrong = CapturedRun(gpu, [source], launch, [target]), Profile(), 0
    source.array[:] = np.random.default_rng(0).integers(0, 256, source.array.shape, np.uint8)
    for _ in range(ROUNDS):
        source.array += 1  # every byte changes, so a stale one shows
        profile.add(replay.run())
        wrong += not np.array_equal(target.array, ~source.array)
    stages = ", ".join(f"{stage} {summary['p50']} ms" for stage, summary in profile.summary_ms().items())
    detail = f"{wrong} of {ROUNDS} runs wrong, graph {'captured' if replay.captured else 'NOT captured'}, {stages}"
    return not wrong and replay.captured and profile.stages["execute"].max_s > 0, detail


def backend_row(path: Path, backend: str, frames: list[np.ndarray], reference: Path | None = None) -> Row:
    """`reference` is the file that the CPU runs, if it cannot run `path`."""
    check = f"{path.name} on {backend}"
    if reason := why_unavailable(backend) or ("" if frames else "there are no photos; name a folder with --photos"):
        return Row(check, "skipped", reason)
    try:
        on_gpu, on_cpu = edgeweed.load(path, backend=backend), edgeweed.load(reference or path, backend="onnxruntime")
        iou = worst_iou([(on_gpu(frame), on_cpu(frame)) for frame in frames])
        latency = Histogram()
        for index in range(ROUNDS):
            started_s = now_s()
            on_gpu(frames[index % len(frames)])
            latency.add(now_s() - started_s)
    except EdgeweedError as error:
        return Row(check, "FAIL", str(error))
    times = "frame to plants: p50 {p50} ms, p99 {p99} ms, max {max} ms".format(**latency.summary_ms())
    if iou is None:
        return Row(check, "FAIL", f"neither it nor the CPU found a plant, so use other photos; {times}")
    return Row(check, "pass" if iou >= MIN_IOU else "FAIL", f"IoU with the CPU {iou:.4f}; {times}")


def worst_iou(pairs: list[tuple[Plants, Plants]]) -> float | None:
    """Of weed or crop over all the frames, whichever agrees less. None if there is nothing to compare."""
    ious = []
    for masks in ([(a.weed, b.weed) for a, b in pairs], [(a.crop, b.crop) for a, b in pairs]):
        if either := sum(np.count_nonzero(a | b) for a, b in masks):
            ious.append(sum(np.count_nonzero(a & b) for a, b in masks) / either)
    return min(ious, default=None)


def why_unavailable(backend: str) -> str:
    if backend == "tensorrt":
        return "" if tensorrt_available() else "it needs a GPU, cuda-bindings and TensorRT"
    if backend == "torch":
        import torch

        return "" if torch.cuda.is_available() else "it needs a GPU and a CUDA build of PyTorch"
    import onnxruntime

    has_both = "CUDAExecutionProvider" in onnxruntime.get_available_providers() and _has_driver()
    return "" if has_both else "it needs a GPU and onnxruntime-gpu"


def _has_driver() -> bool:
    """Asked without cuda-bindings, which the cuda back end does not need."""
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False
