"""Where on a network a receiver's sentences are to be had."""

from typing import NamedTuple

from edgeweed.link.network import Address, parse_address, parse_listen_address

_FORMS = 'write "udp://0.0.0.0:10110", "tcp://HOST:PORT", "gpsd://" or a serial port\'s path'
_GPSD = Address("127.0.0.1", 2947)


class NmeaAddress(NamedTuple):
    scheme: str  # "udp" listens there, and "tcp" and "gpsd" connect to it
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{Address(self.host, self.port)}"


def nmea_address(text: str) -> NmeaAddress | None:
    """None for a serial port. Raises ValueError, with words that can follow the key's name."""
    scheme, is_address, rest = text.strip().lower().partition("://")
    if not is_address:
        return None
    if scheme == "udp":
        return NmeaAddress(scheme, *parse_listen_address(rest, _FORMS))
    if scheme not in ("tcp", "gpsd"):
        raise ValueError(f"is not an address that a receiver can have; {_FORMS}")
    return NmeaAddress(scheme, *parse_address(rest, _FORMS, _GPSD if scheme == "gpsd" else None))
