"""One run as one HTML page, which needs no other file and runs no script."""

import base64
import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

from edgeweed.config.coverage import lanes_text
from edgeweed.control.area_accounts import TREATED
from edgeweed.recording.facts import Facts
from edgeweed.recording.geo import Patches
from edgeweed.recording.plots import applied_map, latency_plot, weed_map

_LISTED = 50
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="edgeweed report">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.45 system-ui, sans-serif; color: #111; max-width: 72rem; margin: auto; padding: 1rem; }
h1, td { overflow-wrap: anywhere; } h2 { margin-top: 2rem; } img { max-width: 100%; }
table { border-collapse: collapse; }
th, td { text-align: left; padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid #ccc; }
.figures { display: flex; flex-wrap: wrap; gap: .6rem; } .figures b { display: block; font-size: 1.7rem; }
.figures div { border: 1px solid #999; border-radius: .4rem; padding: .5rem 1rem; }
</style>
"""


def is_report(start: bytes) -> bool:
    return start.startswith(_HEAD[: _HEAD.index("<meta http")].encode())


def figures(facts: Facts, litres_ha: float | None) -> dict[str, Any]:
    areas, seconds = facts.areas, facts.last_unix_s - facts.first_unix_s
    saved_m2 = areas.worked_m2 * (areas.saved_share or 0)
    return {
        "seconds": 0.0 if math.isnan(seconds) else round(seconds, 1),
        "metres": round(facts.metres, 1),
        "worked_m2": round(areas.worked_m2, 3),
        "ground_m2": {outcome: round(m2, 4) for outcome, m2 in areas.area_m2.items()},
        "saved_share": areas.saved_share,
        "saved_litres": None if litres_ha is None else round(saved_m2 / 10_000 * litres_ha, 3),
        "pulses_dropped": facts.late_pulses,
        "gaps": facts.gaps,
    }


def page(title: str, about: str, facts: Facts, patches: Patches | None, litres_ha: float | None) -> str:
    run, total_m2 = figures(facts, litres_ha), sum(facts.areas.area_m2.values())
    headline = {
        "herbicide saved against broadcast": "-" if run["saved_share"] is None else f"{run['saved_share']:.1%}",
        **({} if litres_ha is None else {f"saved at {litres_ha:g} L/ha": f"{run['saved_litres']:.2f} L"}),
        "worked": f"{run['worked_m2']:,.1f} m²",
        "treated": f"{run['ground_m2'].get(TREATED, 0):,.2f} m²",
        "driven": f"{run['metres']:,.1f} m",
        "recorded": _clock(run["seconds"]),
        "late pulses": run["pulses_dropped"],
    }
    cards = "".join(f"<div><b>{_text(value)}</b>{_text(name)}</div>" for name, value in headline.items())
    parts = [_HEAD, f"<title>{_text(title)}</title><h1>{_text(title)}</h1><p>{_text(about)}</p>"]
    parts += [
        f'<div class="figures">{cards}</div>',
        "<p>Worked ground was seen, and passed with the tool free to fire.",
    ]
    if facts.metres:
        parts += ["<h2>Weed distribution</h2>", _picture(weed_map(facts, patches), "Where weeds were found")]
        parts += ["<h2>As applied</h2>", _picture(applied_map(facts, patches), "Where the tool fired")]
        parts += ["<p>This is what the robot ordered. Nothing measures what left the nozzles."]
        outcomes = sorted(facts.areas.area_m2.items(), key=lambda outcome: -outcome[1])
        parts += [_table(("Ground", "m²", "Share"), [(k, f"{m2:,.3f}", f"{m2 / total_m2:.1%}") for k, m2 in outcomes])]
    else:
        parts += ["<p>No ground passed the tool, so there is no map."]
    parts += ["<h2>Untreated stretches</h2>", *_untreated(facts)]
    if facts.latency_ms:
        parts += ["<h2>Latency</h2>", _picture(latency_plot(facts), "Latency over the run, and by stage")]
        columns, stages = ("p50", "p95", "p99", "max"), facts.profile.summary_ms().items()
        parts += [_table(("Stage, ms", *columns), [(k, *(f"{ms[c]:.2f}" for c in columns)) for k, ms in stages])]
    parts += ["<h2>Events</h2>", _table(("Time", "Event"), [(_clock(at_s), text) for at_s, text in facts.events])]
    return "\n".join(parts) + "\n"


def _untreated(facts: Facts) -> list[str]:
    largest = sorted(sorted(facts.stretches, key=lambda each: -each.area_m2)[:_LISTED], key=lambda each: each.start_m)
    rows = [(f"{s.start_m:.1f}", f"{s.end_m:.1f}", lanes_text(s.lanes), f"{s.area_m2:.3f}", s.reason) for s in largest]
    count = f" These are the largest {_LISTED} of {len(facts.stretches)}." if len(facts.stretches) > _LISTED else ""
    return [
        f"<p>Unseen ground, and weeds that were left for any reason but a crop buffer, from 10 cm² up.{count}",
        _table(("From, m", "To, m", "Where", "m²", "Reason"), rows),
        "<p>While the speed is unknown, so is the distance, and only the time is counted.",
        _table(
            ("The tool was closed", "Seconds"), [(why, f"{seconds:.1f}") for why, seconds in facts.closed_s.items()]
        ),
    ]


def _table(heads: Sequence[str], rows: Sequence[Iterable[object]]) -> str:
    lines = ["".join(f"<th>{_text(head)}" for head in heads), *("".join(f"<td>{_text(c)}" for c in r) for r in rows)]
    return f"<table>{''.join(f'<tr>{line}' for line in lines)}</table>" if rows else "<p>None."


def _picture(png: bytes, meaning: str) -> str:
    return f'<img alt="{meaning}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d}"


def _text(value: object) -> str:
    return html.escape(str(value))
