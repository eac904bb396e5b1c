"""Tell systemd that the pipeline is up, and that it still makes progress. Outside a unit this does nothing."""

import contextlib
import math
import os
import socket

from edgeweed.control.safety import State
from edgeweed.control.status import Status

_EVERY_S = 0.5
_START_GOES_ON_US = 120_000_000


class Watchdog:
    def __init__(self) -> None:
        self._fed_host_s = -math.inf
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def __call__(self, status: Status) -> None:
        """A lost camera or board is no reason to restart, since each is reconnected. A thread that hangs is."""
        if self._address and status.host_s - self._fed_host_s >= _EVERY_S and not status.model_hung:
            self._fed_host_s = status.host_s
            state = f"fault: {status.fault}" if status.fault else "armed" if status.state == State.ARMED else "disarmed"
            self._send(f"READY=1\nWATCHDOG=1\nSTATUS={' '.join(state.split())}")

    def tell_progress(self, words: str) -> None:
        """Before it is ready. A start that still makes progress is not timed out."""
        if self._address:
            self._send(f"EXTEND_TIMEOUT_USEC={_START_GOES_ON_US}\nSTATUS=starting: {' '.join(words.split())}")

    def _send(self, text: str) -> None:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, contextlib.suppress(OSError):
            line.sendto(text.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)
