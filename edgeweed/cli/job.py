"""`edgeweed job`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgeweed.cli.options import Json
from edgeweed.cli.output import print_json
from edgeweed.core.errors import InputError
from edgeweed.core.folders import explaining_write


def job(
    config: Annotated[Path, typer.Argument(help="The robot's TOML file, with a [field] table.")],
    restart: Annotated[bool, typer.Option("--restart", help="Start the job afresh. The old one is kept.")] = False,
    json: Json = False,
) -> None:
    """Check a field's files, and show how much its job has treated, or start the job afresh."""
    from edgeweed.config.file import load_config
    from edgeweed.field.job_file import JobFile, job_path, set_aside
    from edgeweed.field.job_store import Overview
    from edgeweed.field.limits import FieldLimits

    if (settings := load_config(config).field) is None:
        raise InputError(f"{config} has no [field] table; add one with a boundary, zones to avoid or a job")
    if restart and not settings.job:
        raise InputError(f'{config} names no job; add one under [field], such as job = "north-may"')
    limits, overview, path, kept = FieldLimits(settings), Overview(), job_path(settings), None
    field_m2, zones_m2 = limits.sizes_m2()
    if restart and path.exists():
        with explaining_write(path):
            kept = set_aside(path)
    elif settings.job:
        overview.read(file := JobFile(path, writes=False))
        file.close()
    facts = {
        "field_m2": field_m2,
        "zones_m2": zones_m2,
        "notes": limits.notes,
        "job": settings.job,
        "file": settings.job and str(path),
        "job_m2": overview.treated_m2,
        "kept_as": kept and str(kept),
    }
    print_json(facts) if json else print(*_lines(facts), sep="\n")


def _lines(facts: dict[str, Any]) -> list[str]:
    lines = [f"The field is {_area(facts['field_m2'])}." if facts["field_m2"] else "There is no boundary."]
    if facts["zones_m2"] is not None:
        lines.append(f"Zones cover {_area(facts['zones_m2'])}{' of it' if facts['field_m2'] else ''}.")
    lines += [f"Note: {note}." for note in facts["notes"]]
    if not (name := facts["job"]):
        return [*lines, "There is no job, so treated ground is not remembered."]
    if facts["kept_as"]:
        return [*lines, f'The job "{name}" starts afresh. To undo that, rename {facts["kept_as"]} back.']
    treated = ", ".join(f"{_area(m2)} for {tool}" for tool, m2 in facts["job_m2"].items())
    return [*lines, f'The job "{name}" remembers {treated or "no treated ground yet"}, in {facts["file"]}.']


def _area(m2: float) -> str:
    return f"{m2 / 10_000:,.2f} ha" if m2 >= 1000 else f"{m2:.1f} m²"
