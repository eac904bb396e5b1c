"""The pipeline's link to a bridge: orders out, reports in, and the valves closed if the bridge fails."""

import dataclasses
from collections.abc import Collection
from typing import Protocol

from edgeweed.actuation.bridge.channel import Message
from edgeweed.actuation.bridge.overdue import OverdueOffs
from edgeweed.actuation.bridge.server import outcome
from edgeweed.actuation.drivers.driver import HEARTBEAT_TIMEOUT_S
from edgeweed.core.clock import Clock
from edgeweed.core.errors import InputError
from edgeweed.core.orders import BoardReport, LinkTiming, Orders
from edgeweed.link.boards import BoardLink


class Bridge(Protocol):
    """A `BridgeServer`, wherever it runs: in a process of its own, or in the simulator's memory."""

    @property
    def has_ended(self) -> bool: ...

    def first_report(self) -> Message:
        """Wait until it has started."""

    def send(self, message: Message) -> None: ...

    def receive(self) -> list[Message]:
        """Its reports since the last call. This never waits."""

    def write_to_port(self, data: bytes) -> None:
        """Write offs to the board without the bridge's help, and leave the bridge running."""

    def take_over(self, open_lanes: Collection[int]) -> bool:
        """Kill it and switch every lane off, these first. False if a valve may still be open."""

    def stop(self) -> bool:
        """End its input. True if it then switched every lane off and ended."""


class BridgeLink:
    """For one thread at a time. `table` is where the config names the port."""

    def __init__(self, bridge: Bridge, link: BoardLink, clock: Clock, table: str = "[board]") -> None:
        self._bridge, self._clock, self._table = bridge, clock, table
        self._overdue = OverdueOffs(link)
        self._armed, self._arming = False, 0
        self._lost: str | None = None
        self._all_off: bool | None = None  # known once the bridge has ended
        self._state, self._heard_host_s = bridge.first_report(), clock()
        self._check_refusal()

    def poll(self) -> BoardReport:
        """Raises InputError for a board that can never be used."""
        asked_host_s = self._clock()  # before reading, or a pause of our own would look like the bridge's
        reports = [] if self._lost else self._bridge.receive()
        if reports:
            self._state, self._heard_host_s = reports[-1], self._clock()
        if not self._lost:
            self._watch_bridge(asked_host_s)
        if self._lost:
            return BoardReport(trouble=self._lost, bridge_lost=self._lost, dropped=self._state["dropped"])
        self._check_refusal()
        state = self._state
        return BoardReport(
            ready=state["ready"],
            trouble=state["trouble"],
            fault=state["fault"] if self._armed and state["arming"] == self._arming else None,
            stop_pressed=any(report["stop_pressed"] for report in (state, *reports)),
            found_stopped=state["found_stopped"],
            open_lanes=tuple(state["open"]),
            dropped=state["dropped"],
            switched=[tuple(edge) for report in reports for edge in report["switched"]],
            counts=[tuple(count) for report in reports for count in report["counts"]],
            timing=LinkTiming(**state["timing"]),
        )

    def send(self, orders: Orders) -> None:
        """This is also the heartbeat. Arming is said only once, so that a fault in the bridge stays latched."""
        if self._all_off is not None:
            return
        message: Message = {}
        if orders.armed and not self._armed:
            self._arming += 1
            message["arm"] = self._arming
        if self._armed and not orders.armed:
            message["disarm"] = True
        if orders.cancel:
            message["cancel"] = True
        if orders.pulses:
            message["pulses"] = [dataclasses.astuple(pulse) for pulse in orders.pulses]
        self._armed = orders.armed
        self._bridge.send(message)
        self._overdue.add(orders, self._clock())

    def close(self) -> bool:
        """Switch every lane off and end the bridge. False if a valve may still be open."""
        if self._all_off is None:
            self.send(Orders())
            self._all_off = self._bridge.stop() or self._take_over()
        return self._all_off

    def _watch_bridge(self, now_s: float) -> None:
        ended = self._bridge.has_ended
        if ended or now_s - self._heard_host_s > HEARTBEAT_TIMEOUT_S:
            self._all_off = self._take_over()
            self._lost = f"the bridge process {'ended' if ended else 'froze'}; {outcome(self._all_off)}"
        elif offs := self._overdue.commands(self._state["host_s"], now_s):
            self._bridge.write_to_port(offs)

    def _take_over(self) -> bool:
        return self._bridge.take_over({*self._state["open"], *self._overdue.lanes_begun(self._clock())})

    def _check_refusal(self) -> None:
        if refusal := self._state["refused"]:
            raise InputError(f"{self._table} {refusal}")
