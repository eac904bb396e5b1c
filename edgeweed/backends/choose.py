"""Start a back end by name, or time those that are installed and take the faster."""

import importlib.util
import logging
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path

from edgeweed.backends import host
from edgeweed.backends.cuda_driver import INSTALL, USE_THE_CPU, open_gpu
from edgeweed.backends.runner import Runner
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError, first_line

log = logging.getLogger(__name__)


_RACE_ROUNDS = 5


def _onnxruntime(graph: bytes, threads: int) -> Runner:
    from edgeweed.backends.onnxruntime_cpu import OnnxRuntimeRunner

    return OnnxRuntimeRunner(graph, threads)


def _openvino(graph: bytes, threads: int) -> Runner:
    from edgeweed.backends.openvino_cpu import OpenVinoRunner

    return OpenVinoRunner(graph, threads)


# Each name is also that of the library's module.
BACKENDS: dict[str, Callable[[bytes, int], Runner]] = {"onnxruntime": _onnxruntime, "openvino": _openvino}
CPU_BACKENDS = tuple(filter(importlib.util.find_spec, BACKENDS))  # those that are installed


def _cuda(graph: bytes, engines: Path) -> Runner:
    from edgeweed.backends.onnxruntime_cuda import CudaRunner

    return CudaRunner(graph)


def _tensorrt(graph: bytes, engines: Path) -> Runner:
    from edgeweed.backends.tensorrt_gpu import TensorRtRunner

    return TensorRtRunner(graph, engines)


GPU_BACKENDS: dict[str, Callable[[bytes, Path], Runner]] = {"cuda": _cuda, "tensorrt": _tensorrt}


def resolve_backend(name: str) -> str:
    """`auto` is TensorRT on a Jetson, and on any NVIDIA GPU that it has been installed for. Otherwise it is `cpu`.

    A GPU that should work and does not is an error, since a robot that was planned for it is too slow without it.
    """
    if name != "auto":
        return name
    if host.gpus_are_hidden():
        return "cpu"
    if not (host.is_jetson() or importlib.util.find_spec("tensorrt")):
        if host.has_nvidia_gpu():
            _warn_of_an_idle_gpu()
        return "cpu"
    try:
        open_gpu()
    except InputError:
        if host.has_nvidia_gpu():
            raise
        return "cpu"
    return "tensorrt"


@cache  # once is enough
def _warn_of_an_idle_gpu() -> None:
    log.warning("the NVIDIA GPU is not used, since TensorRT is not installed; %s, or %s", INSTALL, USE_THE_CPU)


def start_backend(name: str, graph: bytes, threads: int) -> tuple[str, Runner]:
    """Return the CPU back end in use and its runner. `threads` is 0 for the library's own choice."""
    if name == "cpu":
        return _race(graph, threads)
    if not importlib.util.find_spec(name):
        raise InputError(f"the {name} back end is not installed; pip install {name}, or choose the back end auto")
    try:
        return name, BACKENDS[name](graph, threads)
    except InputError:
        raise
    except Exception as error:  # the libraries share no narrower base class
        raise InputError(
            f"{name} cannot run it ({first_line(error)}); export it again or try another back end"
        ) from None


def _race(graph: bytes, threads: int) -> tuple[str, Runner]:
    runners: dict[str, Runner] = {}
    refusals: dict[str, InputError] = {}
    for name in CPU_BACKENDS:
        try:
            runners[name] = start_backend(name, graph, threads)[1]
        except InputError as refusal:
            refusals[name] = refusal
    if not runners:
        raise next(iter(refusals.values()))
    best_s = dict.fromkeys(runners, math.inf)
    for name, runner in runners.items():
        for _ in range(_RACE_ROUNDS):
            started_s = now_s()
            runner.run()
            best_s[name] = min(best_s[name], now_s() - started_s)
    winner = min(best_s, key=best_s.__getitem__)
    results = [f"{name} {seconds * 1000:.1f} ms" for name, seconds in best_s.items()]
    log.info("back end: %s (%s)", winner, ", ".join(results + [f"{name} cannot run this model" for name in refusals]))
    return winner, runners[winner]
