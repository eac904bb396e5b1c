"""The scouting history as a download."""

import csv
import io
import itertools
import json
from collections.abc import Iterator
from typing import Any

from starlette.responses import Response, StreamingResponse

from edgeweed.web.history import History, Record

# A spreadsheet's formulas find columns by their place, so any new column goes last.
_BEFORE_COUNTS = ("id", "time", "image", "model", "width", "height", "weed_percent", "crop_percent")
_AFTER_COUNTS = ("taken", "latitude_deg", "longitude_deg", "seen_percent", "doubt", "cover_from")


def export_csv(history: History) -> Response:
    return _download(_csv_lines(history), "text/csv", "csv")


def export_json_lines(history: History) -> Response:
    results = (history.result(photo["id"]) for photo in history.summaries())
    return _download((json.dumps(result) + "\n" for result in results if result), "application/jsonl", "jsonl")


def _csv_lines(history: History) -> Iterator[str]:
    classes = sorted({name for photo in history.summaries() for name in photo["counts"]})
    heads = [*_BEFORE_COUNTS, *(f"count: {name}" for name in classes), *_AFTER_COUNTS]
    yield "\ufeff"  # or Excel takes UTF-8 for its own code page
    for row in itertools.chain([heads], (_row(photo, classes) for photo in history.summaries())):
        csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, row))
        yield line.getvalue()


def _row(photo: Record, classes: list[str]) -> list[Any]:
    none_found = None if photo["weed_percent"] is None else 0  # in a photo that was not seen, the count is unknown
    counts = (photo["counts"].get(name, none_found) for name in classes)
    return [*map(photo.get, _BEFORE_COUNTS), *counts, *map(photo.get, _AFTER_COUNTS)]


def _inert(value: object) -> object:
    """A spreadsheet runs text that looks like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _download(lines: Iterator[str], kind: str, suffix: str) -> Response:
    pieces = iter(lambda: "".join(itertools.islice(lines, 100)).encode(errors="replace"), b"")
    return StreamingResponse(
        pieces, media_type=kind, headers={"content-disposition": f'attachment; filename="history.{suffix}"'}
    )
