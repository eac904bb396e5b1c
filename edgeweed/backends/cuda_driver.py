"""The CUDA driver, with every status checked. It loads on first use."""

import logging
import weakref
from functools import cache
from typing import Any

from edgeweed.core.errors import EdgeweedError, InputError, first_line

log = logging.getLogger(__name__)

INSTALL = "in edgeweed's folder, run pip install -e '.[gpu]'"
USE_THE_CPU = "choose the back end cpu"


class GpuError(EdgeweedError):
    """The GPU or its library failed. Whatever is in the output buffers must not be used."""


class Gpu:
    """The first visible GPU, through its primary context: the one that TensorRT uses too.

    The context is kept until the process ends, so that it outlives every TensorRT object.
    """

    def __init__(self, api: Any) -> None:
        self.api = api
        self.call(api.cuInit, 0)
        version = self.call(api.cuDriverGetVersion)
        driver_major, bindings_major = version // 1000, api.CUDA_VERSION // 1000
        if bindings_major > driver_major:  # they would ask the driver for functions that it has not got
            raise InputError(
                f"cuda-bindings is for CUDA {bindings_major} and the driver for CUDA {driver_major}; "
                f"pip install 'cuda-bindings=={driver_major}.*', or update the driver"
            )
        device = self.call(api.cuDeviceGet, 0)
        attribute = api.CUdevice_attribute
        major, minor, processors, integrated = (
            self.call(api.cuDeviceGetAttribute, which, device)
            for which in (
                attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                attribute.CU_DEVICE_ATTRIBUTE_INTEGRATED,
            )
        )
        name = self.call(api.cuDeviceGetName, 256, device).split(b"\0")[0].decode(errors="replace")
        # Every Orin is called "Orin", so the name alone would not tell a Nano from an AGX.
        self.description = f"{name} (sm_{major}{minor}, {processors} multiprocessors)"
        self.driver_version = f"{version // 1000}.{version % 1000 // 10}"
        self.shares_memory = bool(integrated)
        self._context = self.call(api.cuDevicePrimaryCtxRetain, device)

    def call(self, function: Any, *arguments: Any) -> Any:
        """The function's result, if it has one. cuda-bindings returns a status first and never raises for it."""
        status, *results = function(*arguments)
        if status != self.api.CUresult.CUDA_SUCCESS:
            raise GpuError(f"{function.__name__} gave {status.name}")
        return results[0] if results else None

    def enter(self) -> None:
        """A context is current on one thread at a time, so each thread must ask for it before it calls the driver."""
        self.call(self.api.cuCtxSetCurrent, self._context)

    def own(self, owner: object, free: Any, handle: Any) -> Any:
        """Return `handle`, and pass it to `free` once nothing refers to `owner`."""
        # Not at exit, when another thread may still be using it and the driver frees everything anyway.
        weakref.finalize(owner, self._free, free, handle).atexit = False
        return handle

    def _free(self, free: Any, handle: Any) -> None:
        try:
            self.enter()
            self.call(free, handle)
        except GpuError as error:  # a finaliser has no caller to raise to
            log.warning("a GPU resource was not freed: %s", str(error))


@cache
def open_gpu() -> Gpu:
    try:
        from cuda.bindings import driver
    except ImportError as error:
        raise InputError(f"cuda-bindings does not load ({first_line(error)}); {INSTALL}, or {USE_THE_CPU}") from None
    try:
        return Gpu(driver)
    except GpuError as error:
        cause = str(error)
    except (RuntimeError, OSError):  # how the bindings report a missing libcuda
        cause = "its driver does not load"
    raise InputError(
        f"there is no usable NVIDIA GPU ({cause}); check the driver, and that this user is in the groups video and "
        f"render, or {USE_THE_CPU}"
    )
