import os

import pytest

from tests.gpu.double_cuda import LIBCUDA_SOURCE
from tests.gpu.needs import compile_library, need_module, python, wheel

OLDEST_BINDINGS = "12.9.2"  # JetPack 6 needs the 12.9 line, and 12.9.0 keeps the GIL while it waits


@pytest.mark.parametrize("bindings", ["installed", OLDEST_BINDINGS])
def test_the_runner_over_the_doubles(tmp_path, bindings):
    need_module("cuda", "cuda-bindings")
    compile_library(LIBCUDA_SOURCE, tmp_path / "libcuda.so.1")
    first = "" if bindings == "installed" else str(wheel("cuda-bindings", bindings))
    done = python(
        *("-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'cases'}"),
        "tests/gpu/runner_cases.py",
        LD_LIBRARY_PATH=os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")])),
        PYTHONPATH=first,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("hidden", [(), ("cuda", "tensorrt")])
def test_without_a_gpu_or_its_libraries_the_error_is_one_line(tmp_path, hidden):
    script = f"""
import pathlib, sys
sys.modules.update(dict.fromkeys({hidden}))
from edgeweed.backends.onnxruntime_cuda import CudaRunner
from edgeweed.backends.tensorrt_gpu import InputError, TensorRtRunner, tensorrt_available
from tests.gpu.graphs import detector
assert not tensorrt_available()
for start in (CudaRunner, lambda graph: TensorRtRunner(graph, pathlib.Path({str(tmp_path)!r}))):
    try:
        start(detector().SerializeToString())
    except InputError as error:
        print(error)
"""
    done = python("-c", script, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0, done.stderr
    assert ["; " in line for line in done.stdout.splitlines()] == [True, True]
