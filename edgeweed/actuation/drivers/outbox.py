"""Pulses on their way to an edgeweed board: sent when it has room for them, and again until it has taken them."""

import math
from dataclasses import dataclass

from edgeweed.actuation.drivers.clock_fit import ClockFit
from edgeweed.core.orders import Pulse
from edgeweed.link.messages import Info

# As shares of the board's longest on-time, inside which a piece must end when it arrives.
_AHEAD_SHARE, _PIECE_SHARE = 0.3, 0.5
_RESEND_S = 0.012


@dataclass(eq=False)
class Piece:
    lane: int
    start_host_s: float
    end_host_s: float
    send_host_s: float
    board_us: tuple[int, int] | None = None  # fixed at the first sending, so that a second is the same pulse


class Outbox:
    def __init__(self, board: Info, clock: ClockFit, wire_s: float, min_on_s: float) -> None:
        self._clock, self._slots, self._wire_s, self._min_on_s = clock, board.slots, wire_s, min_on_s
        self._ahead_s, self._piece_s = (board.longest_on_ms / 1000 * share for share in (_AHEAD_SHARE, _PIECE_SHARE))
        self._lanes: list[list[Piece]] = [[] for _ in range(board.lanes)]  # until they are over
        self._untaken: list[Piece] = []

    def add(self, pulse: Pulse) -> None:
        """A long pulse goes in pieces, each of which is a fresh command."""
        lane, start_s = self._lanes[pulse.lane], pulse.start_host_s
        while start_s < pulse.end_host_s:
            end_s = min(pulse.end_host_s, start_s + self._piece_s)
            # Pieces that touch share a slot on the board.
            ends_s = sorted(held.end_host_s for held in lane if held.end_host_s < start_s)
            starts_s = {held.start_host_s for held in lane}
            ends_s = [held_end_s for held_end_s in ends_s if held_end_s not in starts_s]
            room_s = ends_s[-self._slots] if len(ends_s) >= self._slots else -math.inf
            piece = Piece(pulse.lane, start_s, end_s, max(start_s - self._ahead_s, room_s))
            lane.append(piece)
            self._untaken.append(piece)
            start_s = end_s

    def clear(self) -> None:
        for pieces in (self._untaken, *self._lanes):
            pieces.clear()

    def taken(self, piece: Piece) -> None:
        if piece in self._untaken:
            self._untaken.remove(piece)

    def drop_expired(self, now_s: float) -> int:
        """Give up the pieces of which too little would be left. Returns how many."""
        before = len(self._untaken)
        self._untaken = [
            piece
            for piece in self._untaken
            if piece.end_host_s - now_s - self._wire_s > min(self._min_on_s, piece.end_host_s - piece.start_host_s) / 2
        ]
        return before - len(self._untaken)

    def next_send_host_s(self) -> float:
        return min((piece.send_host_s for piece in self._untaken), default=math.inf)

    def take_due(self, now_s: float) -> tuple[Piece, int, int] | None:
        """The most urgent piece that is due, with its start and end on the board's clock."""
        due = [piece for piece in self._untaken if piece.send_host_s <= now_s]
        if not due:
            return None
        # A first sending goes before a second, unless that is close to its start: most resends are for slow answers.
        piece = min(due, key=lambda piece: piece.start_host_s + (_RESEND_S if piece.board_us else 0.0))
        piece.send_host_s = now_s + self._wire_s + _RESEND_S
        piece.board_us = piece.board_us or self._on_board(piece, now_s)
        return piece, *piece.board_us

    def _on_board(self, piece: Piece, now_s: float) -> tuple[int, int]:
        start_us, end_us = self._clock.board_us(piece.start_host_s), self._clock.board_us(piece.end_host_s)
        lane = self._lanes[piece.lane]
        lane[:] = [held for held in lane if held.end_host_s >= now_s]
        # The fit moves a little between two pieces, which must not open a gap where they touch.
        for held in lane:
            if held.board_us and held.start_host_s <= piece.end_host_s and piece.start_host_s <= held.end_host_s:
                start_us, end_us = min(start_us, held.board_us[1]), max(end_us, held.board_us[0])
        return start_us, max(end_us, start_us + 1)
