"""`edgeweed boom`."""

from pathlib import Path
from typing import Annotated

import typer

from edgeweed.cli.options import Json
from edgeweed.cli.output import print_json
from edgeweed.cli.report import check_page_out, is_report
from edgeweed.core.errors import InputError
from edgeweed.core.folders import explaining_write
from edgeweed.core.outputs import OutFolder, create_file

app = typer.Typer(help="Set up a wide boom that several computers share, and report on its work.", no_args_is_help=True)


@app.command()
def write(
    description: Annotated[Path, typer.Argument(help="The whole boom, as docs/wide-boom.md describes it.")],
    out: Annotated[Path, typer.Option(help="A new folder, which gets one folder for each computer.")] = Path("boom"),
) -> None:
    """Write each section's config and key."""
    import tomlkit

    from edgeweed.boom.description import KEY_NAME, section_tables
    from edgeweed.boom.keys import make_keys
    from edgeweed.config.boom import leader_address
    from edgeweed.config.file import read_toml

    sections = section_tables(read_toml(description), str(description))
    boom = sections[0]["boom"]
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} is already there, and may hold a working boom's keys; give another --out")
    host = leader_address(boom["address"]).host
    for number, (tables, key) in enumerate(
        zip(sections, make_keys(len(sections), boom["leader"], host), strict=True), 1
    ):
        with explaining_write(folder := out / f"section-{number}"):
            folder.mkdir(0o700, parents=True)
        head = f"# Section {number} of {len(sections)}, counted from the left. Paths are relative to this file.\n"
        create_file(folder / "robot.toml", (head + tomlkit.dumps(tables)).encode(), 0o640)
        create_file(folder / KEY_NAME, key, 0o600)
    print(
        f"Wrote {out}/section-1 to section-{len(sections)}, counted from the left. Copy each to its own computer, with "
        f"any model or field that it names.\nSection {boom['leader']} leads: it needs the speed source and the address "
        f"{host}. Keep the keys secret, and delete them here once they are copied."
    )


@app.command()
def report(
    recordings: Annotated[
        list[Path], typer.Argument(help="For each section, a run's file, or a folder for its newest.")
    ],
    out: Annotated[Path, typer.Option(help="The HTML page.")] = Path("boom.html"),
    json: Json = False,
) -> None:
    """Join the sections' recordings in one page."""
    from edgeweed.recording.boom_report import BoomReport

    check_page_out(out)
    joined = BoomReport(recordings)
    page = OutFolder(out.parent, is_report).write_all({out.name: joined.page().encode(errors="replace")})[out.name]
    if json:
        print_json(joined.figures() | {"page": str(page)})
    else:
        print(*joined.notices(), f"Wrote {page}", sep="\n")
