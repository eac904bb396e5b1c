"""ONNX to a TensorRT engine. The network is strongly typed, so precision comes from the graph alone."""

from __future__ import annotations

import sys
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any

from edgeweed.backends.build_progress import tell_followers
from edgeweed.backends.tensorrt_library import logger_for, take_reason
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError, first_line

if TYPE_CHECKING:
    import tensorrt

# Part of an engine's key in the cache: whatever changes the engine that is built belongs here.
OPTIONS = {"optimization_level": 3, "tf32": False}
_BUILDING = "building a TensorRT engine"
_PRINT_EVERY_S, _TELL_EVERY_S = 5.0, 0.2


def build_engine(trt: Any, graph: bytes, timings: bytes = b"") -> tuple[bytes, bytes]:
    """Return the serialised engine, and the timing cache with what this build measured added to `timings`."""
    tell_followers(_BUILDING)
    logger = logger_for(trt)
    logger.errors.clear()
    builder: tensorrt.Builder = trt.Builder(logger)
    # The flag is bit 1 in TensorRT 10 and bit 0 in 11.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser: tensorrt.OnnxParser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        raise _refusal(_parser_reason(parser) if parser.num_errors else take_reason(trt))

    config: tensorrt.IBuilderConfig = builder.create_builder_config()
    config.builder_optimization_level = OPTIONS["optimization_level"]
    if not OPTIONS["tf32"]:  # it would round the layers that the graph keeps in FP32, such as box decoding, to 10 bits
        config.clear_flag(trt.BuilderFlag.TF32)
    timing_cache = _attach_timings(config, timings) or _attach_timings(config, b"")
    logger.errors.clear()  # a refused timing cache is not why a build fails
    config.progress_monitor = monitor = _monitor(trt)

    _say(f"building a TensorRT {trt.__version__} engine; this takes minutes on a Jetson, the first time only")
    started_s = printed_s = now_s()
    # On a thread of its own, since TensorRT swallows a KeyboardInterrupt that is raised in one of its callbacks.
    with ThreadPoolExecutor(1, "tensorrt-build") as pool:
        try:
            building = pool.submit(lambda: builder.build_serialized_network(network, config))
            while wait([building], _TELL_EVERY_S).not_done:
                progress = f"{now_s() - started_s:.0f} s: {_describe(monitor.phases.copy())}"
                tell_followers(f"{_BUILDING}, {progress}")
                if now_s() - printed_s >= _PRINT_EVERY_S:
                    printed_s = now_s()
                    _say(f"  {progress}")
        finally:
            monitor.wanted = False
    plan = building.result()
    if plan is None:
        raise _refusal(take_reason(trt))
    _say(f"built the engine in {now_s() - started_s:.0f} s")
    return bytes(plan), _serialised(timing_cache) if timing_cache else b""


def _attach_timings(config: tensorrt.IBuilderConfig, timings: bytes) -> tensorrt.ITimingCache | None:
    """None if TensorRT refuses them, as it does those of another GPU. They only save time."""
    timing_cache = config.create_timing_cache(timings)
    return timing_cache if timing_cache is not None and config.set_timing_cache(timing_cache, False) else None


def _serialised(timing_cache: tensorrt.ITimingCache) -> bytes:
    return bytes(timing_cache.serialize() or b"")


def _parser_reason(parser: tensorrt.OnnxParser) -> str:
    error: tensorrt.ParserError = parser.get_error(0)
    node = f"node {error.node_name()}: " if error.node() >= 0 else ""
    return node + first_line(Exception(error.desc()))


def _refusal(reason: str) -> InputError:
    return InputError(f"TensorRT cannot build it ({reason}); export it again without NMS, or try another back end")


def _describe(phases: dict[str, list[int]]) -> str:
    return " > ".join(f"{name} {done}/{steps}" for name, (done, steps) in phases.items()) or "working"


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _monitor(trt: Any) -> Any:
    class Monitor(trt.IProgressMonitor):
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.wanted = True
            self.phases: dict[str, list[int]] = {}  # steps done and in all, outermost first

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            self.phases[phase_name] = [0, num_steps]

        def step_complete(self, phase_name: str, step: int) -> bool:
            if steps := self.phases.get(phase_name):
                steps[0] = step + 1
            return self.wanted

        def phase_finish(self, phase_name: str) -> None:
            self.phases.pop(phase_name, None)

    return Monitor()
