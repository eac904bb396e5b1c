"""The bridge for a program with its own perception: commands in, and events out.

That program stands in for the control thread, so its commands are the heartbeat.
"""

import heapq
import os
import select
from collections.abc import Callable, Sequence
from typing import Any

from edgeweed.actuation.bridge.group import Boards
from edgeweed.actuation.drivers.driver import CONTROL_SILENT, TIMEOUT_TEXT
from edgeweed.config.robot import BridgeConfig
from edgeweed.control.commands import Arm
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.safety import SafetyMachine, State
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.orders import TICK_S, BoardReport, Pulse
from edgeweed.runtime.standalone.json_lines import LineCommand, LineReader, parse_command

MAX_WAITING_PULSES = 512


class BridgeCommandServer:
    def __init__(self, link: Boards, config: BridgeConfig, emit: Callable[[dict[str, Any]], None]) -> None:
        self._link, self._emit = link, emit
        self._min_on_ms = {output: tool.min_on_ms for tool in config.tools for output in tool.outputs}
        self.safety = SafetyMachine(config.tools)
        self._said: dict[str, object] = {"armed": False, "dropped": 0, "count": 0}
        self._ends_host_s: list[float] = []  # a heap, of the pulses that are not over
        self._line = 0
        self.mistake: str | None = None  # the first line that was not a command

    def serve(self, fd: int, keep_going: Callable[[], bool]) -> None:
        """Until the input ends. However this ends, every lane is switched off."""
        reader = LineReader()
        try:
            while keep_going():
                self._watch()
                if not select.select([fd], [], [], TICK_S)[0]:
                    continue
                data = os.read(fd, 4096)
                read_host_s = now_s()
                for line in reader.feed(data or b"\n"):
                    self._take(line, read_host_s)
                if not data:
                    break
        except InputError as error:
            self._latch(Cause(Reason.BOARD_FAULT, str(error)))
            raise
        finally:
            all_off = self._link.close()
        if not all_off:
            self._latch(Cause(Reason.NOT_CLOSED))
        self._emit({"event": "end", "all_off": all_off})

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

    def _obey(self, command: LineCommand, read_host_s: float) -> str | None:
        """Returns why a sound command cannot be carried out now, if it cannot."""
        pulses: Sequence[Pulse] = ()
        refusal = None
        if command.cmd == "arm":
            refusal = str(self.safety.arm(Arm(), read_host_s) or "")
        elif command.cmd == "disarm":
            self.safety.disarm()
        elif command.cmd == "cancel":
            self._ends_host_s.clear()
        elif command.cmd == "pulse":
            pulse = command.pulse(read_host_s, self._min_on_ms)
            if not (refusal := self._why_not(pulse)):
                heapq.heappush(self._ends_host_s, pulse.end_host_s)
                pulses = [pulse]
        self._link.send(self.safety.orders(pulses, cancel=command.cmd == "cancel"))
        return refusal

    def _why_not(self, pulse: Pulse) -> str | None:
        while self._ends_host_s and self._ends_host_s[0] < now_s():
            heapq.heappop(self._ends_host_s)
        if self.safety.state != State.ARMED:
            return 'not armed; send {"cmd": "arm"} and wait for the event "armed"'
        if pulse.end_host_s <= now_s():
            return "it is already over; send it sooner"
        if len(self._ends_host_s) >= MAX_WAITING_PULSES:
            return f"{MAX_WAITING_PULSES} pulses are waiting; send it nearer its time"
        return None

    def _watch(self) -> None:
        board, safety = self._link.poll(), self.safety
        if fault := safety.hear(board):
            self._latch(Cause(Reason.CLIENT_SILENT, TIMEOUT_TEXT) if board.fault == CONTROL_SILENT else fault)
        if board.bridge_lost:
            raise EdgeweedError(board.bridge_lost)
        safety.update(now_s(), inputs_healthy=True)
        trouble = str(Cause(Reason.EMERGENCY_STOP)) if board.stop_pressed else board.trouble
        if self._is_news("board", (board.ready, trouble)) and (board.ready or trouble):
            self._emit({"event": "ready"} if board.ready else {"event": "waiting", "reason": trouble})
        if self._is_news("armed", armed := safety.state == State.ARMED):
            self._ends_host_s.clear()
            self._link.send(safety.orders())
            self._emit({"event": "armed" if armed else "disarmed"})
        self._pass_on(board)

    def _pass_on(self, board: BoardReport) -> None:
        for host_s, lane, on in board.switched:
            self._emit({"event": "switched", "lane": lane, "on": on, "host_s": round(host_s, 6)})
        for host_s, count in board.counts:
            if self._is_news("count", count):
                self._emit({"event": "encoder", "count": count, "host_s": round(host_s, 6)})
        if self._is_news("dropped", board.dropped):
            self._emit({"event": "dropped", "total": board.dropped})

    def _latch(self, fault: Cause) -> None:
        self.safety.latch(fault)
        self._emit({"event": "fault", "reason": str(fault)})

    def _is_news(self, subject: str, value: object) -> bool:
        said, self._said[subject] = self._said.get(subject), value
        return said != value
