"""An HTTP server on a thread of its own, and what every site of ours has: its page, its files and JSON errors."""

import contextlib
import json
import socket
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from edgeweed.config.services import WebSettings
from edgeweed.core.errors import EdgeweedError, InputError, first_line
from edgeweed.web.access import Guard

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_JOIN_S = 2.0


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """In ASCII, since a file's name need not be valid Unicode."""
        return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()


def make_site(page: str, routes: Sequence[Route], settings: WebSettings, max_body_bytes: int) -> ASGIApp:
    files = {path.name: (path.read_bytes(), _TYPES[path.suffix]) for path in _STATIC.iterdir() if path.suffix in _TYPES}

    async def static(request: Request) -> Response:
        if (found := files.get(request.path_params.get("name", page))) is None:
            raise HTTPException(404)
        return Response(found[0], media_type=found[1])

    async def explain(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return Json({"error": error.detail}, error.status_code, error.headers)
        return Json({"error": str(error)}, 400 if isinstance(error, InputError | ClientDisconnect) else 500)

    handlers: dict[Any, Any] = dict.fromkeys((HTTPException, EdgeweedError, ClientDisconnect), explain)
    app = Starlette(routes=[Route("/", static), Route("/static/{name}", static), *routes], exception_handlers=handlers)
    return Guard(app, settings.token, max_body_bytes)


async def json_object(request: Request) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(await request.body()), dict):
            return values
    raise InputError("the request is not a JSON object")


class Server:
    """It takes its port at once, so that a busy one is known before anything else starts."""

    def __init__(self, settings: WebSettings) -> None:
        host, is_v6 = settings.host, ":" in settings.host
        try:
            self._socket = socket.create_server(
                (host, settings.port), family=socket.AF_INET6 if is_v6 else socket.AF_INET
            )
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"cannot listen on {host} port {settings.port}: {first_line(error).partition(' (')[0]}; "
                "stop what uses it, or choose another port or host"
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # each connection inherits it
        name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if is_v6 else host
        self.address = f"http://{name}:{self._socket.getsockname()[1]}/"

    def close(self) -> None:
        self._socket.close()

    @contextlib.contextmanager
    def serving(self, app: ASGIApp) -> Iterator[None]:
        options: dict[str, Any] = {
            "loop": "asyncio",
            "http": "h11",
            "ws": "none",
            "lifespan": "off",
            "log_config": None,
        }
        quiet: dict[str, Any] = {"log_level": "error", "access_log": False, "server_header": False}
        server = uvicorn.Server(uvicorn.Config(app, proxy_headers=False, **options, **quiet))
        thread = threading.Thread(target=server.run, args=([self._socket],), name="web", daemon=True)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = server.force_exit = True  # a stalled viewer is not waited for
            thread.join(_JOIN_S)
