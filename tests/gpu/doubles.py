"""Fixtures that put the doubles under the product, in a process that finds the double's libcuda.

As a module, it is the `edgeweed` command on such a machine, where a build never ends and heeds no request to stop.
"""

import gc
import sys
import threading

import pytest

from edgeweed.backends.cuda_driver import open_gpu
from edgeweed.cli.main import main
from edgeweed.core import folders
from tests.gpu import double_cuda, double_tensorrt

LIBRARY = double_cuda.Library()


@pytest.fixture(autouse=True)
def driver():
    LIBRARY.driver = double_cuda.Driver()
    open_gpu.cache_clear()
    yield LIBRARY.driver
    LIBRARY.driver.failures.clear()
    while LIBRARY.driver.live and gc.collect():
        pass  # a caught exception's traceback holds what was being made
    errors, LIBRARY.errors = LIBRARY.errors, []
    assert not errors
    assert not LIBRARY.driver.live, "GPU resources leaked"


@pytest.fixture(autouse=True)
def trt(driver, monkeypatch, tmp_path_factory):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(folders, "_CHECKOUT", home := tmp_path_factory.mktemp("home"))  # as once it is installed
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    monkeypatch.setitem(sys.modules, "tensorrt", double_tensorrt)
    monkeypatch.setattr(double_tensorrt, "_state", double_tensorrt._State(driver))
    return double_tensorrt._state


def _build_for_ever(monitor):
    monitor.phase_start("tactics", None, 8)
    threading.Event().wait()


if __name__ == "__main__":
    sys.modules["tensorrt"] = double_tensorrt
    double_tensorrt._state.driver, double_tensorrt._state.during_build = LIBRARY.driver, _build_for_ever
    main()
