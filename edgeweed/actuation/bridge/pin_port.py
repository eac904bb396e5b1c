"""Valves on the computer's own pins. Its driver is a relay board's, and each command becomes a call to the kernel.

Lines belong to whoever requested them, so the pipeline could not send an off in a stalled bridge's place. The bridge
therefore lends it the request's descriptor, which the pipeline uses for offs alone.
"""

import contextlib
import os
import socket
from collections.abc import Iterable
from typing import TYPE_CHECKING

from edgeweed.actuation.bridge.real_port import RealBoardPort
from edgeweed.actuation.drivers.driver import Driver
from edgeweed.link import pins
from edgeweed.link.relays import decode_lcus

if TYPE_CHECKING:
    from gpiod import LineRequest


class PinPort(RealBoardPort):
    def __init__(self, driver: Driver, borrower: socket.socket | None = None) -> None:
        """`borrower` is the other end of a `BorrowedPins`."""
        super().__init__(driver)
        self._borrower = borrower
        self._request: LineRequest | None = None

    def close(self) -> None:
        request, self._request = self._request, None
        if request:
            with contextlib.suppress(OSError):  # a last try, where an error is why it closes
                pins.switch_off(request.fd, range(len(self.link.pins)))
            self._lend([])
            request.release()

    def _open(self) -> None:
        self._request = pins.request_outputs(self.link.port, self.link.pins, self.link.active_low)
        self._values = pins.load_gpiod().line.Value
        self._lend([self._request.fd])

    def _read(self) -> bytes:
        return b""

    def _write(self, data: bytes) -> None:
        assert self._request
        self._request.set_values({self.link.pins[lane]: self._values(on) for lane, on in decode_lcus(data)})

    def _lend(self, fds: list[int]) -> None:
        if self._borrower:
            with contextlib.suppress(OSError):  # the pipeline has gone
                self._borrower.setblocking(False)
                socket.send_fds(self._borrower, [b"pins"], fds)


class BorrowedPins:
    """The pipeline's hold on the bridge's lines. It also keeps them driven when the bridge is killed."""

    def __init__(self) -> None:
        self._socket, self.lender = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.setblocking(False)
        self._fds: list[int] = []

    def refresh(self) -> None:
        """Follow the bridge, which cannot request its lines anew until the old request has been let go here."""
        with contextlib.suppress(OSError):
            while (message := socket.recv_fds(self._socket, 16, 1))[0]:
                self._hold(message[1])

    def switch_off(self, outputs: Iterable[int]) -> bool:
        """False if it could not."""
        self.refresh()
        with contextlib.suppress(OSError):
            if self._fds:
                pins.switch_off(self._fds[0], outputs)
                return True
        return False

    def close(self) -> None:
        self._socket.close()
        self.lender.close()
        self._hold([])

    def _hold(self, fds: list[int]) -> None:
        for fd in self._fds:
            os.close(fd)
        for fd in fds:
            os.set_inheritable(fd, False)
        self._fds = fds
