"""A model's file with its manifest and roles, and the graphs that are made from it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import onnx

from edgeweed.backends.choose import CPU_BACKENDS, GPU_BACKENDS, resolve_backend, start_backend
from edgeweed.backends.runner import Runner
from edgeweed.config.perception import PerceptionSettings, is_starter
from edgeweed.core.errors import InputError
from edgeweed.core.extras import need_torch
from edgeweed.core.vision.manifest import Layout, Manifest, Precision
from edgeweed.graphs.editor import Editor
from edgeweed.graphs.fp16 import to_fp16
from edgeweed.graphs.fuse_input import fuse_input
from edgeweed.graphs.health import add_health
from edgeweed.graphs.metadata import read_manifest, refuse_restating
from edgeweed.graphs.read import CHECKPOINT_SUFFIX, read_model
from edgeweed.graphs.select import DEFAULT_TOP_K, main_output, select_candidates, select_classes
from edgeweed.graphs.simplify import simplify
from edgeweed.perception.layout import identify_layout
from edgeweed.perception.other_formats import refuse_other_formats
from edgeweed.perception.roles import Roles, assign_roles
from edgeweed.perception.starter import FLOAT_FILE, INT8_FILE, starter_precision

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Graph:
    """A model that takes uint8 pixels of one size, and whose last output is its health."""

    model: onnx.ModelProto
    layout: Layout
    raw_output: str | None  # the tensor with the raw layout, if there is one


@dataclass(frozen=True)
class ModelFile:
    path: Path
    model: onnx.ModelProto  # empty for a checkpoint
    manifest: Manifest
    roles: Roles
    layout: Layout
    start_torch: Callable[[tuple[int, int], int, bool], Runner] | None = None  # for a checkpoint
    torch_may_use_gpu: bool = True
    to_half: bool = False  # it is FP32, and is known to lose nothing in FP16

    @property
    def size(self) -> tuple[int, int]:
        return self.manifest.height_px, self.manifest.width_px

    def backend(self, name: str) -> str:
        """The back end that a setting means for this file."""
        if self.start_torch is None:
            if name == "torch":
                raise InputError(
                    f"{self.path} is ONNX; give the torch back end a checkpoint, or choose the back end auto"
                )
            name, build = resolve_backend(name), self.manifest.build
            if name in GPU_BACKENDS:
                log.info("back end: %s (%s)", name, self.precision.upper())
            # INT8 kernels differ between libraries, so the one that the gate checked is kept, with no race.
            if name == "cpu" and build and build.precision == "int8" and build.gate.backend in CPU_BACKENDS:
                log.info("back end: %s", name := build.gate.backend)
            return name
        if name not in ("auto", "torch"):
            raise InputError(f"{self.path} is a checkpoint, which {name} cannot run; run `edgeweed export` on it first")
        log.info("back end: torch (%s)", f"FP16 on {gpu}" if (gpu := self.torch_gpu()) else "FP32 on the CPU")
        return "torch"

    def torch_gpu(self) -> str | None:
        """The name of the GPU that a checkpoint runs on, if it runs on one."""
        if not (self.start_torch and self.torch_may_use_gpu):
            return None
        from edgeweed.backends.torch_runner import torch_gpu

        return torch_gpu()

    @property
    def precision(self) -> Precision:
        """The lowest that it runs in."""
        if self.torch_gpu():
            return "fp16"
        if any(node.op_type == "DequantizeLinear" for node in self.model.graph.node):
            return "int8"
        has_halves = any(tensor.data_type == onnx.TensorProto.FLOAT16 for tensor in self.model.graph.initializer)
        return "fp16" if has_halves or self.to_half else "fp32"

    def at_one_size(self) -> "ModelFile":
        """A dynamic model, padded to its full size whatever the frame's shape."""
        return replace(self, manifest=self.manifest.model_copy(update={"stride_px": None}))

    def torch_runner(self, size: tuple[int, int], threads: int, on_gpu: bool) -> Runner:
        """Its outputs are in `layout`."""
        assert self.start_torch is not None
        return self.start_torch(size, threads, on_gpu)

    def graph(self, size: tuple[int, int]) -> Graph:
        """The quickest form to make, for a CPU."""
        if build := self.manifest.build:
            return Graph(self.model, self.layout, build.raw_output)
        if self.to_half:
            return self.static_graph(size)
        model = fuse_input(self.model, *size)
        raw_output = main_output(Editor(model, "")).name if self.layout == "raw" else None
        if self.layout == "semantic":
            model = select_classes(model, size, self.roles.rival_crops)
        return Graph(add_health(model), self.layout, raw_output)

    def static_graph(self, size: tuple[int, int], top_k: int = DEFAULT_TOP_K, fold: bool = True) -> Graph:
        """Simplified, with fixed shapes and a small result: the form for a GPU, and for lower precisions."""
        if self.manifest.build:
            return self.graph(size)
        if self.to_half:
            full = replace(self, to_half=False).static_graph(size, top_k, fold=False)
            return replace(full, model=to_fp16(full.model, ()))
        model, layout = simplify(fuse_input(self.model, *size, fold)), self.layout
        raw_output = main_output(Editor(model, "")).name if layout == "raw" else None
        if layout == "semantic":
            model = select_classes(model, size, self.roles.rival_crops)
        elif layout != "final":
            model, layout = select_candidates(model, layout, len(self.manifest.classes), top_k), "candidates"
        return Graph(add_health(model), layout, raw_output)


def open_model(path: Path, settings: PerceptionSettings) -> ModelFile:
    if is_starter(path):
        precision = starter_precision(str(path), settings.backend)
        file = _open_onnx(path, read_model(INT8_FILE if precision == "int8" else FLOAT_FILE), settings)
        return replace(file, to_half=precision == "fp16")
    refuse_other_formats(path)
    if path.suffix.lower() == CHECKPOINT_SUFFIX:
        return _open_checkpoint(path, settings)
    return _open_onnx(path, read_model(path), settings)


def _open_onnx(path: Path, model: onnx.ModelProto, settings: PerceptionSettings) -> ModelFile:
    with naming(path):
        manifest = read_manifest(model, settings.classes, settings.layout)
        roles = _roles(manifest, settings)
        if manifest.build and manifest.layout:
            return ModelFile(path, model, manifest, roles, manifest.layout)
        # Declared shapes are unreliable, so the layout is told from a real run.
        size = manifest.height_px, manifest.width_px
        outputs = start_backend("onnxruntime", fuse_input(model, *size).SerializeToString(), settings.threads)[1].run()
        return ModelFile(path, model, manifest, roles, identify_layout(outputs, manifest, *size))


def _open_checkpoint(path: Path, settings: PerceptionSettings) -> ModelFile:
    need_torch()
    from edgeweed.backends.torch_runner import start_torch
    from edgeweed.networks.checkpoint import load_checkpoint
    from edgeweed.networks.conv import fold
    from edgeweed.networks.deployed import describe

    checkpoint = load_checkpoint(path)
    with naming(path):
        refuse_restating(settings.classes, settings.layout)
        network = checkpoint.module()
        manifest = describe(checkpoint, network)
        assert manifest.layout is not None
        roles = _roles(manifest, settings)
        start = partial(start_torch, fold(network), crops=roles.rival_crops)
        return ModelFile(path, onnx.ModelProto(), manifest, roles, manifest.layout, start)


def _roles(manifest: Manifest, settings: PerceptionSettings) -> Roles:
    roles = assign_roles(manifest, settings)
    if settings.mode == "indirect" and "crop" not in roles.by_class:
        names = ", ".join(manifest.classes)
        raise InputError(f'mode "indirect" needs a crop class; name one of {names} with crop (--crop)')
    return roles


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: " + str(error).removeprefix(f"{path}: ")) from None
