"""Options that several verbs share."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from edgeweed.perception.perceiver import Perceiver

log = logging.getLogger(__name__)

Json = Annotated[bool, typer.Option("--json", help="Print JSON only.")]
Recorded = Annotated[Path, typer.Argument(help="Any .mcap file of a run, or a folder for its newest run.")]
Model = Annotated[Path | None, typer.Option(help="An ONNX file, a .safetensors checkpoint, or starter.")]
Mode = Annotated[str | None, typer.Option(help="model (the default with --model), green or indirect.")]
Crop = Annotated[str | None, typer.Option(metavar="NAMES", help="Classes to protect, separated by commas.")]
Weed = Annotated[str | None, typer.Option(metavar="NAMES", help="Classes to treat.")]
Soil = Annotated[str | None, typer.Option(metavar="NAMES", help="Classes that are background.")]
Ignore = Annotated[str | None, typer.Option(metavar="NAMES", help="Classes that are neither learnt nor scored.")]
Unused = Annotated[str | None, typer.Option(metavar="NAMES", help="Classes that are neither treated nor protected.")]
Backend = Annotated[
    str | None, typer.Option(help="auto (the default), cpu, onnxruntime, openvino, cuda, tensorrt or torch.")
]
Classes = Annotated[str | None, typer.Option(metavar="NAMES", help="All classes in order, if the file names none.")]
Layout = Annotated[str | None, typer.Option(help="raw, v5, final or semantic, if the file is ambiguous.")]
Conf = Annotated[float | None, typer.Option(help="The least confidence.  [default: 0.25]")]
Iou = Annotated[float | None, typer.Option(help="The overlap at which NMS merges boxes.  [default: 0.7]")]
ViewWidth = Annotated[float | None, typer.Option(help="Ground across a photo, to scale sizes in mm.")]
Host = Annotated[str | None, typer.Option(help="Any other address needs a token.  [default: 127.0.0.1]")]
Port = Annotated[int | None, typer.Option(help="0 takes any that is free.  [default: 8080]")]
Token = Annotated[
    str | None, typer.Option(envvar="EDGEWEED_TOKEN", help="Other users can see options, so prefer the variable.")
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that each default stays in one place."""
    return {name: value for name, value in options.items() if value is not None}


def warn_of_unstated(see: "Perceiver") -> None:
    if see.unstated_classes and see.settings.mode == "model":
        log.warning(
            "no role for %s, so never treated; use --crop and --weed, or --ignore", ", ".join(see.unstated_classes)
        )
