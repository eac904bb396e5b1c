"""Run a model on every back end that this machine has, check each against the CPU, and time each stage."""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from edgeweed.backends import host
from edgeweed.backends.choose import CPU_BACKENDS
from edgeweed.backends.onnxruntime_guard import check_safe_to_import
from edgeweed.config.perception import STARTER, STARTER_FORMS, PerceptionSettings
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError
from edgeweed.core.extras import need_torch
from edgeweed.core.latency import Histogram, Profile
from edgeweed.core.vision.manifest import Precision
from edgeweed.core.vision.plants import Plants, resize_mask
from edgeweed.doctor.finding import Finding
from edgeweed.perception.model_file import ModelFile, open_model
from edgeweed.perception.perceiver import ModelPerceiver
from edgeweed.perception.roles import Roles

# Lower precisions round differently on each back end, which moves the edge of a mask.
LEAST_IOU: dict[Precision, float] = {"fp32": 0.95, "fp16": 0.95, "int8": 0.8}
_MOST_ROUNDS, _TIMED_FOR_S = 200, 1.0
_CAMERAS = 4

Frames = Sequence[np.ndarray]


def installed_backends() -> list[str]:
    """The GPU's are left out where there is no GPU for them."""
    names = list(CPU_BACKENDS)
    if host.has_nvidia_gpu() and not host.gpus_are_hidden():
        if host.is_jetson() or importlib.util.find_spec("tensorrt"):
            names.append("tensorrt")
        if _onnxruntime_has_cuda():
            names.append("cuda")
    return names + ["torch"] * bool(importlib.util.find_spec("torch"))


def model_findings(path: Path, backends: Sequence[str], frames: Frames) -> Iterator[Finding]:
    """`starter` stands for all its precisions, and each is held to FP32. Any other file is held to itself."""
    forms = [Path(name) for name, precision in STARTER_FORMS.items() if precision] if str(path) == STARTER else [path]
    try:
        first = _open(forms[0])
        on_cpu = _load(first, "onnxruntime") if not first.start_torch else _load(_off_the_gpu(first), "torch")
        expected = [on_cpu(frame) for frame in frames]
    except EdgeweedError as error:
        yield Finding.of_error(f"{path.name} on the CPU", error)
        return
    for file in (first, *map(_open, forms[1:])):
        for backend in backends:
            if (backend == "torch") == bool(file.start_torch):
                yield from _findings(f"{file.path.name} on {backend}", partial(_load, file, backend), frames, expected)
    if str(path) == STARTER and "torch" in backends:
        yield from _findings("starter on torch", lambda: _load(_on_torch(first), "torch"), frames, expected)


def worst_iou(found: Sequence[Plants], expected: Sequence[Plants]) -> float | None:
    """Of weed or crop over all the frames, whichever agrees less. None if there is nothing to compare."""
    ious = []
    for role in ("weed", "crop"):
        pairs = [(getattr(ours, role), getattr(theirs, role)) for ours, theirs in zip(found, expected, strict=True)]
        pairs = [(resize_mask(ours, *theirs.shape[::-1]), theirs) for ours, theirs in pairs]
        if either := sum(np.count_nonzero(ours | theirs) for ours, theirs in pairs):
            ious.append(sum(np.count_nonzero(ours & theirs) for ours, theirs in pairs) / either)
    return min(ious, default=None)


def _findings(
    check: str, load: Callable[[], ModelPerceiver], frames: Frames, expected: list[Plants]
) -> Iterator[Finding]:
    try:
        see = load()
        iou, least = worst_iou([see(frame) for frame in frames], expected), LEAST_IOU[see.precision]
        see.prepare_live(_CAMERAS)
        times = f"{see.precision.upper()} on the {'GPU' if see.on_gpu else 'CPU'}, {_stage_times(see, frames)}"
        if iou is None:
            mend = "give photos of this model's field with --photos"
            yield Finding(check, "unknown", f"neither it nor the CPU found a plant; {times}", mend)
        elif iou < least:
            mend = "do not use this back end with this precision, and send us this report"
            yield Finding(check, "failed", f"IoU with the CPU {iou:.3f}, under {least}; {times}", mend)
        else:
            yield Finding(check, "ok", f"IoU with the CPU {iou:.3f}; {times}")
        if see.on_gpu and see.backend != "cuda":
            yield _together(f"{check}, {_CAMERAS} cameras", see, frames)
    except EdgeweedError as error:
        yield Finding.of_error(check, error)


def _stage_times(see: ModelPerceiver, frames: Frames) -> str:
    stages, whole = Profile(), Histogram()
    for index in _rounds():
        started_s = now_s()
        stages.add(see(frames[index % len(frames)]).stages_s)
        whole.add(now_s() - started_s)
    del stages.stages["checks"]  # they are off
    medians = ", ".join(f"{stage} {summary['p50']:.2f}" for stage, summary in stages.summary_ms().items())
    return "{p50:.2f} ms a frame, p99 {p99:.2f} ".format(**whole.summary_ms()) + f"({medians})"


def _together(check: str, see: ModelPerceiver, frames: Frames) -> Finding:
    """Frames that are on the GPU at once must each get their own result."""
    in_turn, at_once, results = Histogram(), Histogram(), []
    for index in _rounds():
        batch = [frames[(index + camera) % len(frames)].view() for camera in range(_CAMERAS)]
        for times, launched in ((in_turn, []), (at_once, batch)):
            started_s = now_s()
            for frame in launched:
                see.launch(frame)
            results.append([see(frame) for frame in batch])
            times.add(now_s() - started_s)
        if (iou := worst_iou(results.pop(), results.pop())) is not None and iou < LEAST_IOU["fp32"]:
            found = f"frames that share the GPU get other results (IoU {iou:.3f})"
            return Finding(check, "failed", found, "use one camera on this back end, and send us this report")
    in_turn_ms, at_once_ms = (times.summary_ms()["p50"] for times in (in_turn, at_once))
    return Finding(check, "ok", f"the same results in {at_once_ms:.2f} ms at once, and {in_turn_ms:.2f} ms in turn")


def _rounds() -> Iterator[int]:
    end_s = now_s() + _TIMED_FOR_S
    for index in range(_MOST_ROUNDS):
        yield index
        if now_s() > end_s:
            return


def _settings(path: Path, backend: str) -> PerceptionSettings:
    # A doubted picture has no weed on any back end, and would hide a difference.
    keys = {"mode": "model", "model": path, "backend": backend, "picture_checks": "off"}
    return PerceptionSettings.model_validate(keys)


def _open(path: Path) -> ModelFile:
    """As a GPU pads it. A class with no role counts as weed, so that it is compared too."""
    file = open_model(path, _settings(path, "onnxruntime")).at_one_size()
    return replace(file, roles=Roles(tuple("weed" if role == "other" else role for role in file.roles.by_class), ()))


def _load(file: ModelFile, backend: str) -> ModelPerceiver:
    return ModelPerceiver(_settings(file.path, backend), file)


def _off_the_gpu(file: ModelFile) -> ModelFile:
    return replace(file, torch_may_use_gpu=False)


def _on_torch(file: ModelFile) -> ModelFile:
    need_torch()
    from edgeweed.backends.torch_runner import start_torch
    from edgeweed.networks.plain_convolutions import PlainConvolutions

    return replace(file, start_torch=partial(start_torch, PlainConvolutions(file.model), crops=file.roles.rival_crops))


def _onnxruntime_has_cuda() -> bool:
    try:
        check_safe_to_import()
    except EdgeweedError:
        return False  # the CPU's own row says why
    import onnxruntime

    return "CUDAExecutionProvider" in onnxruntime.get_available_providers()
