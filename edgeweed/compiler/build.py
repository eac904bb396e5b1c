"""From a user's ONNX file to a built one."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

from edgeweed.compiler.gate import DOUBT, compare, give_the_doubt, is_nearly_as_good, shortfalls
from edgeweed.compiler.photos import Photos, load_photos
from edgeweed.compiler.progress import progress
from edgeweed.compiler.ranges import Calibration, Passed, measure_ranges, read_cache, write_cache
from edgeweed.compiler.recipe import PrecisionPlan, Target, uses_half
from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.errors import EdgeweedError, InputError, ModelOutputError
from edgeweed.core.vision.manifest import Build, GateResult, Manifest, Precision
from edgeweed.core.vision.plants import Plants
from edgeweed.graphs.built import stamp
from edgeweed.graphs.lint import tensorrt_faults
from edgeweed.graphs.read import CHECKPOINT_SUFFIX
from edgeweed.perception.model_file import ModelFile, naming, open_model
from edgeweed.perception.perceiver import ModelPerceiver
from edgeweed.perception.reference import pattern
from edgeweed.perception.roles import Roles

log = logging.getLogger(__name__)

_PATTERNS = 8
_LOWERED_TYPES = (onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8, onnx.TensorProto.UINT8)


@dataclass(frozen=True)
class BuildOptions:
    precision: Precision
    target: Target
    photos: Path | None
    top_k: int
    cache_folder: Path


def build_model(settings: PerceptionSettings, options: BuildOptions) -> tuple[onnx.ModelProto, Manifest]:
    """Raises if no form of the model passes the gate."""
    assert settings.model is not None
    if settings.model.suffix.lower() == CHECKPOINT_SUFFIX:
        raise InputError(f"{settings.model} is a checkpoint; run `edgeweed export` on it, and build the ONNX file")
    source = open_model(settings.model, settings)
    manifest = source.manifest.model_copy(update={"stride_px": None})  # a built file has one size
    photos = load_photos(options.photos, manifest) if options.photos else None
    with naming(source.path):
        return _Builder(replace(source, manifest=manifest), settings, options, photos).build()


class _Builder:
    def __init__(
        self, source: ModelFile, settings: PerceptionSettings, options: BuildOptions, photos: Photos | None
    ) -> None:
        if source.manifest.build:
            raise InputError("it has been built already; give the file that it was built from")
        if options.precision != "fp32" and any(w.data_type in _LOWERED_TYPES for w in source.model.graph.initializer):
            raise InputError("it is FP16 or INT8 already; export it in FP32, and build that")
        self._source, self._settings, self._options, self._photos = source, settings, options, photos
        self._sha256 = hashlib.sha256(source.path.read_bytes()).hexdigest()
        fold = not uses_half(options.precision, options.target)
        self._graph = source.static_graph(source.size, options.top_k, fold)
        # The two forms feed the first layer differently, so one's ranges do not fit the other.
        self._cache_path = options.cache_folder / f"{self._sha256[:16]}-{'bytes' if fold else 'scaled'}.json"
        if options.target == "gpu" and (faults := tensorrt_faults(self._graph.model)):
            raise InputError(f"TensorRT cannot run it: {faults[0]}; export it without nms=True, or build --target cpu")

    def build(self) -> tuple[onnx.ModelProto, Manifest]:
        options, photos = self._options, self._photos
        path, key = self._cache_path, f"{options.precision} {options.target}"
        cache = read_cache(path, self._graph.model) if options.precision != "fp32" else None
        if cache and photos and cache.photos_sha256 != photos.digest:
            cache = None
        if options.precision == "int8" and not photos and not (cache and key in cache.passed):
            raise InputError("INT8 needs pictures from the field; add --calibration with a folder of photos or a video")
        if cache:
            log.info("using the ranges in %s", path)
        elif options.precision != "fp32":
            images = photos.calibration if photos else _patterns()
            ranges = measure_ranges(self._graph.model, images, self._source.manifest)
            cache = Calibration(photos_sha256=photos.digest if photos else "", ranges=ranges)
        recipe = PrecisionPlan(self._graph, cache.ranges if cache else {}, options.precision, options.target)

        if photos:
            passed = self._through_the_gate(recipe, photos)
            if cache:
                write_cache(path, cache.model_copy(update={"passed": cache.passed | {key: passed}}))
        elif cache and key in cache.passed:
            passed = cache.passed[key]
        else:
            backend, _ = self._perceive(self._stamped(recipe.apply(()), _UNGATED), _patterns(), "checking for NaN")
            passed = Passed(gate=GateResult(photos=0, backend=backend, scores={}))
        built = self._stamped(recipe.apply(passed.float_layers, passed.hard_swish_layers), passed)
        return built.model, built.manifest

    def _through_the_gate(self, recipe: PrecisionPlan, photos: Photos) -> Passed:
        _, expected = self._perceive(self._source, photos.held_out, "running FP32")
        if not compare(expected, expected):
            raise InputError("it finds no plants in these pictures, so nothing can be checked; give some with plants")

        def attempt(float_layers: list[str], hard_swish: Sequence[str] = ()) -> tuple[Passed, list[str]]:
            candidate = self._stamped(recipe.apply(float_layers, hard_swish), _UNGATED)
            what = f"checking {self._options.precision}" + (
                f" with HardSwish in {len(hard_swish)} layers" if hard_swish else ""
            )
            try:
                backend, found = self._perceive(candidate, photos.held_out, what)
                if not hard_swish and shortfalls(compare(found, expected), self._options.precision):
                    # Among few photos, one large box that crosses the threshold by a hair would fail any build.
                    edges = [self._perceive(candidate, photos.held_out, what, shift)[1] for shift in (DOUBT, -DOUBT)]
                    found = list(map(give_the_doubt, edges[0], edges[1], expected))
            except ModelOutputError:
                return _UNGATED, ["it gives NaN or infinity"]
            gate = GateResult(photos=len(expected), backend=backend, scores=compare(found, expected))
            passed = Passed(float_layers=tuple(float_layers), hard_swish_layers=tuple(hard_swish), gate=gate)
            return passed, shortfalls(gate.scores, self._options.precision)

        ranking: list[str] = []
        kept = 0
        while True:
            exact, faults = attempt(ranking[:kept])
            for layers in () if faults else recipe.hard_swish_options:
                quick, quick_faults = attempt(ranking[:kept], layers)
                if not quick_faults and is_nearly_as_good(quick.gate.scores, exact.gate.scores):
                    return quick
            if not faults:
                return exact
            verdict = f"with {kept} of {len(recipe.layers)} layers kept in float, {', and '.join(faults)}"
            kept = max(1, 2 * kept)
            if 2 * kept > len(recipe.layers):  # past half, the lower precision gains too little
                raise EdgeweedError(
                    f"{self._source.path} fails the accuracy gate, so nothing was written: {verdict}; "
                    "build it at a higher precision, or give more varied pictures"
                )
            log.info("%s", verdict)
            ranking = ranking or recipe.most_sensitive_first(photos.calibration, self._source.manifest)

    def _perceive(
        self, file: ModelFile, images: Sequence[np.ndarray], what: str, conf_shift: float = 0
    ) -> tuple[str, list[Plants]]:
        """Through the runtime's own path. A class with no role counts as weed, so that its loss shows too."""
        roles = Roles(tuple("weed" if role == "other" else role for role in file.roles.by_class), ())
        # OpenVINO would run FP16 in FP32, which hides its rounding.
        exact = file is self._source or uses_half(self._options.precision, self._options.target)
        keys = {"backend": "onnxruntime" if exact else "cpu", "conf": self._settings.conf + conf_shift}
        # A doubted photo has no weed at any precision, and would hide a loss.
        settings = self._settings.model_copy(update=keys | {"picture_checks": "off"})
        see = ModelPerceiver(settings, replace(file, roles=roles))
        return see.backend, [see(image) for image in progress(images, what)]

    def _stamped(self, model: onnx.ModelProto, passed: Passed) -> ModelFile:
        source, graph = self._source, replace(self._graph, model=model)
        build = Build(
            precision=self._options.precision,
            target=self._options.target,
            source_sha256=self._sha256,
            float_layers=passed.float_layers,
            hard_swish_layers=passed.hard_swish_layers,
            raw_output=graph.raw_output,
            gate=passed.gate,
        )
        stated = zip(source.manifest.classes, source.roles.by_class, strict=True)
        roles = {name: role for name, role in stated if name not in source.roles.unstated}
        manifest = source.manifest.model_copy(update={"roles": roles, "layout": graph.layout, "build": build})
        stamp(model, manifest)
        return ModelFile(source.path, model, manifest, source.roles, graph.layout)


_UNGATED = Passed(gate=GateResult(photos=0, backend="", scores={}))


def _patterns() -> list[np.ndarray]:
    return [pattern(seed) for seed in range(_PATTERNS)]
