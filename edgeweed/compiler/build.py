"""From a user's ONNX file to a built one."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

from edgeweed.compiler.cache import Calibration, Passed, read_cache, write_cache
from edgeweed.compiler.gate import Gate
from edgeweed.compiler.photos import Photos, load_photos
from edgeweed.compiler.progress import progress
from edgeweed.compiler.ranges import measure_ranges
from edgeweed.compiler.recipe import PrecisionPlan, Recipe, Target, uses_half
from edgeweed.compiler.scores import Score
from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.errors import EdgeweedError, InputError, ModelOutputError
from edgeweed.core.vision.manifest import Build, GateResult, Manifest, Precision
from edgeweed.graphs.built import stamp
from edgeweed.graphs.lint import tensorrt_faults
from edgeweed.graphs.read import CHECKPOINT_SUFFIX
from edgeweed.perception.model_file import ModelFile, naming, open_model
from edgeweed.perception.perceiver import ModelPerceiver
from edgeweed.perception.reference import pattern
from edgeweed.perception.roles import Roles

log = logging.getLogger(__name__)

_PATTERNS = 8
_UNGATED = GateResult(photos=0, backend="", scores={})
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


@dataclass(frozen=True)
class _Attempt:
    recipe: Recipe
    backend: str
    scores: list[Score]
    faults: list[str]

    @property
    def misses(self) -> str:
        return ", and ".join(self.faults or (str(score) for score in self.scores if score.shortfall))

    def is_no_worse(self, others: list[Score]) -> bool:
        """Whether it meets each limit, or misses it by no more than another build does."""
        allowed = {other.name: other.shortfall for other in others}
        return not self.faults and all(score.shortfall <= allowed.get(score.name, 0) for score in self.scores)

    def accepted(self, photos: int) -> tuple[Recipe, GateResult]:
        if self.misses:
            log.warning("%s; on these photos that may be chance, so give more of them to be sure", self.misses)
        scores = {score.name: score.value for score in self.scores}
        return self.recipe, GateResult(photos=photos, backend=self.backend, scores=scores)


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
        if cache and photos and not cache.is_measured_on(photos.digest):
            cache = None
        if options.precision == "int8" and not photos and not (cache and key in cache.passed):
            raise InputError("INT8 needs pictures from the field; add --calibration with a folder of photos or a video")
        if cache:
            log.info("using the ranges in %s", path)
        elif options.precision != "fp32":
            images = photos.calibration if photos else _patterns()
            ranges = measure_ranges(self._graph.model, images, self._source.manifest)
            cache = Calibration(photos_sha256=photos.digest if photos else "", ranges=ranges)
        plan = PrecisionPlan(self._graph, cache.ranges if cache else {}, options.precision, options.target)

        if photos:
            recipe, gate = self._through_the_gate(plan, photos)
            if cache:
                write_cache(path, cache.model_copy(update={"passed": cache.passed | {key: Passed.of(recipe, gate)}}))
        elif cache and key in cache.passed:
            recipe, gate = cache.passed[key].recipe(self._graph.model), cache.passed[key].gate
        else:
            see = self._perceiver(self._stamped(plan, recipe := Recipe(), _UNGATED))
            for image in progress(_patterns(), "checking for NaN"):
                see(image)
            gate = GateResult(photos=0, backend=see.backend, scores={})
        built = self._stamped(plan, recipe, gate)
        return built.model, built.manifest

    def _through_the_gate(self, plan: PrecisionPlan, photos: Photos) -> tuple[Recipe, GateResult]:
        precision, manifest = self._options.precision, self._source.manifest
        gate = Gate(photos, self._perceiver(self._source), precision)

        def attempt(float_layers: Sequence[str], hard_swish: Sequence[str] = ()) -> _Attempt:
            recipe = plan.fit(float_layers, hard_swish, photos.calibration, manifest)
            what = f"checking {precision}" + (f" with HardSwish in {len(hard_swish)} layers" if hard_swish else "")
            try:
                see = self._perceiver(self._stamped(plan, recipe, _UNGATED))
                scores = gate.score(see, what)
            except ModelOutputError:
                return _Attempt(recipe, "", [], ["it gives NaN or infinity"])
            return _Attempt(recipe, see.backend, scores, [str(score) for score in scores if score.fails])

        quick = []
        for layers in plan.hard_swish_options:
            quick.append(tried := attempt((), layers))
            if tried.is_no_worse([]):
                return tried.accepted(len(photos.held_out))
            log.info("with that HardSwish, %s", tried.misses)
        ranking: list[str] = []
        exact, kept = attempt(()), 0
        while exact.faults:
            verdict = f"with {kept} of {len(plan.layers)} layers kept in float, {exact.misses}"
            kept = max(1, 2 * kept)
            if 2 * kept > len(plan.layers):  # past half, the lower precision gains too little
                raise EdgeweedError(
                    f"{self._source.path} fails the accuracy gate, so nothing was written: {verdict}; "
                    "build it at a higher precision, or give more varied pictures"
                )
            log.info("%s", verdict)
            ranking = ranking or plan.most_sensitive_first(photos.calibration, manifest)
            exact = attempt(ranking[:kept])
        return next((tried for tried in quick if tried.is_no_worse(exact.scores)), exact).accepted(len(photos.held_out))

    def _perceiver(self, file: ModelFile) -> ModelPerceiver:
        """The runtime's own path. A class with no role counts as weed, so that its loss shows too."""
        roles = Roles(tuple("weed" if role == "other" else role for role in file.roles.by_class), ())
        # OpenVINO would run FP16 in FP32, which hides its rounding.
        exact = file is self._source or uses_half(self._options.precision, self._options.target)
        # A doubted photo has no weed at any precision, and would hide a loss.
        keys = {"backend": "onnxruntime" if exact else "cpu", "picture_checks": "off"}
        return ModelPerceiver(self._settings.model_copy(update=keys), replace(file, roles=roles))

    def _stamped(self, plan: PrecisionPlan, recipe: Recipe, gate: GateResult) -> ModelFile:
        source, graph, model = self._source, self._graph, plan.apply(recipe)
        build = Build(
            precision=self._options.precision,
            target=self._options.target,
            source_sha256=self._sha256,
            float_layers=recipe.float_layers,
            hard_swish_layers=tuple(recipe.curves),
            raw_output=graph.raw_output,
            gate=gate,
        )
        stated = zip(source.manifest.classes, source.roles.by_class, strict=True)
        roles = {name: role for name, role in stated if name not in source.roles.unstated}
        manifest = source.manifest.model_copy(update={"roles": roles, "layout": graph.layout, "build": build})
        stamp(model, manifest)
        return ModelFile(source.path, model, manifest, source.roles, graph.layout)


def _patterns() -> list[np.ndarray]:
    return [pattern(seed) for seed in range(_PATTERNS)]
