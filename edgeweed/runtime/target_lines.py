"""Write a point tool's targets as JSON lines, from a thread of its own.

Lines wait here, and not in the pipe, until the reader has taken the last ones. So what a slow reader has missed can be
dropped, and no backlog of old targets is there for it to work through.
"""

import array
import contextlib
import errno
import fcntl
import json
import math
import os
import select
import stat
import termios
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from edgeweed.config.tool import ToolSettings
from edgeweed.control.points.planner import lead_s
from edgeweed.control.records import Entry, StepRecord
from edgeweed.core.clock import Clock
from edgeweed.core.errors import InputError
from edgeweed.core.targets import Target

VERSION = 1
CLOCK_EVERY_S = 0.2
_STANDARD_OUTPUT = 1
_MOST_WAITING = 1024
_MOST_AT_ONCE = 100  # which a pipe always has room for
_POLL_S, _IDLE_S = 0.001, 0.05
_SLOW_AFTER_S, _LOSS_SHOWS_S = 1.0, 5.0
_FLUSH_S = 1.0


def _unix_s() -> float:
    return datetime.now(timezone.utc).timestamp()


class LineOutput:
    """Standard output, or a file or named pipe. A named pipe's reader may come and go."""

    def __init__(self, path: Path | None) -> None:
        self.name, self._path = str(path or "standard output"), path
        self._file: int | None = None if path else _STANDARD_OUTPUT
        try:
            self._open()
        except OSError as error:
            raise InputError(
                f"--targets {path} cannot be written: {error.strerror}; give a named pipe or a file"
            ) from None

    def is_drained(self) -> bool:
        """Whether there is a reader, and it has taken all that was written."""
        if (file := self._open()) is None:
            return False
        mode, unread = os.fstat(file).st_mode, array.array("i", [0])
        if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
            fcntl.ioctl(file, termios.FIONREAD if stat.S_ISFIFO(mode) else termios.TIOCOUTQ, unread)
        poll = select.poll()
        poll.register(file, select.POLLOUT)
        events = sum(event for _, event in poll.poll(0))
        if events & (select.POLLERR | select.POLLHUP):
            self.close()  # which throws away what the last reader left, so that the next does not get it
            return False
        return bool(events & select.POLLOUT) and not unread[0]

    def write(self, data: bytes) -> None:
        """It does not use `sys.stdout`, whose lock a blocked write would hold even as the process exits."""
        while data and self._file is not None:
            data = data[os.write(self._file, data) :]

    def close(self) -> None:
        if self._path and self._file is not None:
            os.close(self._file)
            self._file = None

    def _open(self) -> int | None:
        if self._path and self._file is None:
            try:
                self._file = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o644)
                os.set_blocking(self._file, True)
            except OSError as error:
                if error.errno != errno.ENXIO or not self._path.is_fifo():  # a pipe that nobody reads yet
                    raise
        return self._file


class TargetLines:
    """The control thread calls `note` and `trouble`, and neither waits."""

    def __init__(
        self, tools: Sequence[ToolSettings], output: LineOutput, clock: Clock, unix_clock: Callable[[], float] = _unix_s
    ) -> None:
        self._leads_s = {tool.name: lead_s(tool) for tool in tools}
        self._output, self._clock, self._unix_clock = output, clock, unix_clock
        self._waiting: deque[tuple[int, Target]] = deque(maxlen=_MOST_WAITING)  # each with the cancels before it
        self._step: StepRecord | None = None
        self._cancels = self._cancels_told = 0
        self._reader_holds_targets = False
        self._clock_host_s = self._lost_host_s = -math.inf
        self._drained_host_s = clock()
        self._failure: str | None = None
        self._woken = threading.Event()
        self.written = 0

    def note(self, entry: Entry) -> None:
        if isinstance(entry, StepRecord):
            self._step, orders = entry, entry.orders
            self._cancels += orders.cancel
            if orders.cancel or orders.targets:
                self._waiting.extend((self._cancels, target) for target in orders.targets)
                self._woken.set()

    def trouble(self) -> str | None:
        now_s, name = self._clock(), self._output.name
        if self._failure:
            return f"{name} cannot be written: {self._failure}; targets are being lost"
        if now_s - self._drained_host_s > _SLOW_AFTER_S:
            return f"nothing is reading {name}, so targets are being lost; start the tool's own program"
        if now_s - self._lost_host_s < _LOSS_SHOWS_S:
            return f"{name} is read too slowly, so some targets were lost; read each line as it comes"
        return None

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """The last line is a cancel, since nothing watches the targets after it."""
        stop = threading.Event()
        thread = threading.Thread(target=self._run, args=(stop,), name="targets", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._cancels += 1
            stop.set()
            self._woken.set()
            thread.join(_FLUSH_S)

    def write_due(self) -> bool:
        """True if something has had to wait for the reader."""
        try:
            self._write_due()
        except OSError as error:
            self._failure = error.strerror
        return bool(self._waiting) and self._clock() - self._drained_host_s < _SLOW_AFTER_S

    def _run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._woken.wait(_POLL_S if self.write_due() else _IDLE_S)
            self._woken.clear()
        self.write_due()
        self._output.close()

    def _write_due(self) -> None:
        is_drained, now_s, cancels, step = self._output.is_drained(), self._clock(), self._cancels, self._step
        unix_from_host_s, lines = self._unix_clock() - now_s, list[dict[str, Any]]()
        # A cancel does not wait for a reader that may still have targets to act on.
        if cancels > self._cancels_told and (is_drained or self._reader_holds_targets):
            lines.append({"type": "cancel", "host_s": round(now_s, 6)})
            self._cancels_told, self._reader_holds_targets = cancels, False
        if is_drained:
            self._drained_host_s = now_s
        # A clock line says that the control step is alive, so none goes out for a step that has hung.
        if is_drained and step and now_s - self._clock_host_s >= CLOCK_EVERY_S > now_s - step.host_s:
            times = {"host_s": round(now_s, 6), "unix_s": round(now_s + unix_from_host_s, 6)}
            lines.append({"type": "clock", "version": VERSION, **times, "held": step.held})
            self._clock_host_s = now_s
        while is_drained and self._waiting and self._waiting[0][0] <= cancels and len(lines) < _MOST_AT_ONCE:
            after, target = self._waiting.popleft()
            if now_s > (expires_host_s := target.arrives_host_s - self._leads_s[target.tool]):
                self._lost_host_s = now_s
            elif after == cancels:
                lines.append(_line_of(target, expires_host_s, unix_from_host_s))
                self.written, self._reader_holds_targets = self.written + 1, True
        if lines:
            self._output.write("".join(json.dumps(line) + "\n" for line in lines).encode())
            self._failure = None


def _line_of(target: Target, expires_host_s: float, unix_from_host_s: float) -> dict[str, Any]:
    times = {"expires_host_s": expires_host_s, "arrives_unix_s": target.arrives_host_s + unix_from_host_s}
    values = {"class" if key == "name" else key: value for key, value in vars(target).items()} | times
    digits = {key: 6 if key.endswith("_s") else 2 for key, value in values.items() if isinstance(value, float)}
    return {"type": "target", **values} | {key: round(values[key], places) for key, places in digits.items()}
