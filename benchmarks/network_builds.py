"""Take each network through export, FP16 and INT8, TensorRT's lint and a real engine build. Exits with 1 on a miss.

Checkpoints go through `edgeweed build`, with its accuracy gate. With none, the five published networks are given
stand-in weights, and the same rewrites are made with no gate, since an untrained network has no accuracy to keep.
"""

import argparse
import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import onnx

from benchmarks.report import report
from edgeweed.backends.choose import CPU_BACKENDS, start_backend
from edgeweed.compiler.build import BuildOptions, build_model
from edgeweed.compiler.ranges import measure_ranges
from edgeweed.compiler.recipe import PrecisionPlan, Target, uses_half
from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.errors import EdgeweedError
from edgeweed.core.vision.manifest import Precision
from edgeweed.graphs.lint import tensorrt_faults
from edgeweed.graphs.metadata import read_manifest
from edgeweed.graphs.select import DEFAULT_TOP_K
from edgeweed.networks.checkpoint import load_checkpoint, save_checkpoint
from edgeweed.perception.comparison import Comparison
from edgeweed.perception.model_file import open_model
from edgeweed.perception.reference import pattern
from edgeweed.rigs.photos import PEANUT, PUBLISHED
from edgeweed.rigs.rtx import build_with_rtx
from edgeweed.rigs.stand_ins import stand_in
from edgeweed.training.export import export_checkpoint

FORMS: tuple[tuple[Precision, Target], ...] = (("fp16", "gpu"), ("int8", "gpu"), ("int8", "cpu"))
STAND_IN_SIZE = (192, 256)


def export_to(checkpoint: Path, folder: Path) -> Path:
    onnx.save(export_checkpoint(load_checkpoint(checkpoint)).model, path := folder / f"{checkpoint.stem}.onnx")
    return path


def build_export(exported: Path, precision: Precision, target: Target, photos: Path | None) -> Path:
    options = BuildOptions(precision, target, photos, DEFAULT_TOP_K, exported.parent)
    model, _ = build_model(PerceptionSettings(mode="model", model=exported), options)
    onnx.save(model, path := exported.with_name(f"{exported.stem}-{precision}-{target}.onnx"))
    return path


def lower_with_no_gate(exported: Path, precision: Precision, target: Target) -> tuple[onnx.ModelProto, Comparison]:
    """The graph, and how it compares with FP32 on the CPU's back ends, as an engine would be compared."""
    file = open_model(exported, PerceptionSettings(mode="model", model=exported))
    graph = file.static_graph(file.size, fold=not uses_half(precision, target))
    patterns = [pattern(seed) for seed in range(4)]
    plan = PrecisionPlan(graph, measure_ranges(graph.model, patterns, file.manifest), precision, target)
    lowered = plan.apply(plan.fit((), next(iter(plan.hard_swish_options), ()), patterns, file.manifest))

    def run(model: onnx.ModelProto, backend: str) -> list[np.ndarray]:
        runner = start_backend(backend, model.SerializeToString(), 0)[1]
        runner.pixels[0] = pattern(0)[: file.size[0], : file.size[1]]
        return [output.copy() for output in runner.run()]

    comparison, expected = (
        Comparison(file.manifest.classes, graph.layout, file.size, precision),
        run(graph.model, "onnxruntime"),
    )
    for backend in CPU_BACKENDS:
        comparison.add(run(lowered, backend), expected)
    return lowered, comparison


def passed_gate(model: onnx.ModelProto) -> str:
    build = read_manifest(model, (), None).build
    assert build is not None
    scores = ", ".join(f"{name} {value:.3f}" for name, value in build.gate.scores.items())
    return f"passed the gate with {len(build.float_layers)} layers kept in float ({scores})"


def check_engine(name: str, model: onnx.ModelProto) -> bool:
    faults = tensorrt_faults(model)
    clean = report(f"{name}: lint", "; ".join(faults) or "no fault", "no fault", not faults)
    if not importlib.util.find_spec("tensorrt_rtx"):
        return report(f"{name}: engine", "no tensorrt_rtx", "builds", False)
    try:
        engine = build_with_rtx(model.SerializeToString())
    except EdgeweedError as error:
        return report(f"{name}: engine", str(error), "builds", False)
    return report(f"{name}: engine", f"{len(engine) / 1e6:.1f} MB", "builds", bool(engine)) and clean


def check(exported: Path, precision: Precision, target: Target, photos: Path | None) -> bool:
    name, results = f"{exported.stem}, {precision} for a {target.upper()}", []
    try:
        if photos:
            model = onnx.load(build_export(exported, precision, target, photos))
            print(f"{name}: {passed_gate(model)}", flush=True)
        else:
            model, comparison = lower_with_no_gate(exported, precision, target)
            fault = comparison.fault()
            results.append(report(f"{name}: off FP32", fault or "within limits", "within limits", not fault))
        if target == "gpu":
            results.append(check_engine(name, model))
    except EdgeweedError as error:
        return report(name, str(error), "builds", False)
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", nargs="*", type=Path)
    parser.add_argument("--photos", type=Path, default=PEANUT / "images", help="field photos, for checkpoints")
    parser.add_argument("--precision", choices=("fp16", "int8"), help="only this one")
    arguments, results = parser.parse_args(), []
    photos = arguments.photos if arguments.checkpoints else None
    forms = [(precision, target) for precision, target in FORMS if arguments.precision in (None, precision)]
    with tempfile.TemporaryDirectory() as folder:
        for path in arguments.checkpoints or [Path(folder, f"{name}.safetensors") for name in PUBLISHED]:
            if arguments.checkpoints:
                print(path, flush=True)  # every run's checkpoints have the same names
            else:
                save_checkpoint(path, stand_in(path.stem, STAND_IN_SIZE))
            exported = export_to(path, Path(folder))
            results += [check(exported, *form, photos) for form in forms]
    return int(not all(results))


if __name__ == "__main__":
    raise SystemExit(main())
