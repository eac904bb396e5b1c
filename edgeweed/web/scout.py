"""The recognition service's routes."""

import asyncio
import csv
import io
import itertools
import json
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Any, TypeVar

import cv2
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from edgeweed.cameras.files import MAX_MEGAPIXELS, decode_photo
from edgeweed.config.services import WebSettings
from edgeweed.core.errors import InputError
from edgeweed.core.masks.cells import parse_grid
from edgeweed.perception.instances import describe, find_instances
from edgeweed.perception.overlay import draw_overlay
from edgeweed.perception.perceiver import Perceiver
from edgeweed.web.history import History, Record
from edgeweed.web.server import Json, make_site

MAX_UPLOAD_BYTES = 30_000_000
_MAX_NAME = 200
_AT_ONCE, _WAITING = 2, 16
_UPLOAD_WITHIN_S = 120
_OVERLAY_PX = 1600
_PAGE = 50
_COLUMNS = ("id", "time", "image", "model", "width", "height", "weed_percent", "crop_percent")

T = TypeVar("T")


class Scout:
    def __init__(self, see: Perceiver, history: History) -> None:
        self._see, self._history = see, history
        self._model = see.settings.model.name if see.settings.model else see.settings.mode
        self._turns, self._uploads = asyncio.Semaphore(_AT_ONCE), 0

    def site(self, settings: WebSettings) -> ASGIApp:
        routes = [
            Route("/healthz", lambda _: Json({"ok": True})),
            Route("/api/photos", self._upload, methods=["POST"]),
            Route("/api/photos", self._list),
            Route("/api/photos", self._delete, methods=["DELETE"]),
            Route(
                "/api/photos/{id:int}", lambda request: Json(_found(self._history.result(request.path_params["id"])))
            ),
            Route("/api/photos/{id:int}", self._delete, methods=["DELETE"]),
            Route("/api/photos/{id:int}/overlay.jpg", self._overlay),
            Route("/api/export.csv", lambda _: _download(self._csv(), "text/csv", "csv")),
            Route("/api/export.jsonl", lambda _: _download(self._json_lines(), "application/jsonl", "jsonl")),
        ]
        return make_site("scout.html", routes, settings, MAX_UPLOAD_BYTES)

    async def _upload(self, request: Request) -> Response:
        grid = parse_grid(request.query_params.get("grid", "6x8"))
        if self._uploads >= _WAITING:
            raise HTTPException(503, f"{_WAITING} photos are waiting already; try again", {"retry-after": "2"})
        self._uploads += 1
        try:
            name, data = await asyncio.wait_for(_photo_in(request), _UPLOAD_WITHIN_S)
            async with self._turns:
                return Json(await run_in_threadpool(self._recognise, name[:_MAX_NAME], data, grid), 201)
        except asyncio.TimeoutError:
            raise HTTPException(408, f"the upload took over {_UPLOAD_WITHIN_S} s; try again") from None
        finally:
            self._uploads -= 1

    def _recognise(self, name: str, data: bytes, grid: tuple[int, int]) -> Record:
        image = decode_photo(data, name)
        plants = find_instances(self._see, image)
        cells, found = plants.weed_cells(*grid), describe(plants, grid)
        summary = {
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "image": name,
            "model": self._model,
            **{key: found.pop(key) for key in ("width", "height")},
            "counts": dict(Counter(plant.name for plant in plants.detections).most_common()),
            "weed_percent": round(100 * float(plants.weed.mean()), 2),
            "crop_percent": round(100 * float(plants.crop.mean()), 2),
        }
        margin_px = self._see.settings.crop_margin_px(plants.width)
        overlay = cv2.imencode(
            ".jpg", draw_overlay(image, plants, cells, margin_px, _OVERLAY_PX), [cv2.IMWRITE_JPEG_QUALITY, 85]
        )[1]
        return self._history.add(summary, {"grid": grid, **found}, overlay.tobytes())

    def _list(self, request: Request) -> Response:
        if not (before := request.query_params.get("before", "9" * 19)).isdecimal() or len(before) > 19:
            raise InputError("before must be a photo's id")
        about = {"model": self._model, "max_upload_mb": MAX_UPLOAD_BYTES // 10**6, "max_megapixels": MAX_MEGAPIXELS}
        return Json(about | {"total": self._history.count(), "photos": self._history.newest(_PAGE, int(before))})

    def _overlay(self, request: Request) -> Response:
        return Response(_found(self._history.overlay(request.path_params["id"])), media_type="image/jpeg")

    def _delete(self, request: Request) -> Response:
        number = request.path_params.get("id")
        deleted = self._history.delete(number)
        return Json({"deleted": deleted if number is None else _found(deleted or None)})

    def _csv(self) -> Iterator[str]:
        classes = sorted({name for photo in self._history.summaries() for name in photo["counts"]})
        rows: Iterator[list[Any]] = (
            [*map(p.get, _COLUMNS), *(p["counts"].get(name, 0) for name in classes)] for p in self._history.summaries()
        )
        yield "\ufeff"  # or Excel takes UTF-8 for its own code page
        for row in itertools.chain([[*_COLUMNS, *(f"count: {name}" for name in classes)]], rows):
            csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, row))
            yield line.getvalue()

    def _json_lines(self) -> Iterator[str]:
        for photo in self._history.summaries():
            if result := self._history.result(photo["id"]):
                yield json.dumps(result) + "\n"


async def _photo_in(request: Request) -> tuple[str, bytes]:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return request.query_params.get("name", "photo"), await request.body()
    async with request.form(max_files=1, max_fields=8) as form:
        for value in form.values():
            if isinstance(value, UploadFile):
                return value.filename or "photo", await value.read()
    raise InputError("the form holds no file; send one photo, as in curl -F photo=@field.jpg")


def _found(value: T | None) -> T:
    if value is None:
        raise HTTPException(404, "the history has no photo with that id")
    return value


def _inert(value: object) -> object:
    """A spreadsheet runs text that looks like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _download(lines: Iterator[str], kind: str, suffix: str) -> Response:
    pieces = iter(lambda: "".join(itertools.islice(lines, 100)).encode(errors="replace"), b"")
    return StreamingResponse(
        pieces, media_type=kind, headers={"content-disposition": f'attachment; filename="history.{suffix}"'}
    )
