"""Tell systemd that the pipeline is up, and that it still makes progress. Outside a unit this does nothing."""

import contextlib
import math
import os
import socket

from edgeweed.core.clock import now_s
from edgeweed.runtime.pipeline import Pipeline

_EVERY_S = 0.5


class Watchdog:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._ticks, self._fed_host_s = pipeline, 0, -math.inf
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def poll(self) -> None:
        """A lost camera or board is no reason to restart, since each is reconnected. A thread that hangs is."""
        pipeline = self._pipeline
        if not self._address or now_s() - self._fed_host_s < _EVERY_S:
            return
        if pipeline.ticks > self._ticks and not pipeline.vision.perception.is_hung(now_s()):
            self._ticks, self._fed_host_s = pipeline.ticks, now_s()
            safety = pipeline.controller.safety
            state = f"fault: {safety.fault}" if safety.fault else "armed" if safety.armed else "disarmed"
            self._send(f"READY=1\nWATCHDOG=1\nSTATUS={' '.join(state.split())}")

    def _send(self, text: str) -> None:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line, contextlib.suppress(OSError):
            line.sendto(text.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)
