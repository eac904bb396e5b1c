"""What the dashboard's address answers while an engine is built, before there is a robot's status to show."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgeweed.config.services import WebSettings
from edgeweed.web.server import Json, make_site

_MAX_BODY_BYTES = 4096


def starting_site(settings: WebSettings, progress: Callable[[], str], disarm: Callable[[], None]) -> ASGIApp:
    """The dashboard's own page, which goes on by itself once the robot answers. Only a disarm is obeyed."""

    async def not_yet(_: Request) -> Response:
        return Json({"error": f"it is starting, and no valve can open: {progress()}", "starting": progress()}, 503)

    async def stay_disarmed(_: Request) -> Response:
        disarm()
        return Json({"starting": progress()})

    async def health(_: Request) -> Response:
        return Json({"ok": False, "fault": None, "starting": progress()}, 503)

    routes = [
        Route("/healthz", health),
        Route("/api/disarm", stay_disarmed, methods=["POST"]),
        Route("/api/{rest:path}", not_yet, methods=["GET", "POST"]),
    ]
    return make_site("dashboard.html", routes, settings, _MAX_BODY_BYTES)
