"""Fixtures that put the doubles under the product, in a process that finds the double's libcuda.

As a module, it is the `edgeweed` command on such a machine, where a build heeds no request to stop. It goes on until
there is a file named `built`.
"""

import gc
import os
import sys
from pathlib import Path

import pytest

from edgeweed.backends.cuda_driver import open_gpu
from edgeweed.cli.main import main
from edgeweed.core import folders
from edgeweed.rigs.outside import wait_for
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


def _build_for_long(monitor):
    monitor.phase_start("tactics", None, 8)
    wait_for(Path("built").exists, timeout_s=600)


if __name__ == "__main__":
    folders._CHECKOUT, os.environ["XDG_CACHE_HOME"] = Path.cwd(), os.getcwd()  # so that no engine outlives the test
    sys.modules["tensorrt"] = double_tensorrt
    double_tensorrt._state.driver, double_tensorrt._state.during_build = LIBRARY.driver, _build_for_long
    main()
