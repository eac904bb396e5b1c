"""The parts of a report's page. Each takes plain text, and escapes it."""

import base64
import html
from collections.abc import Iterable, Sequence

PAGE_START = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="edgeweed report">
"""
HEAD = (
    PAGE_START
    + """<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.45 system-ui, sans-serif; color: #111; max-width: 60rem; margin: auto; padding: 1rem;
  overflow-wrap: break-word; print-color-adjust: exact; }
h1 { font-size: 1.3rem; margin: 0; } h2, summary { font-size: 1.25rem; font-weight: bold; margin: 2rem 0 .5rem; }
h3 { font-size: 1rem; margin-bottom: .3rem; } p { margin: .5rem 0; } summary { cursor: pointer; }
small, figcaption, .key, .ticks, .scale { font-size: .875rem; color: #444; } small { display: block; }
.lead { font-size: 1.15rem; font-weight: 600; }
.notice { background: #fff1d6; border-left: .4rem solid #b45309; padding: .4rem .7rem; }
.cards { display: grid; grid-template-columns: repeat(2, 1fr); gap: .5rem; margin: .8rem 0; }
@media (min-width: 44rem) { .cards { grid-template-columns: repeat(4, 1fr); } }
.card { border: 1px solid #999; border-radius: .4rem; padding: .4rem .6rem; min-width: 0; }
.card b { display: block; font-size: 1.4rem; white-space: nowrap; }
.card.trouble { border-color: #b45309; background: #fff1d6; }
.table { overflow-x: auto; max-width: 42rem; } table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .25rem 0; border-bottom: 1px solid #ccc; }
td { overflow-wrap: anywhere; }
.number { text-align: right; white-space: nowrap; padding-left: .7rem; font-variant-numeric: tabular-nums; }
.number:first-child { text-align: left; padding: .25rem .8rem .25rem 0; width: 1%; }
figure { margin: .8rem 0; } img { display: block; width: 100%; } .chart { max-width: 26rem; }
.map, .key i { outline: 1px solid #999; }
.map, .key .twice { background: repeating-linear-gradient(135deg, #000 0 2px, #fff 2px 7px); }
.track { height: 8rem; image-rendering: pixelated; }
.ticks { position: relative; height: 1.5rem; }
.ticks span { position: absolute; border-left: 1px solid #444; padding-left: .2rem; white-space: nowrap; }
.scale { border-top: 3px solid #111; margin-top: .3rem; white-space: nowrap; }
.key { display: flex; flex-wrap: wrap; gap: .2rem 1rem; margin: .4rem 0; }
.key i { display: inline-block; width: 1.6rem; height: .9rem; margin-right: .4rem; vertical-align: -.1rem; }
</style>
"""
)


class Number(str):
    """In a table, it is kept on one line."""


Cell = str | tuple[str, str]  # the second of a pair goes under the first, in small print


def tag(name: str, text: str, style: str = "") -> str:
    """`style` is a class of the style sheet."""
    opening = f'{name} class="{style}"' if style else name
    return f"<{opening}>{html.escape(text)}</{name}>"


def card(title: str, figure: str, note: str, is_trouble: bool = False) -> str:
    style = "card trouble" if is_trouble else "card"
    return f'<div class="{style}">{html.escape(title)}{tag("b", figure)}{tag("small", note)}</div>'


def table(heads: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    if not rows:
        return tag("p", "None.")
    styles = ["number" if isinstance(cell, Number) else "" for cell in rows[0]]
    lines = [(tag("th", head, style) for head, style in zip(heads, styles, strict=True)), *map(_cells, rows)]
    return f'<div class="table"><table>{"".join("<tr>" + "".join(line) for line in lines)}</table></div>'


def picture(png: bytes, meaning: str, style: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<img class="{style}" alt="{html.escape(meaning)}" src="{source}">'


def _cells(row: Sequence[Cell]) -> Iterable[str]:
    for cell in row:
        if isinstance(cell, tuple):
            yield f"<td>{html.escape(cell[0])}{tag('small', cell[1])}</td>"
        else:
            yield tag("td", cell, "number" if isinstance(cell, Number) else "")
