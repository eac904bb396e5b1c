"""`edgeweed init`."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from edgeweed.core.outputs import create_file

_TEMPLATE = Path(__file__).parents[1] / "config/robot.toml"


def init(config: Annotated[Path, typer.Argument(help="The file to write.")] = Path("robot.toml")) -> None:
    """Write a commented config to start from. It drives no valve until you name a board."""
    text = _TEMPLATE.read_text(encoding="utf-8").replace("{token}", secrets.token_hex(12))
    create_file(config, text.encode(), 0o640)
    print(f"Wrote {config}. Fill in each line marked MEASURE or CHOOSE, then run: edgeweed doctor {config}")
