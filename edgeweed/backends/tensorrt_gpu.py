"""TensorRT 10.3 to 11, on a Jetson or an RTX card."""

from __future__ import annotations

import copy
import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx

from edgeweed.backends.cuda_driver import GpuError, open_gpu
from edgeweed.backends.cuda_stream import Buffer, CapturedRun
from edgeweed.backends.engine_cache import EngineCache
from edgeweed.backends.tensorrt_build import OPTIONS, build_engine
from edgeweed.backends.tensorrt_library import load_tensorrt, start_runtime, take_reason
from edgeweed.core.errors import InputError
from edgeweed.core.folders import engines_folder
from edgeweed.graphs.read import image_input

if TYPE_CHECKING:
    import tensorrt

log = logging.getLogger(__name__)


class TensorRtRunner:
    """Any thread may run it, one at a time. What it holds on the GPU is freed when the last reference to it goes."""

    def __init__(self, graph: bytes, engines: Path) -> None:
        self._gpu = gpu = open_gpu()
        trt = load_tensorrt()
        gpu.enter()
        # `build` knows no config, so what it prepared lies in the usual folder.
        self._caches = [
            EngineCache(folder, graph, trt.__version__, gpu.description, OPTIONS)
            for folder in dict.fromkeys((engines, engines_folder()))
        ]
        self._runtime: tensorrt.Runtime = start_runtime(trt, gpu.driver_version)
        self._engine: tensorrt.ICudaEngine = self._cached_engine(trt)
        if self._engine is None:
            self._engine = self._new_engine(trt, graph)
        model = onnx.load_model_from_string(graph)
        # By the graph's names, since an engine lists its tensors in an order of its own.
        self._names = image_input(model).name, *(output.name for output in model.graph.output)
        self.stages_s: dict[str, float] = {}
        self._bind(trt)

    def run(self) -> list[np.ndarray]:
        self.launch()
        return self.wait()

    def launch(self) -> None:
        self._replay.launch()

    def wait(self) -> list[np.ndarray]:
        self.stages_s = self._replay.wait()
        return self._outputs

    def twin(self) -> TensorRtRunner:
        twin = copy.copy(self)
        twin._bind(load_tensorrt())
        return twin

    def discard_engine(self) -> None:
        """Make the next start build afresh. The timings go too, or they would pick the same kernels again."""
        for cache in self._caches:
            cache.engine.delete()
            cache.timings.delete()

    def _bind(self, trt: Any) -> None:
        gpu = self._gpu
        gpu.enter()
        context: tensorrt.IExecutionContext = self._engine.create_execution_context()
        if context is None:
            raise GpuError(f"TensorRT cannot start the engine ({take_reason(trt)}); free some GPU memory")
        buffers = []
        for name in self._names:
            shape = tuple(self._engine.get_tensor_shape(name))
            if any(size < 0 for size in shape):
                raise InputError(f"the size of {name} depends on the picture; export the model again without NMS")
            buffer = Buffer(gpu, shape, trt.nptype(self._engine.get_tensor_dtype(name)), gpu.shares_memory)
            if not context.set_tensor_address(name, buffer.address):
                raise GpuError(f"TensorRT refused the buffer for {name} ({take_reason(trt)})")
            buffers.append(buffer)
        self.pixels: np.ndarray = buffers[0].array
        self._outputs: list[np.ndarray] = [buffer.array for buffer in buffers[1:]]
        # Not a method: a cycle through self would keep the GPU's memory until the next garbage collection.
        self._replay: CapturedRun = CapturedRun(gpu, buffers[:1], partial(_execute, trt, context), buffers[1:])

    def _cached_engine(self, trt: Any) -> tensorrt.ICudaEngine | None:
        for cache in self._caches:
            if plan := cache.engine.read():
                if (engine := self._runtime.deserialize_cuda_engine(plan)) is not None:
                    return engine
                log.warning("%s does not load (%s), so it will be built again", cache.engine.path, take_reason(trt))
        return None

    def _new_engine(self, trt: Any, graph: bytes) -> tensorrt.ICudaEngine:
        cache = self._caches[0]
        plan, timings = build_engine(trt, graph, cache.timings.read())
        cache.timings.write(timings)
        engine = self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise GpuError(f"TensorRT cannot load the engine that it built ({take_reason(trt)}); free some GPU memory")
        cache.engine.write(plan)
        cache.prune()
        return engine


def _execute(trt: Any, context: tensorrt.IExecutionContext, stream: int) -> None:
    if not context.execute_async_v3(stream):
        raise GpuError(f"TensorRT could not run the engine ({take_reason(trt)})")
