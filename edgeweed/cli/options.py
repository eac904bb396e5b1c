"""Options that several verbs share."""

from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON only.")]
Model = Annotated[Path | None, typer.Option(help="An ONNX file, or a .safetensors checkpoint.")]
Mode = Annotated[str | None, typer.Option(help="model (the default with --model), green or indirect.")]
Crop = Annotated[str | None, typer.Option(metavar="NAMES", help="Classes to protect, separated by commas.")]
Weed = Annotated[str | None, typer.Option(metavar="NAMES", help="Classes to treat.")]
Backend = Annotated[
    str | None, typer.Option(help="auto (the default), cpu, onnxruntime, openvino, cuda, tensorrt or torch.")
]
Classes = Annotated[str | None, typer.Option(metavar="NAMES", help="All classes in order, if the file names none.")]
Layout = Annotated[str | None, typer.Option(help="raw, v5, final or semantic, if the file is ambiguous.")]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that each default stays in one place."""
    return {name: value for name, value in options.items() if value is not None}
