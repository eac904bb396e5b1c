"""Where on a network a receiver's sentences are to be had."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

_FORMS = 'write "udp://0.0.0.0:10110", "tcp://HOST:PORT", "gpsd://" or a serial port\'s path'
_GPSD_HOST, _GPSD_PORT = "127.0.0.1", 2947


class NmeaAddress(NamedTuple):
    scheme: str  # "udp" listens there, and "tcp" and "gpsd" connect to it
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def nmea_address(text: str) -> NmeaAddress | None:
    """None for a serial port. Raises ValueError, with words that can follow the key's name."""
    if "://" not in text:
        return None
    try:
        parts = urlsplit(text.strip())
        host, port = parts.hostname, parts.port
    except ValueError:
        raise ValueError(f"is not an address with a port up to 65535; {_FORMS}") from None
    if parts.scheme == "gpsd":
        host, port = host or _GPSD_HOST, _GPSD_PORT if port is None else port
    has_more = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
    if parts.scheme not in ("udp", "tcp", "gpsd") or not host or not port or has_more:
        raise ValueError(f"is not an address that a receiver can have; {_FORMS}")
    if parts.scheme == "udp":
        try:
            is_group = ipaddress.ip_address(host).is_multicast
        except ValueError:
            raise ValueError(f"must name one of this computer's addresses by its number; {_FORMS}") from None
        if is_group:
            raise ValueError("is a multicast address, which is not supported; send to this computer, or broadcast")
    return NmeaAddress(parts.scheme, host, port)
