"""The recognition service's routes."""

import asyncio
import hashlib
import math
from collections import Counter
from datetime import datetime, timezone
from typing import TypeVar

import cv2
import numpy as np
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgeweed.cameras.files import MAX_MEGAPIXELS, decode_photo, decode_reduced
from edgeweed.config.services import WebSettings
from edgeweed.core.errors import InputError
from edgeweed.core.masks.cells import parse_grid
from edgeweed.perception.instances import describe, find_instances
from edgeweed.perception.overlay import draw_overlay
from edgeweed.perception.perceiver import Perceiver
from edgeweed.web.exif import time_and_place
from edgeweed.web.exports import export_csv, export_json_lines
from edgeweed.web.history import SORTS, History, Record
from edgeweed.web.server import Json, make_site

MAX_UPLOAD_BYTES = 30_000_000
_MAX_NAME = 200
_AT_ONCE, _WAITING = 2, 16
_UPLOAD_WITHIN_S = 120
_OVERLAY_PX, _THUMBNAIL_PX = 1600, 160
_PAGE = 50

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
            Route("/api/photos/{id:int}/thumbnail.jpg", self._thumbnail),
            Route("/api/export.csv", lambda _: export_csv(self._history)),
            Route("/api/export.jsonl", lambda _: export_json_lines(self._history)),
        ]
        return make_site("scout.html", routes, settings, MAX_UPLOAD_BYTES)

    async def _upload(self, request: Request) -> Response:
        grid = parse_grid(request.query_params.get("grid", "6x8"))
        client_key = request.headers.get("idempotency-key")
        if self._uploads >= _WAITING:
            raise HTTPException(503, f"{_WAITING} photos are waiting already; try again", {"retry-after": "2"})
        self._uploads += 1
        try:
            name, data = await asyncio.wait_for(_photo_in(request), _UPLOAD_WITHIN_S)
            async with self._turns:
                return Json(await run_in_threadpool(self._recognise, name[:_MAX_NAME], data, grid, client_key), 201)
        except asyncio.TimeoutError:
            raise HTTPException(408, f"the upload took over {_UPLOAD_WITHIN_S} s; try again") from None
        finally:
            self._uploads -= 1

    def _recognise(self, name: str, data: bytes, grid: tuple[int, int], client_key: str | None) -> Record:
        image = decode_photo(data, name)
        photo = find_instances(self._see, image)
        cells, found = photo.plants.weed_cells(*grid), describe(photo.plants, grid)
        summary = {
            "time": datetime.now(timezone.utc).isoformat(timespec="seconds"),
            "image": name,
            "model": self._model,
            **{key: found.pop(key) for key in ("width", "height")},
            "counts": dict(Counter(plant.name for plant in photo.plants.detections).most_common()),
            **photo.cover(),
            **time_and_place(data),
        }
        margin_px = self._see.settings.crop_margin_px(photo.plants.width)
        overlay = draw_overlay(image, photo.plants, cells, margin_px, _OVERLAY_PX, legend=False, leaves=photo.leaves)
        # The photo is part of the key, so a client that uses one key for two photos loses neither.
        upload_key = hashlib.sha256(f"{client_key}\n".encode() + data).hexdigest() if client_key else None
        return self._history.add(summary, {"grid": grid, **found}, _jpeg(overlay), upload_key)

    def _list(self, request: Request) -> Response:
        before = _whole_number(request, "before", 10**19 - 1, "a photo's id")
        limit = _whole_number(request, "limit", _PAGE, "a number of photos")
        if (sort := request.query_params.get("sort", "added")) not in SORTS:
            raise InputError(f"sort must be one of {', '.join(SORTS)}")
        if len(search := request.query_params.get("search", "")) > _MAX_NAME:
            raise InputError(f"the search is over the limit of {_MAX_NAME} characters; use fewer words")
        about = {"model": self._model, "max_upload_mb": MAX_UPLOAD_BYTES // 10**6, "max_megapixels": MAX_MEGAPIXELS}
        counts = {"total": self._history.count(), "matching": self._history.count(search)}
        return Json(about | counts | {"photos": self._history.find(limit, before, sort, search)})

    def _overlay(self, request: Request) -> Response:
        return Response(_found(self._history.overlay(request.path_params["id"])), media_type="image/jpeg")

    def _thumbnail(self, request: Request) -> Response:
        overlay = _found(self._history.overlay(request.path_params["id"]))
        picture = decode_reduced(overlay, "the stored overlay", _THUMBNAIL_PX)[0]
        size = [math.ceil(side * _THUMBNAIL_PX / max(picture.shape[:2])) for side in picture.shape[1::-1]]
        return Response(_jpeg(cv2.resize(picture, size, interpolation=cv2.INTER_AREA)), media_type="image/jpeg")

    def _delete(self, request: Request) -> Response:
        number = request.path_params.get("id")
        deleted = self._history.delete(number)
        return Json({"deleted": deleted if number is None else _found(deleted or None)})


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


def _whole_number(request: Request, key: str, default: int, meaning: str) -> int:
    if not (text := request.query_params.get(key, str(default))).isdecimal() or len(text) > 19:
        raise InputError(f"{key} must be {meaning}")
    return int(text)


def _jpeg(picture: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
