"""A model's file with its manifest and roles, and the graphs that are made from it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx

from edgeweed.backends.choose import CPU_BACKENDS, resolve_backend, start_backend
from edgeweed.backends.runner import Runner
from edgeweed.config.perception import PerceptionSettings, is_starter
from edgeweed.core.errors import InputError
from edgeweed.core.extras import need_torch
from edgeweed.core.vision.manifest import Layout, Manifest
from edgeweed.graphs.editor import Editor
from edgeweed.graphs.fuse_input import fuse_input
from edgeweed.graphs.health import add_health
from edgeweed.graphs.metadata import read_manifest, refuse_restating
from edgeweed.graphs.read import CHECKPOINT_SUFFIX, read_model
from edgeweed.graphs.select import DEFAULT_TOP_K, main_output, select_candidates, select_classes
from edgeweed.graphs.simplify import simplify
from edgeweed.perception.layout import identify_layout
from edgeweed.perception.roles import Roles, assign_roles
from edgeweed.perception.starter import starter_file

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
    start_torch: Callable[[tuple[int, int], int], Runner] | None = None  # for a checkpoint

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
            # INT8 kernels differ between libraries, so the one that the gate checked is kept, with no race.
            if name == "cpu" and build and build.precision == "int8" and build.gate.backend in CPU_BACKENDS:
                log.info("back end: %s", name := build.gate.backend)
            return name
        if name not in ("auto", "torch"):
            raise InputError(f"{self.path} is a checkpoint, which {name} cannot run; run `edgeweed export` on it first")
        from edgeweed.backends.torch_runner import torch_device

        log.info("back end: torch (%s)", torch_device())
        return "torch"

    def torch_runner(self, size: tuple[int, int], threads: int) -> Runner:
        """Its outputs are in `layout`."""
        assert self.start_torch is not None
        return self.start_torch(size, threads)

    def graph(self, size: tuple[int, int]) -> Graph:
        """The quickest form to make, for a CPU."""
        if build := self.manifest.build:
            return Graph(self.model, self.layout, build.raw_output)
        model = fuse_input(self.model, *size)
        raw_output = main_output(Editor(model, "")).name if self.layout == "raw" else None
        if self.layout == "semantic":
            model = select_classes(model, size, self.roles.rival_crops)
        return Graph(add_health(model), self.layout, raw_output)

    def static_graph(self, size: tuple[int, int], top_k: int = DEFAULT_TOP_K, fold: bool = True) -> Graph:
        """Simplified, with fixed shapes and a small result: the form for a GPU, and for lower precisions."""
        if self.manifest.build:
            return self.graph(size)
        model, layout = simplify(fuse_input(self.model, *size, fold)), self.layout
        raw_output = main_output(Editor(model, "")).name if layout == "raw" else None
        if layout == "semantic":
            model = select_classes(model, size, self.roles.rival_crops)
        elif layout != "final":
            model, layout = select_candidates(model, layout, len(self.manifest.classes), top_k), "candidates"
        return Graph(add_health(model), layout, raw_output)


def open_model(path: Path, settings: PerceptionSettings) -> ModelFile:
    if path.suffix.lower() == CHECKPOINT_SUFFIX:
        return _open_checkpoint(path, settings)
    model = read_model(starter_file(resolve_backend(settings.backend)) if is_starter(path) else path)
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
