"""Read a receiver or a CAN bus on a thread of its own, and open it again whenever it has been unplugged."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections import deque

from edgeweed.core.clock import now_s
from edgeweed.core.errors import DeviceAbsent, InputError
from edgeweed.link.can_speed import CanSpeed, decode_speed, open_bus
from edgeweed.link.nmea import Fix, NmeaParser, Position
from edgeweed.link.port import open_port

POLL_S = 0.1


class DeviceReader(ABC):
    def __init__(self) -> None:
        self.trouble: str | None = None  # why it cannot be opened now
        self._is_open = False

    def open(self) -> None:
        """Raises InputError for a device that waiting would not mend."""
        try:
            self._connect()
        except InputError as error:
            self.trouble = str(error)
            if not isinstance(error, DeviceAbsent):
                raise
        else:
            self.trouble, self._is_open = None, True

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            # Each driver has errors of its own. Whatever the cause, the odometer reports the silence.
            with contextlib.suppress(Exception):
                if not self._is_open:
                    self.open()
                if self._is_open:
                    self._read(stop)
            self.close()
            stop.wait(POLL_S)

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            with contextlib.suppress(Exception):  # an adapter that is gone cannot be told to stop
                self._disconnect()

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _disconnect(self) -> None: ...

    @abstractmethod
    def _read(self, stop: threading.Event) -> None:
        """Read until `stop` is set, or raise."""


class Receiver(DeviceReader):
    """A GNSS receiver, on whatever carries its sentences."""

    def __init__(self, baud: int) -> None:
        super().__init__()
        self.advice: str | None = None  # a flaw that does not stop it, and the mend
        self.fixes: deque[Fix] = deque(maxlen=64)
        self._parser = NmeaParser(baud)

    @property
    def position(self) -> Position | None:
        """The newest, which a GGA may have given since the last fix."""
        return self._parser.position

    def feed(self, data: bytes, arrived_host_s: float) -> None:
        self.fixes.extend(self._parser.feed(data, arrived_host_s))


class SerialReceiver(Receiver):
    def __init__(self, path: str, baud: int) -> None:
        super().__init__(baud)
        self._path, self._baud = path, baud

    def _connect(self) -> None:
        self._port = open_port(self._path, self._baud, POLL_S)

    def _disconnect(self) -> None:
        self._port.close()

    def _read(self, stop: threading.Event) -> None:
        self._parser = NmeaParser(self._baud)
        self._port.reset_input_buffer()  # what waited there is of unknown age
        while not stop.is_set():
            data = self._port.read(1)
            arrived_host_s = now_s()
            self.feed(data + self._port.read(self._port.in_waiting), arrived_host_s)


class CanReader(DeviceReader):
    """A vehicle's CAN bus. Nothing is ever sent."""

    def __init__(self, interface: str, channel: str, bitrate: int) -> None:
        super().__init__()
        self._address = interface, channel, bitrate
        self.speeds: deque[CanSpeed] = deque(maxlen=128)

    def _connect(self) -> None:
        self._bus = open_bus(*self._address)

    def _disconnect(self) -> None:
        self._bus.shutdown()

    def _read(self, stop: threading.Event) -> None:
        # What waited there is of unknown age. A timeout of 0 would give up at the first message that is filtered out.
        drained_host_s = now_s() + POLL_S
        while self._bus.recv(0.005) is not None and now_s() < drained_host_s:
            pass
        while not stop.is_set():
            message = self._bus.recv(POLL_S)
            if message is None or message.is_error_frame or message.is_remote_frame:
                continue
            # The message's own timestamp is on the wall clock, which can step.
            if speed := decode_speed(message.arbitration_id, bytes(message.data), now_s()):
                self.speeds.append(speed)
