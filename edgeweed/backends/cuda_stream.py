"""Pinned buffers, and one frame's work on the GPU (upload, execute, download) replayed as a CUDA graph."""

import ctypes
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from edgeweed.backends.cuda_driver import Gpu, GpuError

log = logging.getLogger(__name__)

STAGES = ("upload", "execute", "download")


class Buffer:
    """`array` in pinned memory, and the `address` at which the GPU sees it: the same memory if `mapped`, or a copy."""

    def __init__(self, gpu: Gpu, shape: Sequence[int], dtype: DTypeLike, mapped: bool) -> None:
        api, count = gpu.api, math.prod(shape)
        size = max(count, 1) * np.dtype(dtype).itemsize  # TensorRT wants an address even for an empty tensor
        gpu.enter()
        self.mapped = mapped
        self.host_address = int(gpu.call(api.cuMemHostAlloc, size, api.CU_MEMHOSTALLOC_DEVICEMAP if mapped else 0))
        memory = (ctypes.c_uint8 * size).from_address(self.host_address)
        # Every view of the array refers to `memory`, so an output that outlives its runner is still safe to read.
        gpu.own(memory, api.cuMemFreeHost, self.host_address)
        self.array: np.ndarray = np.frombuffer(memoryview(memory), dtype, count).reshape(shape)
        self.array.fill(0)
        if mapped:
            self.address = int(gpu.call(api.cuMemHostGetDevicePointer, self.host_address, 0))
        else:
            self.address = int(gpu.own(self, api.cuMemFree, gpu.call(api.cuMemAlloc, size)))


class CapturedRun:
    """Runs `execute`, which queues work on the stream whose handle it is given, between the copies that it needs."""

    def __init__(
        self, gpu: Gpu, inputs: Sequence[Buffer], execute: Callable[[int], None], outputs: Sequence[Buffer]
    ) -> None:
        api = gpu.api
        self._gpu, self._inputs, self._execute, self._outputs = gpu, inputs, execute, outputs
        gpu.enter()
        stream = gpu.call(api.cuStreamCreate, int(api.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self._stream = gpu.own(self, api.cuStreamDestroy, stream)
        # A blocking event lets the thread sleep. By default it would spin, on a core that capture and control need.
        blocking = int(api.CUevent_flags.CU_EVENT_BLOCKING_SYNC)
        self._marks = [
            gpu.own(self, api.cuEventDestroy, gpu.call(api.cuEventCreate, blocking)) for _ in range(len(STAGES) + 1)
        ]
        self._graph: Any = None
        self.run()  # TensorRT sets itself up on its first run, in ways that cannot be captured
        try:
            self._graph = self._capture()
        except GpuError as error:
            log.warning("no CUDA graph (%s), so each frame's kernels are launched one by one", str(error))
        self.run()  # the first launch uploads the graph, and proves that a failed capture left the stream usable

    @property
    def captured(self) -> bool:
        return self._graph is not None

    def run(self) -> dict[str, float]:
        self.launch()
        return self.wait()

    def launch(self) -> None:
        """Queue the work. Until `wait` returns, the buffers are the GPU's."""
        gpu, api = self._gpu, self._gpu.api
        with self._draining_on_failure():
            if self.captured:
                gpu.call(api.cuGraphLaunch, self._graph, self._stream)
            else:
                self._enqueue(api.CUevent_record_flags.CU_EVENT_RECORD_DEFAULT)
            gpu.call(api.cuEventRecord, self._marks[-1], self._stream)

    def wait(self) -> dict[str, float]:
        """Sleep, without the GIL, until the outputs are in their arrays. Return the seconds that each stage took."""
        gpu, api = self._gpu, self._gpu.api
        with self._draining_on_failure():
            gpu.call(api.cuEventSynchronize, self._marks[-1])
        spans = zip(STAGES, pairwise(self._marks), strict=True)
        return {stage: gpu.call(api.cuEventElapsedTime, *marks) / 1000 for stage, marks in spans}

    @contextmanager
    def _draining_on_failure(self) -> Iterator[None]:
        self._gpu.enter()
        try:
            yield
        except BaseException:
            # Queued work must not outlive the buffers. The first error is the one to report, whatever this returns.
            self._gpu.api.cuStreamSynchronize(self._stream)
            raise

    def _enqueue(self, record_flag: Any) -> None:
        gpu, api, stream = self._gpu, self._gpu.api, self._stream
        gpu.call(api.cuEventRecordWithFlags, self._marks[0], stream, int(record_flag))
        for buffer in self._inputs:
            if not buffer.mapped:
                gpu.call(api.cuMemcpyHtoDAsync, buffer.address, buffer.host_address, buffer.array.nbytes, stream)
        gpu.call(api.cuEventRecordWithFlags, self._marks[1], stream, int(record_flag))
        self._execute(int(stream))
        gpu.call(api.cuEventRecordWithFlags, self._marks[2], stream, int(record_flag))
        for buffer in self._outputs:
            if not buffer.mapped:
                gpu.call(api.cuMemcpyDtoHAsync, buffer.host_address, buffer.address, buffer.array.nbytes, stream)

    def _capture(self) -> Any:
        gpu, api = self._gpu, self._gpu.api
        # In the global mode, an allocation by another camera's thread would spoil the capture.
        gpu.call(api.cuStreamBeginCapture, self._stream, api.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        try:
            # An ordinary captured event only orders the graph's nodes. An external one is timed at each replay.
            self._enqueue(api.CUevent_record_flags.CU_EVENT_RECORD_EXTERNAL)
        finally:
            graph = gpu.own(self, api.cuGraphDestroy, gpu.call(api.cuStreamEndCapture, self._stream))
        return gpu.own(self, api.cuGraphExecDestroy, gpu.call(api.cuGraphInstantiate, graph, 0))
