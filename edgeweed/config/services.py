"""The `[web]` and `[record]` tables."""

import ipaddress
import re

from pydantic import Field, model_validator

from edgeweed.core.settings import Settings

_TOKEN = re.compile(r"[!-~]{16,200}")
_MAKE_ONE = "make one with: openssl rand -hex 12"


class WebSettings(Settings):
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8080, ge=0, le=65535)
    token: str | None = Field(None, repr=False)

    @model_validator(mode="after")
    def _is_guarded(self) -> "WebSettings":
        if self.token is None and not is_loopback(self.host):
            raise ValueError(f"host {self.host} can be reached from other machines, so it needs a token; {_MAKE_ONE}")
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise ValueError(f"token must be 16 to 200 ASCII characters, with no space; {_MAKE_ONE}")
        return self


class RecordSettings(Settings):
    folder: str = Field("recordings", min_length=1)
    max_mb: float = Field(8000, ge=10, le=100_000_000)
    frames_per_s: float = Field(1, ge=0, le=1000)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
