"""A board on a real serial port. A dry run has no port, and its commands go nowhere."""

import os
import select

import serial

from edgeweed.actuation.bridge.real_port import RealBoardPort
from edgeweed.actuation.drivers.driver import Driver
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.link.port import open_port

_WRITE_TIMEOUT_S = 0.05


class SerialBoardPort(RealBoardPort):
    def __init__(self, driver: Driver) -> None:
        super().__init__(driver)
        self._port: serial.Serial | None = None

    @property
    def fds(self) -> list[int]:
        return [self._port.fileno()] if self._port else []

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
