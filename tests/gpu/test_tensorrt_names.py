"""Our source against the real bindings, which import over libraries that do nothing."""

import inspect
import json

import pytest

from tests.gpu import double_tensorrt
from tests.gpu.needs import ON_JETPACK_PYTHON, ROOT, compile_library, python, wheel
from tests.gpu.tensorrt_names import uses

SOURCES = sorted((ROOT / "edgeweed/backends").glob("tensorrt_*.py"))
# Those of JetPack 6, 7.0 and 7.2, or that of RTX workstations.
VERSIONS = ("10.3.0", "10.13.3.9", "10.16.1.11") if ON_JETPACK_PYTHON else ("11.5.0.63",)
SYMBOLS = (
    "createInferBuilder_INTERNAL",
    "createInferRefitter_INTERNAL",
    "createInferRuntime_INTERNAL",
    "createNvOnnxParserRefitter_INTERNAL",
    "createNvOnnxParser_INTERNAL",
    "getBuilderPluginRegistry",
    "getNvOnnxParserVersion",
    "getPluginRegistry",
    "initLibNvInferPlugins",
)
CONTROL = """
builder: tensorrt.Builder = trt.Builder(logger)
builder.platform_has_fast_fp16, builder.max_workspace_size, builder.create_network(1, 2)
"""


@pytest.mark.parametrize("version", VERSIONS)
def test_every_name_that_we_use_exists_and_takes_our_arguments(tmp_path, version):
    bindings, major = wheel("tensorrt-cu12-bindings", version), version.split(".")[0]
    nothing = "".join(f"void *{symbol}(void) {{ return 0; }}" for symbol in SYMBOLS)
    for library in ("nvinfer", "nvonnxparser", "nvinfer_plugin"):
        compile_library(nothing, tmp_path / f"lib{library}.so.{major}")

    def faults(*paths):
        done = python("-m", "tests.gpu.tensorrt_names", *paths, PYTHONPATH=bindings, LD_LIBRARY_PATH=tmp_path)
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout)
        assert report["version"] == version
        return set(report["faults"])

    assert faults(*SOURCES) == set()
    (tmp_path / "control.py").write_text(CONTROL)
    gone_in_11 = {"Builder.platform_has_fast_fp16 is missing"} if major == "11" else set()
    always = {"Builder.max_workspace_size is missing", "Builder.create_network takes other arguments"}
    assert faults(tmp_path / "control.py") == always | gone_in_11


def test_the_search_finds_every_method_that_the_double_has_to_offer():
    """A call through a variable with no annotation would need a method here, and would not be found."""
    found = {name for path in SOURCES for name, _ in uses(path.read_text())}
    offered = {
        f"{name}.{method}"
        for name, kind in inspect.getmembers(double_tensorrt, inspect.isclass)
        for method, value in vars(kind).items()
        if inspect.isfunction(value) and name[0] != "_" and method[0] != "_"
    }
    assert offered
    assert offered <= found
