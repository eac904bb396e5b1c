"""`edgeweed report`."""

import json as json_text
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeweed.cli.options import Json, Recorded
from edgeweed.cli.output import print_json
from edgeweed.core.errors import InputError
from edgeweed.core.outputs import OutFile, OutFolder

if TYPE_CHECKING:
    from edgeweed.recording.facts import Facts
    from edgeweed.recording.work import ToolWork

_GEOJSON_START = b'{"generator": "edgeweed report", '


def report(
    recording: Recorded,
    out: Annotated[Path | None, typer.Option(help="The HTML page.  [default: the run's name, here]")] = None,
    litres_ha: Annotated[
        float | None, typer.Option(min=0, max=1e5, help="A blanket spray's rate, for a tool with no rate_l_ha.")
    ] = None,
    json: Json = False,
) -> None:
    """Write a recorded run's maps and figures as one page, and with GNSS as GeoJSON too."""
    from edgeweed.recording.facts import Facts
    from edgeweed.recording.headline import doubtful_passes, leads, notices
    from edgeweed.recording.reader import Recording
    from edgeweed.recording.replay import first_config
    from edgeweed.recording.work import figures, work_of

    if litres_ha is not None and math.isnan(litres_ha):
        raise InputError("--litres-ha nan is not a rate; give a number, such as 200")
    run = Recording(recording)
    check_page_out(out := out or Path(f"{run.name}.html"))
    works = work_of(facts := Facts(first_config(run)).read(run))
    written = _write(run.name, "", works, out, litres_ha)
    if json:
        print_json({"run": run.name, **figures(works, litres_ha), **written})
    else:
        beside = f" and {written['geojson']}" if written["geojson"] else "; with no GNSS, no GeoJSON"
        warnings = *notices(facts), *doubtful_passes([work.coverage for work in works])
        print(*warnings, *leads(works), f"Wrote {written['page']}{beside}", sep="\n")


def check_page_out(out: Path) -> None:
    """Only an earlier report may be replaced. Call it before the work, so that a refusal comes at once."""
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise InputError(f"{out} is not the name of a page; give one that ends in .html")
    for path in (out, out.with_suffix(".geojson")):
        OutFile(path, "report", is_report)


def write_report(title: str, notice: str, facts: "Facts", out: Path, litres_ha: float | None) -> dict[str, Any]:
    from edgeweed.recording.work import work_of

    return _write(title, notice, work_of(facts), out, litres_ha)


def _write(title: str, notice: str, works: "list[ToolWork]", out: Path, litres_ha: float | None) -> dict[str, Any]:
    """Without GNSS an earlier report's GeoJSON goes, or it would pass for this run's."""
    from edgeweed.recording.report import page
    from edgeweed.recording.work import geojson

    folder, beside = OutFolder(out.parent, is_report), out.with_suffix(".geojson").name
    map_data = _GEOJSON_START + json_text.dumps(features).encode()[1:] if (features := geojson(works)) else None
    page_data = page(title, notice, works, litres_ha).encode(errors="replace")
    paths = folder.write_all({out.name: page_data, beside: map_data})
    return {"page": str(paths[out.name]), "geojson": str(paths[beside]) if features else None}


def is_report(path: Path) -> bool:
    from edgeweed.recording.markup import PAGE_START

    with path.open("rb") as file:
        return file.read(1000).startswith((PAGE_START.encode(), _GEOJSON_START))
