"""The TensorRT runner over the doubles. test_runner.py runs these in a process that finds the double's libcuda."""

# ruff: noqa: F811
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from edgeweed.backends import engine_cache, tensorrt_build
from edgeweed.backends.cuda_driver import GpuError, open_gpu
from edgeweed.backends.tensorrt_gpu import TensorRtRunner
from edgeweed.core.errors import InputError
from tests.gpu import double_cuda, double_tensorrt
from tests.gpu.doubles import LIBRARY, driver, trt  # noqa: F401
from tests.gpu.graphs import REFUSED_BY_ALL, detector

GRAPH = detector().SerializeToString()


def agrees_with_cpu(runner, seed=0):
    runner.pixels[:] = np.random.default_rng(seed).integers(0, 256, runner.pixels.shape)
    expected = onnxruntime.InferenceSession(GRAPH).run(None, {"pixels": runner.pixels.copy()})
    return all(a.dtype == b.dtype and np.array_equal(a, b) for a, b in zip(runner.run(), expected, strict=True))


@pytest.mark.parametrize("jetson", [False, True])
def test_each_frame_gets_its_own_outputs_and_stage_times(driver, tmp_path, jetson):
    driver.integrated = jetson
    runner = TensorRtRunner(GRAPH, tmp_path)
    assert all(agrees_with_cpu(runner, seed) for seed in range(3))
    copy_s = 0 if jetson else double_cuda.COPY_MS / 1000
    expected_s = {"upload": copy_s, "execute": double_cuda.KERNEL_MS / 1000, "download": 6 * copy_s}
    assert runner.stages_s == pytest.approx(expected_s)
    assert bool(driver.calls["cuMemAlloc"]) != jetson


def test_the_double_shows_a_missing_wait_as_stale_data(driver, tmp_path):
    runner = TensorRtRunner(GRAPH, tmp_path)
    driver.failures = {"cuEventSynchronize": 0, "cuEventElapsedTime": 0}
    assert not agrees_with_cpu(runner)
    driver.cuStreamSynchronize(None)


def test_a_frame_is_one_launch_and_one_wait_without_the_gil(driver, tmp_path):
    runner = TensorRtRunner(GRAPH, tmp_path)
    first = list(runner.run())
    driver.calls.clear()
    assert all(now is before for now, before in zip(runner.run(), first, strict=True))
    once = dict.fromkeys(("cuGraphLaunch", "cuEventRecord", "cuEventSynchronize"), 1)
    assert driver.calls == once | {"cuCtxSetCurrent": 2, "cuEventElapsedTime": 3}
    assert LIBRARY.waits_with_gil == 0


def test_it_is_made_run_and_freed_on_three_threads(driver, tmp_path):
    def on_a_new_thread(work):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result()

    held = [TensorRtRunner(GRAPH, tmp_path)]
    assert on_a_new_thread(lambda: agrees_with_cpu(held[0]))
    on_a_new_thread(held.clear)
    assert not driver.live


def test_an_output_stays_readable_after_its_runner_is_freed(driver, tmp_path):
    row = TensorRtRunner(GRAPH, tmp_path).run()[0][0]
    assert list(driver.live) == [row.ctypes.data]


def test_every_status_is_checked_and_nothing_leaks(driver, tmp_path, caplog):
    runner = TensorRtRunner(GRAPH, tmp_path)
    used = set(driver.calls)
    del runner
    optional = {"cuStreamBeginCapture", "cuGraphInstantiateWithFlags"}
    for name in sorted(used - {"cuStreamEndCapture"}):  # the double would stay in its capture
        open_gpu.cache_clear()
        driver.failures = {name: double_cuda.OUT_OF_MEMORY}
        if name in optional:
            caplog.clear()
            assert agrees_with_cpu(TensorRtRunner(GRAPH, tmp_path))
            assert "CUDA_ERROR_OUT_OF_MEMORY" in caplog.text
        else:
            with pytest.raises((GpuError, InputError), match=f"{name} gave CUDA_ERROR_OUT_OF_MEMORY"):
                TensorRtRunner(GRAPH, tmp_path)
        assert not driver.live, name


@pytest.mark.parametrize("name", ["cuGraphLaunch", "cuEventRecord", "cuEventSynchronize"])
def test_a_fault_in_a_frame_raises_and_returns_no_old_outputs(driver, tmp_path, name):
    runner = TensorRtRunner(GRAPH, tmp_path)
    driver.failures = {name: double_cuda.ILLEGAL_ADDRESS}
    with pytest.raises(GpuError, match="CUDA_ERROR_ILLEGAL_ADDRESS"):
        runner.run()


@pytest.mark.parametrize(
    "method",
    [
        "build_serialized_network",
        "deserialize_cuda_engine",
        "create_execution_context",
        "set_tensor_address",
        "execute_async_v3",
    ],
)
def test_a_refusal_by_tensorrt_raises_with_the_loggers_reason(trt, tmp_path, method):
    trt.refuse = {method}
    with pytest.raises((GpuError, InputError), match=f"{method} was told to fail"):
        TensorRtRunner(GRAPH, tmp_path)


def test_an_engine_that_cannot_be_captured_still_runs_and_says_so(driver, trt, tmp_path, caplog):
    trt.refuse = {"capture"}
    assert agrees_with_cpu(TensorRtRunner(GRAPH, tmp_path))
    assert "no CUDA graph" in caplog.text
    assert not driver.calls["cuGraphLaunch"]


def test_an_output_of_unknown_size_is_refused(tmp_path):
    with pytest.raises(InputError, match="size of bad depends on the picture"):
        TensorRtRunner(REFUSED_BY_ALL["non-zero"][0].SerializeToString(), tmp_path)


def test_no_device_is_a_one_line_error_before_tensorrt_is_touched(driver, trt, tmp_path):
    driver.failures = {"cuInit": double_cuda.NO_DEVICE}
    with pytest.raises(InputError, match=r"^there is no usable NVIDIA GPU \(.*NO_DEVICE\); .*$"):
        TensorRtRunner(GRAPH, tmp_path)
    assert trt.logger is None
    driver.failures = {}
    assert agrees_with_cpu(TensorRtRunner(GRAPH, tmp_path))


def test_an_old_driver_or_an_old_or_missing_tensorrt_is_named(driver, tmp_path, monkeypatch):
    driver.version = 11_040
    with pytest.raises(InputError, match="driver for CUDA 11"):
        TensorRtRunner(GRAPH, tmp_path)
    driver.version = 99_000
    monkeypatch.setattr(double_tensorrt, "__version__", "8.5.2.2")
    with pytest.raises(InputError, match=r"8\.5\.2\.2 is older than 10\.3"):
        TensorRtRunner(GRAPH, tmp_path)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(InputError, match="TensorRT does not load"):
        TensorRtRunner(GRAPH, tmp_path)


def test_an_engine_is_built_once_for_each_model_version_gpu_and_options(driver, trt, tmp_path, monkeypatch):
    def builds_after_two_starts(graph=GRAPH):
        open_gpu.cache_clear()
        for _ in range(2):
            TensorRtRunner(graph, tmp_path / "engines")
        return len(trt.builds)

    assert builds_after_two_starts() == 1
    assert builds_after_two_starts(detector("int8").SerializeToString()) == 2
    monkeypatch.setattr(double_tensorrt, "__version__", "10.16.1.11")
    assert builds_after_two_starts() == 3
    driver.name = b"Another"
    assert builds_after_two_starts() == 4
    monkeypatch.setitem(tensorrt_build.OPTIONS, "optimization_level", 5)
    assert builds_after_two_starts() == 5
    assert trt.builds == [b"", b"timed", b"", b"", b""]  # only the second model could share timings


@pytest.mark.parametrize("harm", ["truncated", "empty", "flipped", "stale"])
def test_a_bad_engine_is_rebuilt(trt, tmp_path, harm):
    TensorRtRunner(GRAPH, tmp_path)
    (path,) = tmp_path.glob("*.engine")
    good = path.read_bytes()
    harmed = {"truncated": good[:-9], "empty": b"", "flipped": good[:500] + bytes([good[500] ^ 1]) + good[501:]}
    path.write_bytes(harmed.get(harm, good))
    trt.refuse = {"engine 1", "set_timing_cache"} if harm == "stale" else set()
    for _ in range(2):
        assert agrees_with_cpu(TensorRtRunner(GRAPH, tmp_path))
    assert len(trt.builds) == 2


def test_a_discarded_engine_is_rebuilt_without_its_timings(trt, tmp_path):
    TensorRtRunner(GRAPH, tmp_path).discard_engine()
    TensorRtRunner(GRAPH, tmp_path)
    assert trt.builds == [b"", b""]


def test_a_build_shows_progress_and_stops_at_ctrl_c(trt, tmp_path, monkeypatch):
    lines, shown = [], threading.Event()

    def say(line):
        lines.append(line)
        if "tactics 3/8" in line:
            shown.set()

    def build(monitor):
        monitor.phase_start("tactics", None, 8)
        monitor.step_complete("tactics", 2)
        assert shown.wait(30)
        os.kill(os.getpid(), signal.SIGINT)
        while monitor.step_complete("tactics", 3):
            pass

    monkeypatch.setattr(tensorrt_build, "_PRINT_EVERY_S", 0)
    monkeypatch.setattr(tensorrt_build, "_say", say)
    trt.during_build = build
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    with pytest.raises(KeyboardInterrupt):
        TensorRtRunner(GRAPH, tmp_path)
    signal.signal(signal.SIGINT, before)
    assert not list(tmp_path.iterdir())


def test_progress_goes_to_standard_error_only(tmp_path, capsys):
    TensorRtRunner(GRAPH, tmp_path)
    out, err = capsys.readouterr()
    assert (out, "building a TensorRT" in err) == ("", True)


def test_a_tensorrt_for_a_newer_cuda_than_the_drivers_is_named(driver, tmp_path, monkeypatch):
    def runtime(logger):
        raise TypeError("pybind11::init(): factory function returned nullptr")

    monkeypatch.setattr(double_tensorrt, "Runtime", runtime)
    with pytest.raises(InputError, match=r"does not start on a driver for CUDA 99\.0 .*uninstall tensorrt"):
        TensorRtRunner(GRAPH, tmp_path)


def test_the_engines_that_went_longest_without_use_are_pruned(trt, tmp_path, monkeypatch):
    monkeypatch.setattr(engine_cache, "ENGINES_KEPT", 2)
    (tmp_path / "mine.engine").touch()
    graphs = [detector(limit=np.float32(limit)).SerializeToString() for limit in range(3)]
    for index in (0, 1, 0, 2, 0):
        for path in tmp_path.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 100))
        TensorRtRunner(graphs[index], tmp_path)
    assert (len(trt.builds), len(list(tmp_path.glob("*-trt*.engine")))) == (3, 2)
    for version in ("10.4.0", "10.5.0"):
        monkeypatch.setattr(double_tensorrt, "__version__", version)
        TensorRtRunner(GRAPH, tmp_path)
    assert not list(tmp_path.glob("*trt10.3*"))
    assert (tmp_path / "mine.engine").exists()
