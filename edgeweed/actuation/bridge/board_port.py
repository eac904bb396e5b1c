"""A board's driver, and the port that it talks through. The port is real in the bridge, and simulated in `sim`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable

from edgeweed.actuation.drivers.driver import HEARTBEAT_TIMEOUT_S, Driver
from edgeweed.actuation.drivers.edgeweed_board import EdgeweedDriver
from edgeweed.actuation.drivers.modbus import ModbusDriver
from edgeweed.actuation.drivers.relays import SWEEPS, RelayDriver
from edgeweed.core.clock import Clock
from edgeweed.core.errors import InputError, first_line
from edgeweed.link.boards import BoardLink
from edgeweed.link.port import PORT_ERRORS

_REOPEN_S = 0.1
_DRIVERS: dict[str, type[Driver]] = {
    "edgeweed": EdgeweedDriver,
    "modbus": ModbusDriver,
    "lcus": RelayDriver,
    "gpio": RelayDriver,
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
    """How long closing every lane may take. It outlasts the cut-off of a board that has one."""
    return HEARTBEAT_TIMEOUT_S + 0.05 + (SWEEPS + 1) * link.burst_s


class BoardPort(ABC):
    """The port is opened again whenever it fails, and the board comes back with all lanes off."""

    def __init__(self, driver: Driver, clock: Clock) -> None:
        self.driver, self.link, self.clock = driver, driver.link, clock
        self.lost: str | None = "its port is not open yet"
        self._was_open = False
        self._reopen_host_s = -math.inf
        self._give_up_host_s: float | None = None  # set once it is shutting down

    @property
    def next_host_s(self) -> float:
        """When `service` next has work, unless the board sends something first."""
        return self._reopen_host_s if self.lost else self.driver.next_step_host_s()

    @property
    def is_shut(self) -> bool:
        """After `begin_shutdown`: nothing more can be done to close the lanes."""
        if self._give_up_host_s is None:
            return False
        return not self.driver.closing or bool(self.lost) or self.clock() >= self._give_up_host_s

    @property
    def all_off(self) -> bool:
        """Once it is shut: false if a valve that we opened may still be open."""
        return self.link.keeps_time or not self._was_open or not (self.driver.closing or self.lost)

    def open(self) -> None:
        """Raises InputError, after which `service` keeps trying."""
        self._reopen_host_s = self.clock() + _REOPEN_S
        try:
            self._open()
        except InputError as error:
            self.lost = self.lost if self._was_open else str(error)
            raise
        self.lost, self._was_open = None, True
        self.driver.reconnect()

    def service(self) -> None:
        try:
            if self.lost and self.clock() >= self._reopen_host_s:
                self.open()
            if not self.lost:
                self._exchange()
        except InputError:
            pass  # `lost` has the cause
        except PORT_ERRORS as error:
            self.lost = f"lost the board on {self.link.port or 'the pins'} ({first_line(error)})"
            self.close()
        if self.lost and (self.driver.armed or not self.driver.closing):
            self.driver.close_all(self.lost + ("" if self.link.keeps_time else "; a valve may be open"))

    def begin_shutdown(self) -> None:
        """Close every lane. Call `service` until `is_shut`."""
        self.driver.close_all()
        # A board that does not reply is done when its last command is written, however long the host takes.
        replies = self.link.keeps_time or self.link.shares_commands
        self._give_up_host_s = self.clock() + shut_within_s(self.link) if replies else math.inf
        self.service()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    def _read(self) -> bytes:
        """Whatever has arrived. It never waits."""

    @abstractmethod
    def _write(self, data: bytes) -> None: ...

    def _exchange(self) -> None:
        if data := self._read():
            self.driver.receive(data, self.clock())
        while (command := self.driver.step(self.clock())) is not None:
            self._write(command)
