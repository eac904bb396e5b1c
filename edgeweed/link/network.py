"""Network addresses as a config writes them, a UDP port that is listened on, and the tie to one sender."""

import contextlib
import errno
import ipaddress
import math
import selectors
import socket
import struct
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

from edgeweed.core.clock import now_s
from edgeweed.core.errors import DeviceAbsent, InputError, first_line

_POLL_S = 0.1
_MOST_BYTES = 8192
# A batch empties a usual kernel queue. The thread then rests, so a flood cannot keep Python's lock from the others.
_BATCH, _REST_TIMES, _LONGEST_REST_S = 512, 4, 0.02
_SO_TIMESTAMP, _TIMEVAL = 29, struct.Struct("ll")  # Linux's; Python has no name for the option
_STRANGER_S = 2.0


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Datagram(NamedTuple):
    data: bytes
    sender: Address
    arrived_host_s: float


def parse_address(text: str, forms: str, default: Address | None = None) -> Address:
    """HOST:PORT. These three raise ValueError, with words that can follow a key's name. `forms` is the mend."""
    try:
        parts = urlsplit(f"//{text.strip()}")
        host, port = parts.hostname, parts.port
    except ValueError:
        raise ValueError(f"is not an address with a port up to 65535; {forms}") from None
    if default:
        host, port = host or default.host, default.port if port is None else port
    if not host or not port or parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc:
        raise ValueError(f"is not an address of a host and a port; {forms}")
    return Address(host, port)


def parse_listen_address(text: str, forms: str) -> Address:
    address = parse_address(text, forms)
    try:
        is_group = ipaddress.ip_address(address.host).is_multicast
    except ValueError:
        raise ValueError(f"must name one of this computer's addresses by its number; {forms}") from None
    if is_group:
        raise ValueError("is a multicast address, which is not supported; send to this computer, or broadcast")
    return address


def parse_sender(text: str) -> str:
    with contextlib.suppress(ValueError):
        if not (host := ipaddress.ip_address(text.strip())).is_unspecified:
            return str(host)
    raise ValueError('must be one computer\'s address by its number, with no port, such as "192.168.5.10"')


class SenderTie:
    """One sender is followed: the one that is `named`, or else the first, until it has been silent for `lapse_s`."""

    def __init__(self, named: str | None, lapse_s: float = math.inf) -> None:
        self.named = self.host = named and parse_sender(named)
        self.heard_host_s, self._lapse_s = -math.inf, math.inf if named else lapse_s
        self._stranger = "", -math.inf

    def admits(self, host: str, host_s: float) -> bool:
        return self.host in (None, host) or host_s - self.heard_host_s > self._lapse_s

    def accept(self, host: str, host_s: float) -> bool:
        """For a message that is of use. False if it is a stranger's."""
        if admitted := self.admits(host, host_s):
            self.host, self.heard_host_s = host, host_s
        else:
            self._stranger = host, host_s
        return admitted

    def stranger(self, host_s: float) -> str | None:
        """The last that was passed over, if that was lately."""
        host, heard_host_s = self._stranger
        return host if host_s - heard_host_s <= _STRANGER_S and host != self.host else None


class UdpPort:
    """Raises InputError if the port cannot be had, and DeviceAbsent while this computer lacks the address."""

    def __init__(self, address: Address) -> None:
        self._socket = socket.socket(socket.AF_INET6 if ":" in address.host else socket.AF_INET, socket.SOCK_DGRAM)
        self._empty_host_s = now_s()  # no datagram that waits is older
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
            self._socket.bind(address)
        except OSError as error:
            self.close()
            cause = f"cannot listen on UDP {address} ({first_line(error)})"
            if error.errno == errno.EADDRNOTAVAIL:  # the network may not be up yet
                raise DeviceAbsent(f"{cause}; give one of this computer's own addresses, or 0.0.0.0") from None
            raise InputError(f"{cause}; stop the program that has that port, or choose one over 1023") from None
        self._socket.setblocking(False)

    def close(self) -> None:
        self._socket.close()

    def send(self, data: bytes, to: Address) -> None:
        """It never waits, and what cannot be sent is dropped."""
        with contextlib.suppress(OSError):
            self._socket.sendto(data, to)

    def batches(self, stop: threading.Event) -> Iterator[list[Datagram]]:
        """What has come, until `stop` is set. While nothing does, an empty one comes ten times a second."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            while not stop.is_set():
                selector.select(_POLL_S)
                began_host_s = now_s()
                yield self.take()
                stop.wait(min(_REST_TIMES * (now_s() - began_host_s), _LONGEST_REST_S))

    def take(self) -> list[Datagram]:
        """What waits, up to one batch."""
        datagrams: list[Datagram] = []
        while len(datagrams) < _BATCH:
            asked_host_s = now_s()
            try:
                data, extras, _, (host, port, *_) = self._socket.recvmsg(_MOST_BYTES, socket.CMSG_SPACE(_TIMEVAL.size))
            except BlockingIOError:
                self._empty_host_s = asked_host_s
                break
            sender = Address(host.removeprefix("::ffff:"), port)  # as an IPv6 socket names an IPv4 sender
            datagrams.append(Datagram(data, sender, self._arrival_host_s(extras)))
        return datagrams

    def _arrival_host_s(self, extras: list[tuple[int, int, bytes]]) -> float:
        """The kernel's stamp shows how long a datagram has waited. It is on the wall clock, so it is bounded."""
        if not extras:
            return self._empty_host_s
        seconds, microseconds = _TIMEVAL.unpack(extras[0][2])
        waited_s = max(0.0, time.time() - seconds - microseconds / 1e6)  # noqa: TID251
        return max(self._empty_host_s, now_s() - waited_s)
