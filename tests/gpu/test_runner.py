import pytest

from tests.gpu.needs import ON_JETPACK_PYTHON, double_driver, python, wheel

OLDEST_BINDINGS = "12.9.2"  # JetPack 6 needs the 12.9 line, and 12.9.0 keeps the GIL while it waits


@pytest.mark.parametrize(
    ("cases", "bindings"),
    [("runner", OLDEST_BINDINGS)] if ON_JETPACK_PYTHON else [("runner", "installed"), ("robot", "installed")],
)
def test_over_the_doubles(tmp_path, cases, bindings):
    done = python(
        *("-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'cases'}"),
        f"tests/gpu/{cases}_cases.py",
        **double_driver(tmp_path),
        PYTHONPATH="" if bindings == "installed" else wheel("cuda-bindings", bindings),
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("hidden", [(), ("cuda", "tensorrt")])
def test_without_a_gpu_or_its_libraries_the_error_is_one_line(tmp_path, hidden):
    script = f"""
import pathlib, sys
sys.modules.update(dict.fromkeys({hidden}))
from edgeweed.backends.onnxruntime_cuda import CudaRunner
from edgeweed.backends.tensorrt_gpu import InputError, TensorRtRunner
from tests.gpu.graphs import detector
for start in (CudaRunner, lambda graph: TensorRtRunner(graph, pathlib.Path({str(tmp_path)!r}))):
    try:
        start(detector().SerializeToString())
    except InputError as error:
        print(error)
"""
    done = python("-c", script, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stderr
    assert ["; " in line for line in done.stdout.splitlines()] == [True, True]
