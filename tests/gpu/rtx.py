"""Real engine builds, for tests that are skipped where TensorRT for RTX is missing."""

from edgeweed.rigs import rtx
from tests.gpu.needs import need_module


def build_with_rtx(graph: bytes) -> bytes:
    need_module("tensorrt_rtx", "tensorrt-rtx-cu13")
    return rtx.build_with_rtx(graph)
