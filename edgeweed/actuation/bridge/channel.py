"""JSON lines over a pair of pipes. Neither end can make the other wait."""

import json
import os
from typing import Any

Message = dict[str, Any]
_MAX_BACKLOG_BYTES = 1 << 16


class Channel:
    def __init__(self, read_fd: int, write_fd: int) -> None:
        self.read_fd, self._write_fd = read_fd, write_fd
        os.set_blocking(read_fd, False)
        os.set_blocking(write_fd, False)
        self._incoming = self._outgoing = b""
        self.closed = False  # the other end has gone

    def send(self, message: Message) -> None:
        """Messages are dropped once the other end has long stopped reading."""
        if len(self._outgoing) < _MAX_BACKLOG_BYTES:
            self._outgoing += json.dumps(message).encode() + b"\n"
        try:
            self._outgoing = self._outgoing[os.write(self._write_fd, self._outgoing) :]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self.closed = True

    def receive(self) -> list[Message]:
        try:
            while data := os.read(self.read_fd, 1 << 16):
                self._incoming += data
            self.closed = True
        except BlockingIOError:
            pass
        *lines, self._incoming = self._incoming.split(b"\n")
        return [json.loads(line) for line in lines]
