"""`edgeweed build`."""

import logging
from pathlib import Path
from typing import Annotated, Any, cast

import typer

import edgeweed
from edgeweed.cli.options import Classes, Crop, Json, Layout, Unused, Weed, given
from edgeweed.cli.output import model_out, print_json
from edgeweed.core.errors import InputError, suggest

log = logging.getLogger(__name__)


def build(
    model: Annotated[Path, typer.Argument(help="An ONNX file, from `edgeweed export` or another trainer.")],
    precision: Annotated[
        str | None, typer.Option(help="fp32, fp16 or int8.  [default: fp16 for a GPU, else fp32]")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(help="Photos, a labelled set, a video or a recording from the field.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="[default: MODEL-PRECISION.onnx, beside the model]")] = None,
    target: Annotated[str | None, typer.Option(help="cpu or gpu.  [default: gpu where TensorRT can run]")] = None,
    crop: Crop = None,
    weed: Weed = None,
    ignore: Unused = None,
    classes: Classes = None,
    layout: Layout = None,
    top_k: Annotated[
        int | None, typer.Option(help="Candidates kept for each frame, before NMS.  [default: 1024]")
    ] = None,
    cache: Annotated[
        Path | None, typer.Option(help="The folder for ranges and fitted weights.  [default: calibration/]")
    ] = None,
    json: Json = False,
) -> None:
    """Make the fastest form of a model that keeps its accuracy, and its TensorRT engines where there is a GPU."""
    from edgeweed.backends.choose import resolve_backend
    from edgeweed.backends.cuda_driver import USE_THE_CPU
    from edgeweed.compiler.build import BuildOptions, build_model
    from edgeweed.config.perception import PerceptionSettings, is_starter
    from edgeweed.core.folders import calibration_folder
    from edgeweed.core.settings import validate
    from edgeweed.graphs.lint import MAX_TOP_K
    from edgeweed.graphs.select import DEFAULT_TOP_K
    from edgeweed.perception.starter import FLOAT_FILE

    target = target and _one_of("--target", target, "cpu", "gpu")
    try:
        has_gpu = target != "cpu" and resolve_backend("auto") == "tensorrt"
    except InputError as error:
        if not target:
            raise InputError(f"{str(error).removesuffix(USE_THE_CPU)}give --target") from None
        log.warning("no engine will be built here: %s", error)
        has_gpu = False
    target = target or ("gpu" if has_gpu else "cpu")
    precision = _one_of("--precision", precision or ("fp16" if target == "gpu" else "fp32"), "fp32", "fp16", "int8")
    if top_k is not None and not 1 <= top_k <= MAX_TOP_K:
        raise InputError(f"--top-k {top_k} is not possible; give 1 to {MAX_TOP_K}, which is TensorRT's limit")
    out = out or model.with_name(f"{model.stem}-{precision}.onnx")
    model = FLOAT_FILE if is_starter(model) else model
    file = model_out(out, model, "build")
    keys = given(mode="model", model=model, crop=crop, weed=weed, ignore=ignore, classes=classes, layout=layout)
    options = BuildOptions(
        cast(Any, precision), cast(Any, target), calibration, top_k or DEFAULT_TOP_K, cache or calibration_folder()
    )
    built, manifest = build_model(validate(PerceptionSettings, keys), options)
    out = file.write(built.SerializeToString())
    if has_gpu:
        edgeweed.load(out, backend="tensorrt").compile_bands()  # builds and checks every engine that a run needs

    assert manifest.build is not None
    if json:
        print_json({"out": str(out)} | manifest.model_dump(exclude={"build": {"reference"}}))
        return
    gate, kept = manifest.build.gate, len(manifest.build.float_layers)
    print(f"Wrote {out}: {precision} for a {target.upper()}" + (f", with {kept} layers kept in float" if kept else ""))
    if not gate.photos:
        print(
            "Checked for overflow and NaN on test patterns only. Add --calibration to compare it with FP32 on photos."
        )
        return
    print(f"Agreement with FP32 on {gate.photos} pictures that calibration did not see, on {gate.backend}:")
    for name, score in gate.scores.items():
        print(f"  {name:<36}{score:.4f}")


def _one_of(option: str, value: str, *choices: str) -> str:
    if value.lower() not in choices:
        raise InputError(f"{option} {value} is not known; {suggest(value, choices)}")
    return value.lower()
