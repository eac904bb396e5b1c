"""The cuda back end over the CPU's ONNX Runtime, with a session that claims a GPU."""

import numpy as np
import onnxruntime
import pytest

from edgeweed.backends.cuda_driver import GpuError
from edgeweed.backends.onnxruntime_cuda import CudaRunner
from edgeweed.core.errors import InputError
from tests.gpu.graphs import REFUSED_BY_ALL, detector

GRAPH = detector().SerializeToString()
CpuSession = onnxruntime.InferenceSession


@pytest.fixture
def session(monkeypatch):
    class EdgeweedDriver(CpuSession):
        first_provider = "CUDAExecutionProvider"

        def __init__(self, graph, options, providers, enable_fallback):
            assert (enable_fallback, options.get_session_config_entry("session.disable_cpu_ep_fallback")) == (0, "1")
            super().__init__(graph, providers=["CPUExecutionProvider"])

        def get_providers(self):
            return [self.first_provider]

    wrap = onnxruntime.OrtValue.ortvalue_from_numpy

    def to_device(array, device="cpu", index=0):
        return wrap(array if device == "cpu" else array.copy())  # a GPU's tensor does not follow the array

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", EdgeweedDriver)
    monkeypatch.setattr(onnxruntime.OrtValue, "ortvalue_from_numpy", to_device)
    return EdgeweedDriver


@pytest.mark.parametrize("graph", [GRAPH, REFUSED_BY_ALL["non-zero"][0].SerializeToString()], ids=["fixed", "varying"])
def test_each_frame_gets_its_own_outputs(session, graph):
    runner = CudaRunner(graph)
    for seed in range(3):
        runner.pixels[:] = np.random.default_rng(seed).integers(0, 256, runner.pixels.shape)
        expected = CpuSession(graph, providers=["CPUExecutionProvider"]).run(None, {"pixels": runner.pixels})
        for ours, theirs in zip(runner.run(), expected, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)


def test_a_session_that_fell_back_to_the_cpu_is_refused(session):
    session.first_provider = "CPUExecutionProvider"
    with pytest.raises(InputError, match="no usable GPU"):
        CudaRunner(GRAPH)


def test_a_session_that_does_not_start_is_one_line(session):
    with pytest.raises(InputError, match=r"^onnxruntime-gpu cannot run all of it on a GPU \(.*\); .*$"):
        CudaRunner(b"not a model")


def test_a_fault_in_a_frame_raises(session):
    def fail(self, binding):
        raise RuntimeError("CUDA failure 700")

    runner = CudaRunner(GRAPH)
    session.run_with_iobinding = fail
    with pytest.raises(GpuError, match="CUDA failure 700"):
        runner.run()
