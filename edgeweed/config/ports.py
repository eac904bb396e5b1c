"""Which board counts the encoder, and the check that no two devices share a port."""

import itertools
import os

from edgeweed.config.board import BoardSettings
from edgeweed.config.odometry import OdometrySettings
from edgeweed.link.boards import DEFAULT_BAUD, BoardLink


def _is_among(port: str, ports: list[str]) -> bool:
    return os.path.realpath(port) in map(os.path.realpath, ports)


def check_ports(odometry: OdometrySettings, board: BoardSettings) -> None:
    """For a config's validator."""
    # The first board may count the encoder, and no other can.
    barred = {"nmea": board.all_ports, "encoder": board.all_ports[1:]}.get(odometry.source, [])
    if _is_among(odometry.port, barred):
        raise ValueError(f"[odometry] and [board] both use {odometry.port}; give each its own port")
    ports = {key: getattr(odometry, key) for key in ("right_port", "heading_port", "position_port", "port")}
    named = [*ports.items(), *(("[board] port", port) for port in board.all_ports)]
    for (key, port), (other, taken) in itertools.combinations(named, 2):
        if key != "port" and port and taken and _is_among(port, [taken]):
            raise ValueError(f"[odometry] {key} and {other} are both {port}; give each its own port")
    if odometry.source == "encoder" and board.kind != "edgeweed" and not counter_link(odometry, board):
        raise ValueError(
            f'a board of kind "{board.kind}" cannot count an encoder; '
            "wire it to an edgeweed board, and give that board's port as [odometry] port"
        )


def counter_link(odometry: OdometrySettings, board: BoardSettings) -> BoardLink | None:
    """The link to an edgeweed board that only counts the encoder, where the valves' board does not."""
    if odometry.source != "encoder" or not odometry.port or _is_among(odometry.port, board.all_ports):
        return None
    return _counting_link(odometry, odometry.port)


def right_counter_link(odometry: OdometrySettings) -> BoardLink | None:
    """The link to the board that counts a second encoder."""
    return _counting_link(odometry, odometry.right_port) if odometry.right_port else None


def _counting_link(odometry: OdometrySettings, port: str) -> BoardLink:
    baud = odometry.baud if "baud" in odometry.model_fields_set else DEFAULT_BAUD["edgeweed"]
    return BoardLink("edgeweed", port, baud, lanes=0)
