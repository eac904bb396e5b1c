"""`edgeweed export`."""

from pathlib import Path
from typing import Annotated

import typer

from edgeweed.cli.options import Json
from edgeweed.cli.output import model_out, print_json
from edgeweed.core.extras import need_torch


def export(
    checkpoint: Annotated[Path, typer.Argument(help="A .safetensors file that `edgeweed train` wrote.")],
    out: Annotated[Path | None, typer.Option(help="[default: CHECKPOINT.onnx, beside the checkpoint]")] = None,
    size: Annotated[
        str | None, typer.Option(metavar="HxW", help="The input, or only its long side.  [default: as trained]")
    ] = None,
    json: Json = False,
) -> None:
    """Fold a trained network, write it as ONNX, and check that against PyTorch."""
    need_torch()
    from edgeweed.networks.checkpoint import load_checkpoint
    from edgeweed.networks.sizes import parse_size
    from edgeweed.perception.model_file import naming
    from edgeweed.training.export import export_checkpoint

    trained = load_checkpoint(checkpoint)
    height_and_width = None if size is None else parse_size(size, trained.spec, trained.height_px / trained.width_px)
    file = model_out(out or checkpoint.with_suffix(".onnx"), checkpoint, "export")
    with naming(checkpoint):
        exported = export_checkpoint(trained, height_and_width)
    out = file.write(exported.model.SerializeToString())

    manifest = exported.manifest
    if json:
        summary = {"out": str(out), "network": trained.network, "difference": exported.difference}
        print_json(summary | manifest.model_dump(exclude={"build"}))
        return
    print(f"Wrote {out}: {trained.network} at {manifest.height_px}x{manifest.width_px} (height x width)")
    print(f"On a test pattern, it differs from PyTorch by at most {exported.difference:.1e}.")
