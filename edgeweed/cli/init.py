"""`edgeweed init`."""

import os
import secrets
from pathlib import Path
from typing import Annotated

import typer

from edgeweed.core.errors import InputError, first_line

_TEMPLATE = Path(__file__).parents[1] / "config/robot.toml"


def init(config: Annotated[Path, typer.Argument(help="The file to write.")] = Path("robot.toml")) -> None:
    """Write a commented config to start from. It drives no valve until you name a board."""
    text = _TEMPLATE.read_text(encoding="utf-8").replace("{token}", secrets.token_hex(12))
    try:
        with open(config, "x", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o640)) as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{config} exists, and was left as it is; give another file's name") from None
    except OSError as error:
        raise InputError(f"cannot write {config}: {first_line(error)}; choose a folder that can be written") from None
    print(f"Wrote {config}. Fill in each line marked MEASURE or CHOOSE, then run: edgeweed doctor {config}")
