"""Notice an off that a stalled bridge has not sent to a relay board, which would go on spraying.

The pipeline then sends that off itself. An extra off does no harm, so this acts within milliseconds, long before the
bridge is taken to have frozen, and is no fault.
"""

import math

from edgeweed.core.orders import Orders
from edgeweed.link import modbus
from edgeweed.link.boards import BoardLink
from edgeweed.link.relays import ENCODERS

_GRACE_S = 0.008  # an armed bridge reports more often than this


class OverdueOffs:
    def __init__(self, link: BoardLink) -> None:
        self._link = link
        # Lane, and when the bridge is to write its on and its off. Pieces that touch are joined.
        self._pulses: list[tuple[int, float, float]] = []
        self._wire_free_host_s, self._writes = -math.inf, 0

    def add(self, orders: Orders, now_s: float) -> None:
        if not self._link.is_relay:
            return
        if orders.cancel or not orders.armed:
            self._pulses = [(lane, on_s, min(off_s, now_s)) for lane, on_s, off_s in self._pulses if on_s <= now_s]
        for pulse in orders.pulses:
            on_s, off_s = pulse.start_host_s - self._link.wire_s, pulse.end_host_s - self._link.wire_s
            for held in [held for held in self._pulses if held[0] == pulse.lane]:
                if held[1] <= off_s and on_s <= held[2]:
                    self._pulses.remove(held)
                    on_s, off_s = min(on_s, held[1]), max(off_s, held[2])
            self._pulses.append((pulse.lane, on_s, off_s))

    def lanes_begun(self, now_s: float) -> set[int]:
        """The lanes that the bridge may have opened since its last report."""
        return {lane for lane, on_s, _ in self._pulses if on_s <= now_s}

    def commands(self, reported_host_s: float, now_s: float) -> bytes:
        """What to write to the board now, given the time of the bridge's last report. Offs repeat until the next."""
        link = self._link
        # An off may wait its turn for the wire, so it is watched until the bridge has been heard from after that.
        self._pulses = [pulse for pulse in self._pulses if pulse[2] + link.burst_s > reported_host_s]
        if now_s < self._wire_free_host_s:
            return b""
        late = [(off_s, lane) for lane, _, off_s in self._pulses if now_s > max(off_s, reported_host_s) + _GRACE_S]
        if not (lanes := list(dict.fromkeys(lane for _, lane in sorted(late, reverse=True)))):
            return b""
        self._writes += 1
        if link.shares_commands:
            commands = [modbus.write_coils(link.address, link.lanes, ())]
        elif link.pause_s:  # such a board misses a command that follows another at once
            commands = [ENCODERS[link.kind](lanes[self._writes % len(lanes)], False)]
        else:
            commands = [ENCODERS[link.kind](lane, False) for lane in lanes]
        self._wire_free_host_s = now_s + len(commands) * link.slot_s
        return b"".join(commands)
