"""`edgeweed bench`."""

import io
import logging
from pathlib import Path
from typing import Annotated, Any

import typer

import edgeweed
from edgeweed.cli.options import Backend, Classes, Crop, Json, Layout, Mode, Model, Unused, Weed, given
from edgeweed.cli.output import print_json, print_latency
from edgeweed.cli.signals import until_signalled
from edgeweed.core.errors import EdgeweedError
from edgeweed.core.outputs import OutFolder

log = logging.getLogger(__name__)


def bench(
    model: Model = None,
    images: Annotated[Path | None, typer.Option(help="A folder of photos. The default is a drawn field.")] = None,
    mode: Mode = None,
    crop: Crop = None,
    weed: Weed = None,
    ignore: Unused = None,
    backend: Backend = None,
    classes: Classes = None,
    layout: Layout = None,
    fps: Annotated[float, typer.Option(min=1, max=1000, help="The rate at which frames are offered.")] = 30,
    seconds: Annotated[float, typer.Option(min=1, max=86_400)] = 5,
    bands: Annotated[bool, typer.Option("--bands", help="Infer only on new ground, as run does, at 1.5 m/s.")] = False,
    out: Annotated[Path, typer.Option(help="A folder for the plot.")] = Path("edgeweed-bench"),
    json: Json = False,
) -> None:
    """Measure each stage's latency in the live pipeline. With no model or mode, it runs starter."""
    from edgeweed.config.perception import STARTER
    from edgeweed.sim.bench import bench_images, run_bench

    frames = bench_images(images)
    if model is None and mode is None:
        model = Path(STARTER)
    see = edgeweed.load(
        model, **given(mode=mode, crop=crop, weed=weed, ignore=ignore, backend=backend, classes=classes, layout=layout)
    )
    folder = OutFolder(out)
    result = run_bench(see, frames, fps, seconds, until_signalled(), bands)
    result["model"] = model.name if model else mode
    if result["fault"] or not result["frames"]:
        raise EdgeweedError(result["fault"] or "no frame got through in that time; give more --seconds")
    where = "" if result["backend"] == "none" else f" on {result['backend']}"
    title = (
        f"{result['model']}{where}, {result['width']}x{result['height']} at {fps:g} fps: "
        f"{result['frames']} frames, {result['frames_dropped']} dropped"
    ) + (f", {result['frames_in_bands']} in bands" if bands else "")
    if json:
        print_json(result)
    else:
        print(title)
        print_latency(result["latency_ms"])
    log.info("plot: %s", folder.write("latency.png", _plot(title, result["latency_ms"])))


def _plot(title: str, stages: dict[str, Any]) -> bytes:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.5 + 0.4 * len(stages)), layout="constrained")
    axes = figure.subplots()
    for percentile, colour in (("max", "#d9e8d2"), ("p99", "#a9cf9b"), ("p95", "#68ab5c"), ("p50", "#25702c")):
        bars = axes.barh(list(stages), [stage[percentile] for stage in stages.values()], color=colour, label=percentile)
        if percentile == "max":
            axes.bar_label(bars, [f"p50 {stage['p50']:.2f}" for stage in stages.values()], padding=4, fontsize=8)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.set_xlabel("ms")
    axes.set_title(title, fontsize=10, parse_math=False)
    figure.legend(loc="outside right center", reverse=True)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return png.getvalue()
