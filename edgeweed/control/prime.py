"""Hold a spray tool's valves open, to fill or flush its line, for as long as a button is held."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from edgeweed.config.tool import ValveSettings
from edgeweed.control.reasons import Cause, Reason
from edgeweed.core.errors import InputError, suggest
from edgeweed.core.orders import BoardReport, Pulse
from edgeweed.core.vision.roles import class_key

PRIME_LEASE_S = 0.5  # the valves close this long after the last request, unless another has come
LONGEST_PRIME_S = 60.0
_NOTICE_S = 0.05
_EXTEND_WITHIN_S = 0.3  # of the last pulse's end, so that a request at every step does not flood the link
_SWITCHED_WITHIN_S = 1.0


def prime_outputs(tools: Sequence[ValveSettings], name: str | None, lanes: Sequence[int] | None) -> tuple[int, ...]:
    """The board's outputs for these lanes of that spray tool. None stands for the only one, and for all its lanes."""
    tool = _spray_tool(tools, name)
    if lanes is None:
        return tuple(tool.outputs)
    if not lanes:
        raise InputError("no lane was chosen; name at least one, or leave the lanes out to open them all")
    for lane in lanes:
        if isinstance(lane, bool) or lane not in range(tool.lanes):
            raise InputError(f"{tool.name!r} has no lane {lane!r}; its lanes count from 0 to {tool.lanes - 1}")
    return tuple(output for lane, output in enumerate(tool.outputs) if lane in lanes)


def _spray_tool(tools: Sequence[ValveSettings], name: str | None) -> ValveSettings:
    sprays = [tool for tool in tools if tool.kind == "spray"]
    if not sprays:
        raise InputError('no tool has kind = "spray", so there is no line to prime')
    if name is None:
        if len(sprays) > 1:
            raise InputError(f"name the tool to prime: {', '.join(tool.name for tool in sprays)}")
        return sprays[0]
    tool = next((tool for tool in tools if class_key(tool.name) == class_key(name)), None)
    if tool is None:
        raise InputError(f"there is no tool {name!r}; {suggest(name, [tool.name for tool in sprays])}")
    if tool.kind != "spray":
        raise InputError(f'{tool.name!r} has kind = "{tool.kind}", and only a spray tool can be primed')
    return tool


@dataclass(frozen=True)
class PrimeProgress:
    running: bool
    outputs: tuple[int, ...] = ()
    seconds: float = 0.0
    failure: Cause | None = None  # why it was refused, or ended before the button was let go

    def as_json(self) -> dict[str, Any]:
        failure = str(self.failure) if self.failure else None
        return {
            "running": self.running,
            "outputs": list(self.outputs),
            "seconds": round(self.seconds, 1),
            "failure": failure,
        }


class Priming:
    """One press of the button. No pulse outlasts the lease, so the valves close even if nothing more is sent."""

    def __init__(self, press: str, outputs: tuple[int, ...], now_s: float) -> None:
        self.press = press
        self._start_host_s = self._sent_until_host_s = now_s + _NOTICE_S
        self._seen_open: set[int] = set()
        self.progress = PrimeProgress(True, outputs)
        self.renew(now_s)

    def renew(self, now_s: float) -> None:
        self._lease_end_host_s = now_s + PRIME_LEASE_S

    def has_lapsed(self, now_s: float) -> bool:
        return now_s >= self._lease_end_host_s

    def stop(self, why: Cause | None) -> None:
        if self.progress.running:
            self.progress = replace(self.progress, running=False, failure=why)

    def step(self, now_s: float, board: BoardReport) -> list[Pulse]:
        outputs, seconds = self.progress.outputs, min(max(0.0, now_s - self._start_host_s), LONGEST_PRIME_S)
        self.progress = replace(self.progress, seconds=seconds)
        self._seen_open.update(board.open_lanes)
        if self.has_lapsed(now_s):
            self.stop(Cause(Reason.PRIME_LAPSED))
        elif seconds >= LONGEST_PRIME_S:
            self.stop(Cause(Reason.PRIME_TOO_LONG, f"{LONGEST_PRIME_S:g}"))
        elif seconds > _SWITCHED_WITHIN_S and (shut := set(outputs) - self._seen_open):
            self.stop(Cause(Reason.NOT_SWITCHED, str(min(shut))))
        start_s, end_s = self._sent_until_host_s, min(self._lease_end_host_s, self._start_host_s + LONGEST_PRIME_S)
        if not self.progress.running or end_s <= start_s or start_s > now_s + _EXTEND_WITHIN_S:
            return []
        self._sent_until_host_s = end_s
        return [Pulse(output, start_s, end_s) for output in outputs]
