"""Stands in for the tensorrt module. An engine is the ONNX file, and ONNX Runtime runs it on the double's stream."""

import enum
import math

import numpy as np
import onnxruntime

from tests.gpu.double_cuda import KERNEL_MS, view

__version__ = "10.3.0"
_DTYPES = {"tensor(float)": "float32"}


class _State:
    """What a test sets and reads."""

    def __init__(self, driver=None):
        self.driver = driver
        self.builds = []  # the timings that each build started with
        self.refuse = set()  # the methods that report failure
        self.during_build = lambda monitor: None
        self.logger = None

    def refuses(self, method):
        if method in self.refuse:
            self.logger.log(ILogger.Severity.ERROR, f"{method} was told\nto fail")
        return method in self.refuse


_state = _State()
NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1})
BuilderFlag = enum.IntEnum("BuilderFlag", {"TF32": 6})


def nptype(dtype):
    return np.dtype(_DTYPES.get(dtype, dtype[len("tensor(") : -1])).type


class ILogger:
    Severity = enum.IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE", start=0)


class IProgressMonitor:
    pass


class INetworkDefinition:
    pass


class OnnxParser:
    def __init__(self, network, logger):
        self._network = network

    def parse(self, graph):
        self._network._graph = graph
        return True


class ITimingCache:
    def __init__(self, timings):
        self._timings = timings

    def serialize(self):
        return self._timings


class IBuilderConfig:
    def clear_flag(self, flag):
        pass

    def create_timing_cache(self, timings):
        return ITimingCache(timings)

    def set_timing_cache(self, cache, ignore_mismatch):
        self._cache = cache
        return not (cache._timings and _state.refuses("set_timing_cache"))


class Builder:
    def __init__(self, logger):
        assert _state.driver.has_context()

    def create_network(self, flags):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        _state.during_build(config.progress_monitor)
        if _state.refuses("build_serialized_network"):
            return None
        _state.builds.append(config._cache._timings)
        config._cache._timings += b"timed"
        return f"{len(_state.builds):04}".encode() + network._graph


class Runtime:
    def __init__(self, logger):
        assert _state.driver.has_context()
        _state.logger = logger

    def deserialize_cuda_engine(self, plan):
        refused = _state.refuses("deserialize_cuda_engine") or _state.refuses(f"engine {int(plan[:4])}")
        return None if refused else ICudaEngine(plan[4:])


class ICudaEngine:
    def __init__(self, graph):
        self._session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
        self._tensors = {tensor.name: tensor for tensor in self._session.get_inputs() + self._session.get_outputs()}

    def get_tensor_shape(self, name):
        return [size if isinstance(size, int) else -1 for size in self._tensors[name].shape]

    def get_tensor_dtype(self, name):
        return self._tensors[name].type

    def create_execution_context(self):
        return None if _state.refuses("create_execution_context") else IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._arrays, self._warm = engine, {}, False

    def set_tensor_address(self, name, address):
        shape = self._engine.get_tensor_shape(name)
        self._arrays[name] = view(address, math.prod(shape), nptype(self._engine.get_tensor_dtype(name))).reshape(shape)
        assert self._arrays[name].nbytes <= _state.driver.on_device[address]
        return not _state.refuses("set_tensor_address")

    def execute_async_v3(self, stream):
        capturing = _state.driver.capturing is not None
        assert _state.driver.has_context()
        assert self._warm or not capturing, "the first run cannot be captured"
        self._warm = True
        if _state.refuses("execute_async_v3") or (capturing and _state.refuses("capture")):
            return False
        _state.driver.enqueue(stream, self._compute, KERNEL_MS)
        return True

    def _compute(self):
        session = self._engine._session
        results = session.run(None, {tensor.name: self._arrays[tensor.name] for tensor in session.get_inputs()})
        for tensor, result in zip(session.get_outputs(), results, strict=True):
            self._arrays[tensor.name][...] = result
