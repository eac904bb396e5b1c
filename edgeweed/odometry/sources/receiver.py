"""Read a GNSS receiver's serial port, and open it again after an unplug."""

import contextlib
import threading
from collections import deque

from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.link.nmea import Fix, NmeaParser
from edgeweed.link.port import PORT_ERRORS, open_port

_POLL_S = 0.1


class Receiver:
    def __init__(self, path: str, baud: int) -> None:
        self._path, self._baud = path, baud
        self._port = open_port(path, baud, _POLL_S)
        self.fixes: deque[Fix] = deque(maxlen=64)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            with contextlib.suppress(InputError, *PORT_ERRORS):  # the odometer reports the silence
                if not self._port.is_open:
                    self._port = open_port(self._path, self._baud, _POLL_S)
                self._read(stop)
            self.close()
            stop.wait(_POLL_S)

    def close(self) -> None:
        self._port.close()

    def _read(self, stop: threading.Event) -> None:
        parser = NmeaParser()
        self._port.reset_input_buffer()  # what waited there is of unknown age
        while not stop.is_set():
            data = self._port.read(1)
            arrived_host_s = now_s()
            self.fixes.extend(parser.feed(data + self._port.read(self._port.in_waiting), arrived_host_s))
