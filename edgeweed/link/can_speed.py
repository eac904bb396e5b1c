"""Speed from a vehicle's CAN bus: ISOBUS ground and wheel speed, and J1939 vehicle speed."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from edgeweed.core.errors import DeviceAbsent, InputError, first_line, suggest

if TYPE_CHECKING:
    import can

Kind = Literal["ground", "wheel", "j1939"]
Direction = Literal["reverse", "forward", "error", "unknown"]

KINDS: dict[int, Kind] = {0xFE49: "ground", 0xFE48: "wheel", 0xFEF1: "j1939"}  # by PGN, best first
_DIRECTIONS: tuple[Direction, ...] = ("reverse", "forward", "error", "unknown")
_PGN_MASK = 0x3FFFF  # with the two page bits: on another page, the same number is another message
_LARGEST_VALUE = 0xFAFF  # above this lie the codes for an error and for "not available"
_M_S_PER_J1939_UNIT = 1 / 256 / 3.6


@dataclass(frozen=True)
class CanSpeed:
    host_s: float  # when it arrived
    kind: Kind
    sender: int
    speed_m_s: float | None  # with no sign; None for an error, or "not available"
    direction: Direction = "unknown"


def decode_speed(identifier: int, data: bytes, arrived_host_s: float) -> CanSpeed | None:
    """None for any other message, and for one that is cut short. `identifier` has 29 bits."""
    kind = KINDS.get(identifier >> 8 & _PGN_MASK)
    if kind is None or len(data) < 8:
        return None
    if kind == "j1939":
        value, unit_m_s, direction = int.from_bytes(data[1:3], "little"), _M_S_PER_J1939_UNIT, _DIRECTIONS[3]
    else:
        value, unit_m_s, direction = int.from_bytes(data[:2], "little"), 0.001, _DIRECTIONS[data[7] & 3]
    speed_m_s = value * unit_m_s if value <= _LARGEST_VALUE else None
    return CanSpeed(arrived_host_s, kind, identifier & 0xFF, speed_m_s, direction)


def open_bus(interface: str, channel: str, bitrate: int) -> "can.BusABC":
    try:
        import can
    except ImportError:
        raise InputError('[odometry] source "can" needs python-can; run pip install python-can') from None
    if interface not in can.VALID_INTERFACES:
        mend = suggest(interface, sorted(can.VALID_INTERFACES))
        raise InputError(f"[odometry] interface = {interface!r} is not one of python-can's; {mend}")
    logging.getLogger("can").setLevel(logging.CRITICAL)  # it would add lines of its own at each try to reconnect
    try:
        return can.Bus(
            channel,
            interface,
            ignore_config=True,  # or a file in the home folder could change the bus unseen
            bitrate=bitrate,
            can_filters=[{"can_id": pgn << 8, "can_mask": _PGN_MASK << 8, "extended": True} for pgn in KINDS],
        )
    except Exception as error:  # each vendor's driver fails with errors of its own
        mend = "check [odometry] channel, and that the adapter is plugged in and its driver installed"
        if interface == "socketcan":
            mend = f"check [odometry] channel, and run: ip link set {channel} up type can bitrate {bitrate}"
        cause = first_line(error)
        raise DeviceAbsent(f"the CAN channel {channel} ({interface}) cannot be opened ({cause}); {mend}") from None
