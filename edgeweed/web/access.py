"""Who may ask, and how much they may send.

There is no cookie, so a browser sends nothing by itself that another site could ride on. Without a token, the rule is
that a request names a loopback host, which stops a site that points its own name at this machine.
"""

import hmac
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgeweed.config.services import is_loopback

_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src blob: data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, max_body_bytes: int) -> None:
        self._app, self._token, self._max_body_bytes = app, token, max_body_bytes
        size = f"{max_body_bytes / 1e6:.0f} MB" if max_body_bytes >= 1e6 else f"{max_body_bytes} bytes"
        self._too_large = f"the request is over the limit of {size}; send less at a time"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received_bytes = 0

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            if (received_bytes := received_bytes + len(message.get("body", b""))) > self._max_body_bytes:
                raise HTTPException(413, self._too_large)
            return message

        if refusal := self._refusal(scope):
            status, words = refusal
            challenge = {"www-authenticate": "Bearer"} if status == 401 else None
            await JSONResponse({"error": words}, status, challenge)(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive_within_limit, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self._token and not ((name := _HOST.fullmatch(host)) and is_loopback(name[1] or name[2])):
            return 403, "without a token, this server answers only to localhost and 127.0.0.1"
        # The page and its files are the same for everyone, and hold nothing of the robot's.
        if scope["method"] == "GET" and (scope["path"] == "/" or scope["path"].startswith("/static/")):
            return None
        origin = headers.get("origin", f"http://{host}").lower().partition("://")[2]
        if origin != host or headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            return 403, "requests from other web sites are refused"
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), self._token.encode())
        ):
            return 401, "the token is missing or wrong; send the header Authorization: Bearer TOKEN"
        if int(headers.get("content-length", 0)) > self._max_body_bytes:
            return 413, self._too_large
        return None
