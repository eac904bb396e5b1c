"""The process form of a `Bridge`."""

import contextlib
import dataclasses
import json
import os
import select
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path

from edgeweed.actuation.bridge.board_port import make_driver, shut_within_s
from edgeweed.actuation.bridge.channel import Channel, Message
from edgeweed.actuation.bridge.group import BoardGroup, Boards
from edgeweed.actuation.bridge.link import BridgeLink
from edgeweed.actuation.bridge.pin_port import BorrowedPins, PinPort
from edgeweed.actuation.bridge.serial_port import SerialBoardPort
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.link.boards import BoardLink
from edgeweed.link.relays import decode_lcus

_START_TIMEOUT_S = 20.0
_EXIT_TIMEOUT_S = 0.25  # beyond the time that the offs take


def start_bridge(
    link: BoardLink, min_on_s: float, table: str = "[board]", wait_for_port: bool = False, latch: Path | None = None
) -> BridgeLink:
    """`table` is where the config names this port, and `latch` where the bridge keeps a fault that only it knows of.

    A port that cannot be opened raises InputError, unless it is only absent and `wait_for_port` is set.
    """
    assert not link.parts, "several boards are started by start_boards"
    options = {"wait_for_port": wait_for_port, "latch": latch and str(latch)}
    return BridgeLink(BridgeProcess(link, min_on_s, options), link, now_s, table)


def start_boards(link: BoardLink, min_on_s: float, unattended: bool = False, latch: Path | None = None) -> Boards:
    """The valves' board or boards. An `unattended` run waits for an absent port, and goes on without a failed board."""
    if not link.parts:
        return start_bridge(link, min_on_s, wait_for_port=unattended, latch=latch)
    with contextlib.ExitStack() as started:
        members = []
        for part in link.parts:
            members.append(start_bridge(part, min_on_s, wait_for_port=unattended, latch=latch))
            started.callback(members[-1].close)
        started.pop_all()
    return BoardGroup(members, link, now_s, carries_on=unattended)


class BridgeProcess:
    def __init__(self, link: BoardLink, min_on_s: float, options: Message) -> None:
        self._link, self._min_on_s = link, min_on_s
        self._pins = BorrowedPins() if link.pins else None
        if self._pins:
            options = options | {"lender_fd": self._pins.lender.fileno()}
        arguments = json.dumps({"link": dataclasses.asdict(link), "min_on_s": min_on_s, **options})
        self._process = subprocess.Popen(
            [sys.executable, "-m", "edgeweed.actuation.bridge.main", arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[options["lender_fd"]] if self._pins else [],
            cwd=Path(__file__).parents[3],  # -m looks here first, and must find this package and no namesake
            start_new_session=True,  # so that Ctrl-Z, or a signal to the whole group, leaves it running
        )
        assert self._process.stdin
        assert self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._channel = Channel(self._output.fileno(), self._input.fileno())

    @property
    def has_ended(self) -> bool:
        return self._channel.closed

    def first_report(self) -> Message:
        reports: list[Message] = []
        while not (reports or self.has_ended) and select.select([self._output], [], [], _START_TIMEOUT_S)[0]:
            reports = self.receive()
        if not reports or reports[-1]["refused"]:
            self._kill()
        if not reports:
            raise EdgeweedError("the bridge did not start")
        return reports[-1]

    def send(self, message: Message) -> None:
        self._channel.send(message)

    def receive(self) -> list[Message]:
        if self._pins:
            self._pins.refresh()
        return self._channel.receive()

    def write_to_port(self, data: bytes) -> None:
        """The bridge has set the port up, and its lock only keeps out those who ask for it."""
        if self._pins:
            self._pins.switch_off(lane for lane, _ in decode_lcus(data))
            return
        with contextlib.suppress(OSError):
            port = os.open(self._link.port, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK)
            try:
                os.write(port, data)
            finally:
                os.close(port)

    def take_over(self, open_lanes: Collection[int]) -> bool:
        if self._kill():
            return True
        driver = make_driver(self._link, self._min_on_s, open_lanes)
        port = PinPort(driver) if self._link.pins else SerialBoardPort(driver)
        try:
            port.open()
        except InputError:
            return self._link.keeps_time
        return port.shut()

    def stop(self) -> bool:
        self._input.close()
        deadline_s = now_s() + _EXIT_TIMEOUT_S + shut_within_s(self._link)
        while not self.has_ended and now_s() < deadline_s:
            select.select([self._output], [], [], max(0.0, deadline_s - now_s()))
            self.receive()
        ended_well = self.has_ended and self._process.wait() == 0
        self._kill()
        return ended_well

    def _kill(self) -> bool:
        """True if its outputs are pins, and have been switched off through its own request."""
        self._process.kill()
        self._process.wait()  # which frees the port
        self._input.close()
        self._output.close()
        if not self._pins:
            return False
        with contextlib.closing(self._pins):
            return self._pins.switch_off(range(len(self._link.pins)))
