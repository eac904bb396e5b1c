"""A board on a real serial port. A dry run has no port, and its commands go nowhere."""

import os
import select

import serial

from edgeweed.actuation.bridge.board_port import BoardPort
from edgeweed.actuation.drivers.driver import Driver
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.link.port import open_port

_WRITE_TIMEOUT_S = 0.05


class SerialBoardPort(BoardPort):
    def __init__(self, driver: Driver) -> None:
        super().__init__(driver, now_s)
        self._port: serial.Serial | None = None

    def wait(self, until_host_s: float, *other_fds: int) -> None:
        """Sleep until then at the latest, or until the board or one of the others has sent something."""
        fds = [self._port.fileno()] if self._port else []
        select.select([*fds, *other_fds], [], [], max(0.0, until_host_s - now_s()))

    def shut(self) -> bool:
        """Close every lane, and then the port. False if a valve may still be open."""
        self.begin_shutdown()
        while not self.is_shut:
            self.wait(self.next_host_s)
            self.service()
        self.close()
        return self.all_off

    def close(self) -> None:
        port, self._port = self._port, None
        if port:
            sleep_until(now_s() + self.link.slot_s)  # closing a USB port can drop what has not left it
            port.close()

    def _open(self) -> None:
        if (link := self.link).port:
            self._port = open_port(link.port, link.baud, _WRITE_TIMEOUT_S, link.parity, link.stop_bits)

    def _read(self) -> bytes:
        if not (self._port and select.select([self._port], [], [], 0)[0]):
            return b""
        if not (data := os.read(self._port.fileno(), 4096)):
            raise OSError("it was unplugged")
        return data

    def _write(self, data: bytes) -> None:
        if self._port:
            self._port.write(data)
