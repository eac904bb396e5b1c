"""`edgeweed init`."""

from pathlib import Path
from typing import Annotated

import typer

from edgeweed.config.templates import template
from edgeweed.core.outputs import create_file


def init(
    config: Annotated[Path, typer.Argument(help="The file to write.")] = Path("robot.toml"),
    preset: Annotated[str | None, typer.Option(help="A known machine: owl (an OpenWeedLocator), or jetson.")] = None,
) -> None:
    """Write a commented config to start from. Without a preset, it drives no valve until you name a board."""
    create_file(config, template(preset).encode(), 0o640)
    print(f"Wrote {config}. Fill in each line marked MEASURE or CHOOSE, then run: edgeweed doctor {config}")
