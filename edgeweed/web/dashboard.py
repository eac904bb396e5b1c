"""The robot's routes. None of them waits on another, so a disarm is never held up."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgeweed.config.editing import Change, ConfigFile
from edgeweed.config.services import WebSettings
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.web.preview import Preview
from edgeweed.web.server import Json, json_object, make_site
from edgeweed.web.status import Metrics, status, tuning

_MAX_BODY_BYTES = 4096
_OBEY_WITHIN_S = 0.5
_STUCK = "the control thread does not answer; the bridge closes the valves by itself, but use the emergency stop"


class Dashboard:
    def __init__(self, pipeline: Pipeline, config_path: Path | None) -> None:
        """The pipeline must be running. Without a path, tuning cannot be saved."""
        self._pipeline, self._path = pipeline, config_path
        self._saved = pipeline.knobs()
        self._registry = CollectorRegistry()
        self._registry.register(Metrics(pipeline))
        self._drawing, self._saving = ThreadPoolExecutor(1, "preview"), ThreadPoolExecutor(1, "save")
        self._pictures = Preview(pipeline)

    def site(self, settings: WebSettings) -> ASGIApp:
        routes = [
            Route("/healthz", self._health),
            Route("/metrics", self._metrics),
            Route("/api/status", self._status),
            Route("/api/preview/{camera:int}.jpg", self._preview),
            Route("/api/arm", self._arm, methods=["POST"]),
            Route("/api/disarm", self._disarm, methods=["POST"]),
            Route("/api/lane-test", self._test_lanes, methods=["POST"]),
            Route("/api/tuning", self._tuning, methods=["GET", "POST"]),
            Route("/api/tuning/save", self._save, methods=["POST"]),
        ]
        return make_site("dashboard.html", routes, settings, _MAX_BODY_BYTES)

    async def _health(self, _: Request) -> Response:
        fault = self._pipeline.controller.safety.fault if await self._has_stepped() else _STUCK
        return Json({"ok": fault is None, "fault": fault}, 503 if fault else 200)

    async def _metrics(self, _: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    async def _status(self, _: Request) -> Response:
        return Json(status(self._pipeline))

    async def _preview(self, request: Request) -> Response:
        if not 1 <= (camera := request.path_params["camera"]) <= len(self._pipeline.cameras):
            raise HTTPException(404, f"the cameras are numbered from 1 to {len(self._pipeline.cameras)}")
        jpeg = await asyncio.wrap_future(self._drawing.submit(self._pictures.jpeg, camera - 1))
        return Response(jpeg, media_type="image/jpeg") if jpeg else Response(status_code=204)

    async def _arm(self, _: Request) -> Response:
        return await self._order(self._pipeline.arm)

    async def _disarm(self, _: Request) -> Response:
        return await self._order(self._pipeline.disarm)

    async def _test_lanes(self, request: Request) -> Response:
        if (await json_object(request)).get("confirm") is not True:
            raise InputError('this opens every valve; with only water in the tank, send {"confirm": true}')
        return await self._order(self._pipeline.test_lanes)

    async def _tuning(self, request: Request) -> Response:
        if request.method == "POST":
            self._pipeline.tune(await json_object(request))
        return Json(self._knobs())

    async def _save(self, _: Request) -> Response:
        if self._path is None:
            raise HTTPException(409, "this run has no config file to save to")
        await asyncio.wrap_future(self._saving.submit(self._write_config, self._path))
        return Json(self._knobs())

    def _write_config(self, path: Path) -> None:
        """Only what was tuned, so that edits made to the file meanwhile are kept."""
        now = self._pipeline.knobs()
        moved = [knob for knob, saved in zip(now, self._saved, strict=True) if knob.value != saved.value]
        ConfigFile(path).apply([Change(knob.table, knob.key, knob.value) for knob in moved])
        self._saved = now

    def _knobs(self) -> dict[str, Any]:
        unsaved = [knob.value for knob in self._pipeline.knobs()] != [knob.value for knob in self._saved]
        return {"knobs": tuning(self._pipeline), "can_save": self._path is not None, "unsaved": unsaved}

    async def _order(self, give: Callable[[], None]) -> Response:
        """The answer is the state after the control thread has taken the order."""
        try:
            give()
        except InputError as refusal:
            raise HTTPException(409, str(refusal)) from None
        if not await self._has_stepped():
            raise HTTPException(503, _STUCK)
        return Json(status(self._pipeline))

    async def _has_stepped(self) -> bool:
        ticks, end_host_s = self._pipeline.ticks + 2, now_s() + _OBEY_WITHIN_S
        while self._pipeline.ticks < ticks and now_s() < end_host_s:
            await asyncio.sleep(0.005)
        return self._pipeline.ticks >= ticks
