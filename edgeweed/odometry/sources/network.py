"""A GNSS receiver that is reached over a network. Whatever comes is read as NMEA, so it can never arm the robot."""

import socket
import threading

from edgeweed.core.clock import now_s
from edgeweed.core.errors import first_line
from edgeweed.link.network import Address, SenderTie, UdpPort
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
        self._address, self._tie = address, SenderTie(sender, SILENCE_S)

    def take(self, data: bytes, sender: str, arrived_host_s: float) -> None:
        """One datagram."""
        if is_new := sender != self._tie.host:
            # Only a fix can begin a tie, but any sentence is enough to name a stranger.
            is_vacant = self._tie.admits(sender, arrived_host_s)
            if not (_tells_of_a_fix(data) if is_vacant else data.startswith(b"$")):
                return
        if self._tie.accept(sender, arrived_host_s):
            if is_new:
                self._parser = NmeaParser(_BAUD)
            self.feed(data, arrived_host_s)

    def review(self, host_s: float) -> None:
        tie, stranger = self._tie, self._tie.stranger(host_s)
        self.trouble = self.advice = None
        if host_s - tie.heard_host_s > SILENCE_S:
            self.trouble = f"no sentences come to {self._address}" + (
                f" from {tie.named}, though some come from {stranger}; check [odometry] sender"
                if stranger and tie.named
                else "; check the network, and where the receiver sends them"
            )
        elif stranger and not tie.named:
            self.advice = (
                f"both {tie.host} and {stranger} send to {self._address}, and only the first is used; "
                "name the right one as [odometry] sender"
            )

    def _connect(self) -> None:
        self._port = UdpPort(Address(self._address.host, self._address.port))

    def _disconnect(self) -> None:
        self._port.close()

    def _read(self, stop: threading.Event) -> None:
        for batch in self._port.batches(stop):
            for data, sender, arrived_host_s in batch:
                self.take(data, sender.host, arrived_host_s)
            self.review(now_s())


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
