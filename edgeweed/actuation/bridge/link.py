"""The pipeline's hold on the bridge process: start it, feed it, and close the valves if it dies."""

import contextlib
import dataclasses
import json
import select
import subprocess
import sys
from pathlib import Path

from edgeweed.actuation.bridge.board_port import BoardPort, make_driver, shut_within_s
from edgeweed.actuation.bridge.channel import Channel, Message
from edgeweed.actuation.bridge.protocol import PipelineEnd
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.orders import Orders
from edgeweed.link.boards import BoardLink

NOT_CLOSED = "the board could not be told to switch off; a valve may be open"
_START_TIMEOUT_S = 20.0
_EXIT_TIMEOUT_S = 0.25  # beyond the time that the offs take


class Bridge:
    def __init__(self, link: BoardLink, min_on_s: float, table: str = "[board]") -> None:
        """`table` is where the config names this port."""
        self._link, self._min_on_s, self._table = link, min_on_s, table
        options = json.dumps({"link": dataclasses.asdict(link), "min_on_s": min_on_s})
        self._process = subprocess.Popen(
            [sys.executable, "-m", "edgeweed.actuation.bridge.main", options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parents[3],  # -m looks here first, and must find this package and no namesake
            start_new_session=True,  # so that Ctrl-Z, or a signal to the whole group, leaves it running
        )
        assert self._process.stdin
        assert self._process.stdout
        self._pipes = self._process.stdin, self._process.stdout
        self._channel = Channel(self._process.stdout.fileno(), self._process.stdin.fileno())
        self._ended = False
        self._closed = True
        self._end = PipelineEnd(self._first_report(), now_s())
        self.switched, self.counts = self._end.switched, self._end.counts

    @property
    def ready(self) -> bool:
        return not self._ended and self._end.state["ready"]

    @property
    def trouble(self) -> str | None:
        return self._end.state["trouble"]

    @property
    def found_stopped(self) -> str | None:
        return self._end.state["found_stopped"]

    @property
    def open_lanes(self) -> list[int]:
        return [] if self._ended else self._end.state["open"]

    @property
    def dropped(self) -> int:
        return self._end.state["dropped"]

    def send(self, orders: Orders) -> None:
        """Also the heartbeat, so only the control thread may call it."""
        if not self._ended:
            self._channel.send(self._end.message(orders))

    def check(self) -> str | None:
        """The fault that has closed the board since it was last armed, if any. Raises if the bridge is gone."""
        asked_host_s = now_s()  # before reading, or a pause of our own would look like the bridge's
        self._end.hear(self._channel.receive(), now_s())
        if loss := self._end.loss(self._channel.closed, asked_host_s):
            self._take_over()
            raise EdgeweedError(f"{loss}; {'every lane was switched off' if self._closed else 'a valve may be open'}")
        if refusal := self._end.state["refused"]:
            raise InputError(f"{self._table} {refusal}")
        return self._end.fault

    def close(self) -> bool:
        """Switch every lane off and end the bridge. False if a valve may still be open."""
        self.send(Orders())
        self._pipes[0].close()
        if not self._ended:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_TIMEOUT_S + shut_within_s(self._link))
            if self._process.returncode != 0:
                self._take_over()
        self._ended = True
        self._pipes[1].close()
        return self._closed

    def _take_over(self) -> None:
        self._ended = True
        self._process.kill()
        self._process.wait()  # which frees the port
        try:
            self._closed = BoardPort(make_driver(self._link, self._min_on_s, self._end.state["open"])).shut()
        except InputError:
            self._closed = self._link.keeps_time

    def _first_report(self) -> Message:
        reports: list[Message] = []
        while not (reports or self._channel.closed) and select.select([self._pipes[1]], [], [], _START_TIMEOUT_S)[0]:
            reports = self._channel.receive()
        if reports and not reports[0]["refused"]:
            return reports[-1]
        self._ended = True
        self._process.kill()
        self._process.wait()
        self.close()
        if reports:
            raise InputError(f"{self._table} {reports[0]['refused']}")
        raise EdgeweedError("the bridge did not start")
