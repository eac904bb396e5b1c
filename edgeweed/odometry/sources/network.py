"""A GNSS receiver that is reached over a network. Whatever comes is read as NMEA, so it can never arm the robot."""

import errno
import ipaddress
import socket
import threading

from edgeweed.core.clock import now_s
from edgeweed.core.errors import DeviceAbsent, InputError, first_line
from edgeweed.link.nmea import NmeaParser
from edgeweed.link.nmea_address import NmeaAddress, nmea_address
from edgeweed.odometry.sources.readers import POLL_S, Receiver, SerialReceiver

SILENCE_S = 2.0  # longer than the slowest receiver's period
_BAUD = 100_000_000  # a network is never the queue that a serial line is
_MOST_BYTES = 8192
_CONNECT_S = 1.0
_GPSD_WATCH = b'?WATCH={"enable":true,"nmea":true};\n'


def make_receiver(port: str, baud: int, sender: str | None) -> Receiver:
    if (address := nmea_address(port)) is None:
        return SerialReceiver(port, baud)
    return UdpReceiver(address, sender) if address.scheme == "udp" else TcpReceiver(address)


class UdpReceiver(Receiver):
    """It sends nothing. Two receivers must never be mixed, so with no `sender` it keeps to the first it hears."""

    def __init__(self, address: NmeaAddress, sender: str | None) -> None:
        super().__init__(_BAUD)
        self._address, self._tied_to = address, sender and str(ipaddress.ip_address(sender))
        self._followed: str | None = None
        self._stranger: str | None = None  # the last whose sentences were passed over
        self._heard_host_s = self._stranger_host_s = float("-inf")

    def take(self, data: bytes, sender: str, arrived_host_s: float) -> None:
        """One datagram."""
        is_vacant = arrived_host_s - self._heard_host_s > SILENCE_S
        if sender != self._followed and is_vacant and self._tied_to in (None, sender):
            if not (self._tied_to or _tells_of_a_fix(data)):
                return
            self._followed, self._parser = sender, NmeaParser(_BAUD)
        if sender == self._followed:
            self._heard_host_s = arrived_host_s
            self.feed(data, arrived_host_s)
        elif data.startswith(b"$"):
            self._stranger, self._stranger_host_s = sender, arrived_host_s

    def review(self, host_s: float) -> None:
        stranger = self._stranger if host_s - self._stranger_host_s <= SILENCE_S else None
        self.trouble = self.advice = None
        if host_s - self._heard_host_s > SILENCE_S:
            self.trouble = f"no sentences come to {self._address}" + (
                f" from {self._tied_to}, though some come from {stranger}; check [odometry] sender"
                if stranger and self._tied_to
                else "; check the network, and where the receiver sends them"
            )
        elif stranger and not self._tied_to:
            self.advice = (
                f"both {self._followed} and {stranger} send to {self._address}, and only the first is used; "
                "name the right one as [odometry] sender"
            )

    def _connect(self) -> None:
        _, host, port = self._address
        self._socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind((host, port))
        except OSError as error:
            self._socket.close()
            cause = f"cannot listen on {self._address} ({first_line(error)})"
            if error.errno == errno.EADDRNOTAVAIL:  # the network may not be up yet
                raise DeviceAbsent(f"{cause}; give one of this computer's own addresses, or 0.0.0.0") from None
            raise InputError(f"{cause}; stop the program that has that port, or choose one over 1023") from None

    def _disconnect(self) -> None:
        self._socket.close()

    def _read(self, stop: threading.Event) -> None:
        self._socket.settimeout(0.001)
        drained_host_s = now_s() + POLL_S  # what waited there is of unknown age
        while self._receive() and now_s() < drained_host_s:
            pass
        self._socket.settimeout(POLL_S)
        while not stop.is_set():
            if datagram := self._receive():
                self.take(*datagram, now_s())
            self.review(now_s())

    def _receive(self) -> tuple[bytes, str] | None:
        try:
            data, (sender, *_) = self._socket.recvfrom(_MOST_BYTES)
        except TimeoutError:
            return None
        return data, sender.removeprefix("::ffff:")  # as an IPv6 socket names an IPv4 sender


class TcpReceiver(Receiver):
    """A server of plain NMEA, or gpsd, which passes a receiver's sentences on once it is asked to."""

    def __init__(self, address: NmeaAddress) -> None:
        super().__init__(_BAUD)
        self._address = address

    def _connect(self) -> None:
        """Looking up a name may take long, so the connection is left to the reader's own thread."""

    def _disconnect(self) -> None:
        """`_read` closes its own connection."""

    def _read(self, stop: threading.Event) -> None:
        scheme, host, port = self._address
        while not stop.is_set():
            try:
                with socket.create_connection((host, port), _CONNECT_S) as connection:
                    if scheme == "gpsd":
                        connection.sendall(_GPSD_WATCH)
                    cause = self._follow(connection, stop)
            except (OSError, UnicodeError) as error:
                cause = f"cannot be reached ({first_line(error)})"
            self.trouble = f"{self._address} {cause}; check the address, the network and the receiver"
            stop.wait(POLL_S)

    def _follow(self, connection: socket.socket, stop: threading.Event) -> str:
        """Returns why it ended. After a silence it starts anew, since what TCP had held up would come as if fresh."""
        connection.settimeout(POLL_S)
        self._parser, heard_host_s = NmeaParser(_BAUD), now_s()
        while not stop.is_set() and now_s() - heard_host_s <= SILENCE_S:
            try:
                data = connection.recv(_MOST_BYTES)
            except TimeoutError:
                continue
            if not data:
                return "has closed the connection"
            if b"$" in data:
                self.trouble, heard_host_s = None, now_s()
            self.feed(data, now_s())
        return "sends no sentences"


def _tells_of_a_fix(data: bytes) -> bool:
    parser = NmeaParser(_BAUD)
    return bool(parser.feed(data, 0.0) or parser.position)
