"""Load TensorRT, and hear what it has to say.

Every variable that holds a TensorRT object is annotated with its class. The tests read those annotations to check
each name that we use against the real bindings.
"""

import logging
from collections import deque
from functools import cache
from typing import Any

from edgeweed.backends.cuda_driver import INSTALL, USE_THE_CPU
from edgeweed.backends.host import is_jetson
from edgeweed.core.errors import InputError, first_line

log = logging.getLogger(__name__)

_OLDEST = (10, 3)
_JETSON_MEND = "with JetPack 6.1 or later, sudo apt install nvidia-jetpack, and use a venv with --system-site-packages"


def load_tensorrt() -> Any:
    """The module. Open the GPU before making any object with it: without a driver, that can crash the process."""
    try:
        import tensorrt as trt
    except (ImportError, OSError) as error:
        raise InputError(f"TensorRT does not load ({first_line(error)}); {_mend()}") from None
    if tuple(int(part) for part in trt.__version__.split(".")[:2]) < _OLDEST:
        raise InputError(f"TensorRT {trt.__version__} is older than {_OLDEST[0]}.{_OLDEST[1]}; {_mend()}")
    return trt


def start_runtime(trt: Any, driver_version: str) -> Any:
    try:
        return trt.Runtime(logger_for(trt))
    except TypeError:  # how the bindings report that the library gave them nothing
        mend = _mend() if is_jetson() else f"pip uninstall tensorrt tensorrt-cu13, and {INSTALL}"
        raise InputError(
            f"TensorRT {trt.__version__} does not start on a driver for CUDA {driver_version} ({take_reason(trt)}); "
            + mend
        ) from None


def _mend() -> str:
    return f"{_JETSON_MEND if is_jetson() else INSTALL}, or {USE_THE_CPU}"


@cache
def logger_for(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given for the life of the process, so there is only one."""

    class Logger(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: deque[str] = deque(maxlen=64)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(message)
            log.log(logging.INFO if int(severity) <= int(trt.ILogger.Severity.WARNING) else logging.DEBUG, message)

    return Logger()


def take_reason(trt: Any) -> str:
    """Why a call returned None or False. The first error since the last asking is the cause; the rest follow it."""
    errors = logger_for(trt).errors
    reason = first_line(Exception(errors[0])) if errors else "it gave no reason"
    errors.clear()
    return reason
