"""Default INT8 builds, calibrated on peanut/train, against FP32 on peanut/val. Exits with 1 on a miss.

Run it as `python -m benchmarks.int8 [--target gpu] [MODEL...]`.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import onnx

import edgeweed
from benchmarks.report import report
from edgeweed.compiler.build import BuildOptions, build_model
from edgeweed.compiler.gate import Gate
from edgeweed.compiler.photos import Photos
from edgeweed.compiler.recipe import Target
from edgeweed.config.perception import PerceptionSettings
from edgeweed.graphs.lint import tensorrt_faults
from edgeweed.graphs.select import DEFAULT_TOP_K
from edgeweed.perception.starter import FLOAT_FILE
from edgeweed.rigs.photos import MODEL_NAMES, MODELS, PEANUT, PEANUT_TRAIN, photos, require_shared

SOURCES = {name: MODELS / f"{name}.onnx" for name in MODEL_NAMES} | {"starter": FLOAT_FILE}


def check(name: str, target: Target, folder: Path) -> bool:
    started_s = time.process_time()
    options = BuildOptions("int8", target, PEANUT_TRAIN, DEFAULT_TOP_K, folder)
    model, manifest = build_model(PerceptionSettings(mode="model", model=SOURCES[name]), options)
    assert manifest.build
    onnx.save(model, built := folder / f"{name}-{target}.onnx")
    print(
        f"{name}: built in {time.process_time() - started_s:.0f} CPU seconds, with HardSwish in "
        f"{len(manifest.build.hard_swish_layers)} layers and {len(manifest.build.float_layers)} kept in float"
    )
    faults = tensorrt_faults(model)
    met = [report("  TensorRT's lint", "; ".join(faults) or "no fault", "no fault", not faults)]
    paths, images = map(list, zip(*photos(PEANUT), strict=True))
    fp32 = edgeweed.load(SOURCES[name], backend="onnxruntime", picture_checks="off")
    int8 = edgeweed.load(built, backend=manifest.build.gate.backend, picture_checks="off")
    for score in Gate(Photos(PEANUT, [], images, paths, ""), fp32, "int8").score(int8, "scoring"):
        met.append(report(f"  {score.name}", f"{score.value:.4f}", f"{score.limit}", not score.shortfall, name))
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(SOURCES), help=", ".join(SOURCES))
    parser.add_argument("--target", choices=("cpu", "gpu"), default="cpu")
    arguments = parser.parse_args()
    require_shared()
    logging.basicConfig(format="%(message)s")
    with tempfile.TemporaryDirectory() as folder:
        met = [check(name, arguments.target, Path(folder)) for name in arguments.models]
    return int(not all(met))


if __name__ == "__main__":
    raise SystemExit(main())
