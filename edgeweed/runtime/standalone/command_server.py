"""The bridge for a program with its own perception: commands in, and events out.

That program stands in for the control thread, so its commands are the heartbeat.
"""

import heapq
import os
import select
from collections.abc import Callable
from typing import Any

from edgeweed.actuation.bridge.link import NOT_CLOSED, Bridge
from edgeweed.actuation.drivers.driver import CONTROL_SILENT, TIMEOUT_TEXT
from edgeweed.config.robot import ValveSettings
from edgeweed.control.safety import Safety
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.orders import Orders, Pulse
from edgeweed.runtime.standalone.json_lines import Command, LineReader, parse_command

MAX_WAITING_PULSES = 512
_POLL_S = 0.01
_SILENT = f'no command came for {TIMEOUT_TEXT}; while armed, send one at least every 100 ms, if only {{"cmd": "beat"}}'


class Console:
    def __init__(self, bridge: Bridge, valves: ValveSettings, emit: Callable[[dict[str, Any]], None]) -> None:
        self._bridge, self._valves, self._emit = bridge, valves, emit
        self._safety = Safety(lambda _: None)
        self._said: dict[str, object] = {"armed": False, "dropped": 0, "count": 0}
        self._ends_host_s: list[float] = []  # a heap, of the pulses that are not over
        self._line = 0
        self.mistake: str | None = None  # the first line that was not a command

    @property
    def fault(self) -> str | None:
        return self._safety.fault

    def serve(self, fd: int, keep_going: Callable[[], bool]) -> None:
        """Until the input ends. However this ends, every lane is switched off."""
        reader = LineReader()
        try:
            while keep_going():
                self._watch()
                if not select.select([fd], [], [], _POLL_S)[0]:
                    continue
                data = os.read(fd, 4096)
                read_host_s = now_s()
                for line in reader.feed(data or b"\n"):
                    self._take(line, read_host_s)
                if not data:
                    break
        except EdgeweedError as error:
            self._latch(str(error))
            raise
        finally:
            closed = self._bridge.close()
        if not closed:
            self._latch(NOT_CLOSED)
        self._emit({"event": "end", "all_off": closed})

    def _take(self, line: bytes, read_host_s: float) -> None:
        self._line += 1
        if not line.strip():
            return
        answer: dict[str, Any] = {"line": self._line}
        try:
            command = parse_command(line)
            answer |= {"cmd": command.cmd} | ({} if command.id is None else {"id": command.id})
            refusal = self._obey(command, read_host_s)
        except InputError as error:
            refusal, self.mistake = str(error), self.mistake or f"line {self._line}: {error}"
        self._emit({"event": "refused", **answer, "reason": refusal} if refusal else {"event": "ack", **answer})
        self._watch()

    def _obey(self, command: Command, read_host_s: float) -> str | None:
        """Returns why a sound command cannot be carried out now, if it cannot."""
        pulses, refusal = [], None
        if command.cmd == "arm":
            self._safety.request_arm()
        elif command.cmd == "disarm":
            self._safety.disarm()
        elif command.cmd == "cancel":
            self._ends_host_s.clear()
        elif command.cmd == "pulse":
            pulse = command.pulse(read_host_s, self._valves.lanes, self._valves.min_on_ms)
            if not (refusal := self._why_not(pulse)):
                heapq.heappush(self._ends_host_s, pulse.end_host_s)
                pulses.append(pulse)
        self._bridge.send(Orders(self._safety.armed, command.cmd == "cancel", pulses))
        return refusal

    def _why_not(self, pulse: Pulse) -> str | None:
        while self._ends_host_s and self._ends_host_s[0] < now_s():
            heapq.heappop(self._ends_host_s)
        if not self._safety.armed:
            return 'not armed; send {"cmd": "arm"} and wait for the event "armed"'
        if pulse.end_host_s <= now_s():
            return "it is already over; send it sooner"
        if len(self._ends_host_s) >= MAX_WAITING_PULSES:
            return f"{MAX_WAITING_PULSES} pulses are waiting; send it nearer its time"
        return None

    def _watch(self) -> None:
        bridge, safety = self._bridge, self._safety
        if fault := bridge.check():
            self._latch(_SILENT if fault == CONTROL_SILENT else fault)
        safety.update(bridge.ready)
        if self._is_news("board", (bridge.ready, bridge.trouble)) and (bridge.ready or bridge.trouble):
            self._emit({"event": "ready"} if bridge.ready else {"event": "waiting", "reason": bridge.trouble})
        if self._is_news("armed", safety.armed):
            self._ends_host_s.clear()
            bridge.send(Orders(safety.armed))
            self._emit({"event": "armed" if safety.armed else "disarmed"})
        while bridge.switched:
            host_s, lane, on = bridge.switched.popleft()
            self._emit({"event": "switched", "lane": lane, "on": on, "host_s": round(host_s, 6)})
        while bridge.counts:
            host_s, count = bridge.counts.popleft()
            if self._is_news("count", count):
                self._emit({"event": "encoder", "count": count, "host_s": round(host_s, 6)})
        if self._is_news("dropped", bridge.dropped):
            self._emit({"event": "dropped", "total": bridge.dropped})

    def _latch(self, reason: str) -> None:
        self._safety.latch(reason)
        self._emit({"event": "fault", "reason": reason})

    def _is_news(self, subject: str, value: object) -> bool:
        said, self._said[subject] = self._said.get(subject), value
        return said != value
