"""Write the log from a thread of its own, so that a full pipe or a stalled terminal holds nothing else up."""

import contextlib
import logging
import os
import queue
import threading
from collections.abc import Iterator

_STANDARD_ERROR = 2
_WAITING_LINES = 1000
_FLUSH_S = 2.0


class _QueuedLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # whose `put` is safe in a signal handler
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        if self.lines.qsize() >= _WAITING_LINES:
            self._dropped += 1
            return
        if self._dropped:
            self.lines.put(f"warning: {self._dropped} lines of the log were lost, since nobody was reading it")
            self._dropped = 0
        self.lines.put(self.format(record))

    def write_lines(self) -> None:
        """It does not use `sys.stderr`, whose lock a blocked write would hold even as the process exits."""
        while (line := self.lines.get()) is not None:
            data = f"{line}\n".encode(errors="backslashreplace")
            with contextlib.suppress(OSError):
                while data:
                    data = data[os.write(_STANDARD_ERROR, data) :]


@contextlib.contextmanager
def log_without_waiting(formatter: logging.Formatter) -> Iterator[None]:
    """While it is entered, our log and the libraries' warnings go to standard error through a queue."""
    ours, root, handler = logging.getLogger("edgeweed"), logging.getLogger(), _QueuedLog()
    handler.setFormatter(formatter)
    writer = threading.Thread(target=handler.write_lines, name="log", daemon=True)
    writer.start()
    usual, ours.handlers = ours.handlers, []
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)
        ours.handlers = usual
        handler.lines.put(None)
        writer.join(_FLUSH_S)
