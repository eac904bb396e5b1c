"""The robot's routes. None of them waits on another, so a disarm is never held up."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgeweed.config.services import WebSettings
from edgeweed.control.commands import Arm, Command, Disarm, EndPrime, StartLaneTest, Tune
from edgeweed.control.reasons import WORDS, Cause, Reason
from edgeweed.control.status import Status
from edgeweed.core.errors import InputError
from edgeweed.runtime.cycle import ControlCycle
from edgeweed.web.corrections_file import CorrectionsFile
from edgeweed.web.metrics import Metrics
from edgeweed.web.preview import Preview
from edgeweed.web.server import Json, json_object, make_site
from edgeweed.web.tool_orders import lane_test_clicks, read_prime, tool_index
from edgeweed.web.tuning_file import TuningFile

_MAX_BODY_BYTES = 4096
_OBEY_WITHIN_S = 0.5
_TICKET_LASTS_S = 3.0  # the page waits this long for an answer, so nothing arms after it has given up
_PRIME_TICKET_LASTS_S = 1.0  # the page's status is renewed with each request, and a finger may lift at any time
_STUCK = "the control thread does not answer; the bridge closes the valves by itself, but use the emergency stop"


class Dashboard:
    def __init__(self, cycle: ControlCycle, config_path: Path | None) -> None:
        """The cycle must be running. Without a path, tuning cannot be saved."""
        self._cycle, self._file = cycle, TuningFile(config_path, cycle.status.knobs)
        self._corrections = CorrectionsFile(config_path)
        self._registry = CollectorRegistry()
        self._registry.register(Metrics(lambda: cycle.status))
        self._drawing, self._saving = ThreadPoolExecutor(1, "preview"), ThreadPoolExecutor(1, "save")
        self._mapping = ThreadPoolExecutor(1, "map")
        self._pictures = Preview(cycle.views, cycle.status.config.tools, cycle.clock)

    def site(self, settings: WebSettings) -> ASGIApp:
        routes = [
            Route("/healthz", self._health),
            Route("/metrics", self._metrics),
            Route("/api/status", self._status),
            Route("/api/preview/{camera:int}.jpg", self._preview),
            Route("/api/field", self._field),
            Route("/api/arm", self._arm, methods=["POST"]),
            Route("/api/disarm", self._disarm, methods=["POST"]),
            Route("/api/lane-test", self._test_lanes, methods=["POST"]),
            Route("/api/prime", self._prime, methods=["POST"]),
            Route("/api/prime/end", self._end_prime, methods=["POST"]),
            Route("/api/tuning", self._tuning, methods=["GET", "POST"]),
            Route("/api/tuning/save", self._save, methods=["POST"]),
            Route("/api/self-check/save", self._save_corrections, methods=["POST"]),
        ]
        return make_site("dashboard.html", routes, settings, _MAX_BODY_BYTES)

    async def _health(self, _: Request) -> Response:
        status = self._cycle.status
        fault = _STUCK if self._is_stale(status) else status.fault and str(status.fault)
        return Json({"ok": fault is None, "fault": fault}, 503 if fault else 200)

    async def _metrics(self, _: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    async def _status(self, _: Request) -> Response:
        status = self._cycle.status
        answer: dict[str, Any] = status.as_json() | {
            "ticket": f"{status.stops}/{status.host_s:.3f}",
            "boom": self._cycle.boom and dict(self._cycle.boom.summary),
            "steps": status.steps,
            "stops": status.stops,
            "reasons": _reason_words(status),
            "tuning": self._file.as_json(status.knobs),
            "self_check": self._corrections.marked(status.self_check_json()),
        }
        for shown, tool in zip(answer["tools"], status.tools, strict=True):
            shown["rate_l_ha"] = tool.settings.rate_l_ha
            shown["spares_crop"] = not set(tool.spared).isdisjoint(status.equipment.protected)
        if self._is_stale(status):  # the bridge has closed the valves, and no step has run to say so
            answer |= {"working": "none", "troubles": {**status.troubles, "control": _STUCK}}
            answer["tools"] = [tool | {"working": "none"} for tool in answer["tools"]]
        return Json(answer)

    async def _preview(self, request: Request) -> Response:
        cameras = len(self._cycle.status.cameras)
        if not 1 <= (camera := request.path_params["camera"]) <= cameras:
            raise HTTPException(404, f"the cameras are numbered from 1 to {cameras}")
        name = request.query_params.get("tool")
        tool = 0 if name is None else tool_index(self._cycle.status.config.tools, name)
        jpeg = await asyncio.wrap_future(self._drawing.submit(self._pictures.jpeg, camera - 1, tool))
        return Response(jpeg, media_type="image/jpeg") if jpeg else Response(status_code=204)

    async def _field(self, request: Request) -> Response:
        if not (field := self._cycle.field):
            raise HTTPException(404, "the config has no [field]")
        since, close_up = request.query_params.get("since", ""), request.query_params.get("close_up") == "1"
        return await asyncio.wrap_future(self._mapping.submit(lambda: Json(field.map.data(since, close_up))))

    async def _arm(self, request: Request) -> Response:
        return await self._order(request, Arm(*self._limits(request)))

    async def _disarm(self, request: Request) -> Response:
        return await self._order(request, Disarm())

    async def _test_lanes(self, request: Request) -> Response:
        limits = self._limits(request)
        clicks = lane_test_clicks(self._cycle.status.config.tools, await json_object(request))
        return await self._order(request, StartLaneTest(*limits, clicks), "the lane test will not start: ")

    async def _prime(self, request: Request) -> Response:
        limits = self._limits(request, _PRIME_TICKET_LASTS_S)
        return await self._order(request, read_prime(await json_object(request), *limits))

    async def _end_prime(self, request: Request) -> Response:
        """Like a disarm, it is obeyed whatever its body holds."""
        press = None
        with contextlib.suppress(InputError):
            press = (await json_object(request)).get("press")
        return await self._order(request, EndPrime(press if isinstance(press, str) else ""))

    async def _tuning(self, request: Request) -> Response:
        if request.method == "POST":
            values = await json_object(request)
            expires_host_s, _ = self._limits(request)
            if self._cycle.clock() > expires_host_s:
                raise HTTPException(409, WORDS[Reason.EXPIRED])
            if refusal := await self._submit(Tune(values)):
                raise InputError(str(refusal))
        return Json(self._file.as_json(self._cycle.status.knobs))

    async def _save(self, request: Request) -> Response:
        shown = await json_object(request) if await request.body() else {}
        await asyncio.wrap_future(self._saving.submit(self._file.save, self._cycle.status.knobs, shown))
        return Json(self._file.as_json(self._cycle.status.knobs))

    async def _save_corrections(self, request: Request) -> Response:
        shown = await json_object(request) if await request.body() else {}
        await asyncio.wrap_future(self._saving.submit(self._corrections.save, self._cycle.status.corrections, shown))
        return await self._status(request)

    def _is_stale(self, status: Status) -> bool:
        return self._cycle.clock() - status.host_s > _OBEY_WITHIN_S

    def _limits(self, request: Request, ticket_lasts_s: float = _TICKET_LASTS_S) -> tuple[float, int | None]:
        """When a command expires, and the stops that its sender knew of.

        The ticket is from the status that the sender acted on. Without one, the request counts from its arrival.
        """
        status, arrived_host_s = self._cycle.status, self._cycle.clock()
        if (ticket := request.query_params.get("ticket")) is None:
            return arrived_host_s + _OBEY_WITHIN_S, status.stops
        with contextlib.suppress(ValueError):
            stops, host_s = int(ticket.partition("/")[0]), float(ticket.partition("/")[2])
            if status.host_s - status.seconds - 0.001 <= host_s <= status.host_s + 0.001:
                return min(host_s + ticket_lasts_s, arrived_host_s + _OBEY_WITHIN_S), stops
        raise HTTPException(409, "the ticket is not from this run's /api/status; ask again")

    async def _order(self, request: Request, command: Command, refused: str = "") -> Response:
        """The answer is the status after the control thread has taken the command."""
        if refusal := await self._submit(command):
            raise HTTPException(400 if refusal.reason == Reason.BAD_VALUE else 409, f"{refused}{refusal}")
        return await self._status(request)

    async def _submit(self, command: Command) -> Cause | None:
        clock, answer = self._cycle.clock, self._cycle.submit(command)
        end_host_s = clock() + _OBEY_WITHIN_S
        while not answer.done():
            if clock() > end_host_s:
                raise HTTPException(503, _STUCK)
            await asyncio.sleep(0.005)
        return answer.result()


def _reason_words(status: Status) -> dict[str, str]:
    """For each reason that closes a lane now. Words that need particulars are left out, since a lane has none."""
    reasons = {reason for reason in (status.held, *status.closed_by) if reason}
    return {reason.value: WORDS[reason] for reason in reasons if "{" not in WORDS[reason]}
