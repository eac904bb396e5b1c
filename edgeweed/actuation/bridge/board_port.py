"""A board's driver, and the serial port that it talks through."""

import contextlib
import math
import os
import select
import time
from collections.abc import Iterable

from edgeweed.actuation.drivers.driver import HEARTBEAT_TIMEOUT_S, Driver
from edgeweed.actuation.drivers.edgeweed_board import EdgeweedDriver
from edgeweed.actuation.drivers.modbus import ModbusDriver
from edgeweed.actuation.drivers.relays import RelayDriver
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError, first_line
from edgeweed.link.boards import BoardLink
from edgeweed.link.port import PORT_ERRORS, open_port

_WRITE_TIMEOUT_S = 0.05
_REOPEN_S = 0.1
_DRIVERS: dict[str, type[Driver]] = {
    "edgeweed": EdgeweedDriver,
    "modbus": ModbusDriver,
    "lcus": RelayDriver,
    "text": RelayDriver,
    "none": RelayDriver,
}


def make_driver(link: BoardLink, min_on_s: float, open_lanes: Iterable[int] = ()) -> Driver:
    """`open_lanes` are those that an earlier driver left open. They are closed first."""
    driver = _DRIVERS[link.kind](link, min_on_s)
    driver.open_lanes.update(open_lanes)
    driver.close_all()
    return driver


def shut_within_s(link: BoardLink) -> float:
    """How long `shut` may take. It outlasts the cut-off of a board that has one."""
    return HEARTBEAT_TIMEOUT_S + 0.05 + 2 * link.burst_s


class BoardPort:
    """The port is opened again whenever it fails, and the board comes back with all lanes off."""

    def __init__(self, driver: Driver) -> None:
        self.driver, self._link = driver, driver.link
        self._port = open_port(self._link.port, self._link.baud, _WRITE_TIMEOUT_S) if self._link.port else None
        self._reopen_host_s = 0.0
        self.lost: str | None = None

    def service(self) -> None:
        if self.lost and now_s() >= self._reopen_host_s:
            self._reopen_host_s = now_s() + _REOPEN_S
            with contextlib.suppress(InputError):
                self._port, self.lost = open_port(self._link.port, self._link.baud, _WRITE_TIMEOUT_S), None
                self.driver.reconnect()
        try:
            if not self.lost:
                self._exchange()
        except PORT_ERRORS as error:
            self.lost = f"lost the board on {self._link.port} ({first_line(error)})"
            if self._port:
                self._port.close()
        if self.lost and (self.driver.armed or not self.driver.closing):
            self.driver.close_all(self.lost + ("" if self._link.keeps_time else "; a valve may be open"))

    def wait(self, until_host_s: float, *other_fds: int) -> None:
        """Sleep until there is work for `service`, or something to read on one of the others."""
        work_s = self._reopen_host_s if self.lost else self.driver.next_step_host_s()
        fds = [self._port.fileno()] if self._port and not self.lost else []
        select.select([*fds, *other_fds], [], [], max(0.0, min(work_s, until_host_s) - now_s()))

    def shut(self) -> bool:
        """Close every lane, and then the port. False if a valve may still be open."""
        self.driver.close_all()
        # A board that does not reply is through when its last command is written, however long the host took.
        replies = self._link.keeps_time or self._link.shares_commands
        deadline_s = now_s() + shut_within_s(self._link) if replies else math.inf
        self.service()
        while self.driver.closing and not self.lost and now_s() < deadline_s:
            self.wait(deadline_s)
            self.service()
        if self._port:
            time.sleep(self._link.slot_s)  # closing a USB port can drop what has not left it
            self._port.close()
        return self._link.keeps_time or not (self.driver.closing or self.lost)

    def _exchange(self) -> None:
        if self._port and select.select([self._port], [], [], 0)[0]:
            if not (data := os.read(self._port.fileno(), 4096)):
                raise OSError("it was unplugged")
            self.driver.receive(data, now_s())
        while (command := self.driver.step(now_s())) is not None:
            if self._port:
                self._port.write(command)
