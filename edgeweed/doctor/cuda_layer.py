"""Prove the CUDA layer on a real GPU, with a small kernel in place of an engine."""

import ctypes
from collections.abc import Iterator

import numpy as np

from edgeweed.backends.cuda_driver import Gpu, open_gpu
from edgeweed.backends.cuda_stream import Buffer, CapturedRun
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError
from edgeweed.core.latency import Profile
from edgeweed.doctor.finding import Finding

_ROUNDS, _STREAMS = 200, 2
_MEND = "update the driver, and send us this report"
_BLOCKS, _THREADS = 4800, 256  # a byte for each thread: as many as a 640 x 640 colour picture has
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


def cuda_layer_findings() -> Iterator[Finding]:
    try:
        gpu = open_gpu()
    except EdgeweedError as error:
        yield Finding.of_error("GPU", error)
        return
    yield Finding("GPU", "ok", f"{gpu.description}, with a driver for CUDA {gpu.driver_version}")
    for mapped in (False, True):  # any GPU can do both, so a workstation tries a Jetson's way too
        check = f"CUDA layer, {'mapped' if mapped else 'copied'} buffers"
        try:
            passed, found = _replay_a_kernel(gpu, mapped)
        except EdgeweedError as error:
            passed, found = False, str(error)
        yield Finding(check, "ok", found) if passed else Finding(check, "failed", found, _MEND)


class _Inverter:
    def __init__(self, gpu: Gpu, mapped: bool, seed: int) -> None:
        api = gpu.api
        self._source, self._target = (Buffer(gpu, [_BLOCKS * _THREADS], np.uint8, mapped) for _ in range(2))
        module = gpu.own(self, api.cuModuleUnload, gpu.call(api.cuModuleLoadData, _INVERT))
        kernel = gpu.call(api.cuModuleGetFunction, module, b"invert")
        parameters = (self._source.address, self._target.address), (ctypes.c_void_p, ctypes.c_void_p)

        def launch(stream: int) -> None:
            gpu.call(api.cuLaunchKernel, kernel, _BLOCKS, 1, 1, _THREADS, 1, 1, 0, stream, parameters, 0)

        self.replay = CapturedRun(gpu, [self._source], launch, [self._target])
        self._source.array[:] = np.random.default_rng(seed).integers(0, 256, self._source.array.shape, np.uint8)

    def change_every_byte(self) -> None:
        """So that a stale one shows."""
        self._source.array += 1

    def is_right(self) -> bool:
        return np.array_equal(self._target.array, ~self._source.array)


def _replay_a_kernel(gpu: Gpu, mapped: bool) -> tuple[bool, str]:
    """Each round has one run alone, which is timed, and then one on each stream at once."""
    first, *_ = inverters = [_Inverter(gpu, mapped, seed) for seed in range(_STREAMS)]
    profile, results = Profile(), []
    for _round in range(_ROUNDS):
        first.change_every_byte()
        started_s = now_s()
        profile.add(first.replay.run() | {"launch to wake": now_s() - started_s})
        results.append(first.is_right())
        for each in inverters:
            each.change_every_byte()
            each.replay.launch()
        for each in inverters:
            each.replay.wait()
            results.append(each.is_right())
    captured = all(each.replay.captured for each in inverters)
    stages = ", ".join(f"{stage} {summary['p50']:.3f}" for stage, summary in profile.summary_ms().items())
    found = f"{results.count(False)} of {len(results)} runs wrong, graph {'captured' if captured else 'NOT captured'}"
    return all(results) and captured and profile.stages["execute"].max_s > 0, f"{found}; ms: {stages}"
