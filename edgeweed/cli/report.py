"""`edgeweed report`."""

import contextlib
import json as json_text
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeweed.cli.options import Json, Recorded
from edgeweed.cli.output import print_json
from edgeweed.core.errors import InputError

if TYPE_CHECKING:
    from edgeweed.recording.facts import Facts

_GEOJSON_START = b'{"generator": "edgeweed report", '


def report(
    recording: Recorded,
    out: Annotated[Path | None, typer.Option(help="The HTML page.  [default: the run's name, here]")] = None,
    litres_ha: Annotated[
        float | None, typer.Option(min=0, max=1e5, help="Your broadcast rate, for litres saved.")
    ] = None,
    json: Json = False,
) -> None:
    """Write a recorded run's maps and figures as one page, and with GNSS as GeoJSON too."""
    from edgeweed.recording.facts import Facts
    from edgeweed.recording.reader import Recording
    from edgeweed.recording.replay import first_config
    from edgeweed.recording.report import figures

    run = Recording(recording)
    check_page_out(out := out or Path(f"{run.name}.html"))
    facts = Facts(first_config(run)).read(run)
    about = f"Started {run.started}, by the robot's clock." + (" The recording is cut off." if run.cut_short else "")
    written = write_report(run.name, about, facts, out, litres_ha)
    if json:
        print_json({"run": run.name, **figures(facts, litres_ha), **written})
    else:
        print(f"Wrote {out}" + (f" and {written['geojson']}" if written["geojson"] else "; with no GNSS, no GeoJSON"))


def check_page_out(out: Path) -> None:
    """Only an earlier report may be replaced."""
    from edgeweed.recording.report import is_report

    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise InputError(f"{out} is not the name of a page; give one that ends in .html")
    for path in (out, out.with_suffix(".geojson")):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if (start := file.read(1000)) and not (is_report(start) or start.startswith(_GEOJSON_START)):
                raise InputError(f"{path} exists and is not an earlier report; choose another name")


def write_report(title: str, about: str, facts: "Facts", out: Path, litres_ha: float | None) -> dict[str, Any]:
    from edgeweed.core.folders import write_whole
    from edgeweed.recording.geo import geojson, place
    from edgeweed.recording.report import page

    patches, beside = place(facts), out.with_suffix(".geojson")
    write_whole(out, page(title, about, facts, patches, litres_ha).encode(errors="replace"))
    if patches:
        write_whole(beside, _GEOJSON_START + json_text.dumps(geojson(patches, facts.stretches)).encode()[1:])
    return {"page": str(out), "geojson": str(beside) if patches else None}
