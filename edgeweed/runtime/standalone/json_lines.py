"""The JSON lines that `edgeweed bridge` takes."""

import json
from collections.abc import Mapping
from typing import Literal

from pydantic import Field, model_validator

from edgeweed.config.coverage import lanes_text
from edgeweed.core.errors import InputError
from edgeweed.core.orders import Pulse
from edgeweed.core.settings import Settings, validate

MAX_LINE_BYTES = 512
MAX_AHEAD_MS = 5000
MAX_LENGTH_MS = 1000


class LineCommand(Settings):
    cmd: Literal["arm", "disarm", "beat", "cancel", "pulse"] = Field(description="arm, disarm, beat, cancel or pulse")
    id: int | str | None = None  # comes back in the answer
    lane: int | None = Field(None, ge=0, le=63)
    in_ms: float | None = Field(None, ge=0, le=MAX_AHEAD_MS)
    at_host_s: float | None = None
    length_ms: float | None = Field(None, gt=0, le=MAX_LENGTH_MS)

    @model_validator(mode="after")
    def _has_its_keys(self) -> "LineCommand":
        if self.cmd != "pulse" and self.model_fields_set - {"cmd", "id"}:
            raise ValueError(f"{self.cmd} applies to all lanes at once; give it no key but id")
        starts = (self.in_ms, self.at_host_s)
        if self.cmd == "pulse" and (self.lane is None or self.length_ms is None or starts.count(None) != 1):
            raise ValueError("a pulse is incomplete; give lane, length_ms, and one of in_ms and at_host_s")
        return self

    def pulse(self, now_s: float, min_on_ms: Mapping[int, float]) -> Pulse:
        """`min_on_ms` has the shortest pulse of each output that a tool uses."""
        assert self.lane is not None
        assert self.length_ms is not None
        start_s = now_s + (self.in_ms or 0.0) / 1000 if self.at_host_s is None else self.at_host_s
        if self.lane not in min_on_ms:
            raise InputError(f"there is no lane {self.lane}; the config has {lanes_text(min_on_ms)}")
        if self.length_ms < (least_ms := min_on_ms[self.lane]):
            raise InputError(f"length_ms is under the valve's [tool] min_on_ms; make it {least_ms:g} or more")
        if abs(start_s - now_s) > MAX_AHEAD_MS / 1000 and self.in_ms is None:
            raise InputError(f"at_host_s is over {MAX_AHEAD_MS // 1000} s from now, {now_s:.3f}; use CLOCK_MONOTONIC")
        return Pulse(self.lane, start_s, start_s + self.length_ms / 1000)


def parse_command(line: bytes) -> LineCommand:
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"it is over the limit of {MAX_LINE_BYTES} bytes; send one command a line")
    try:
        values = json.loads(line)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise InputError('it is not a JSON object; send one a line, such as {"cmd": "arm"}')
    return validate(LineCommand, values)


class LineReader:
    """Keeps only enough of a long line for `parse_command` to refuse it."""

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = (self._unfinished + data).split(b"\n")
        self._unfinished = rest[: MAX_LINE_BYTES + 1]
        return lines
