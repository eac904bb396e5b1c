"""Several boards as one. Each has its own bridge, and its outputs follow those of the board before it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from edgeweed.actuation.bridge.link import BridgeLink
from edgeweed.actuation.drivers.driver import CONTROL_SILENT, STOP_PRESSED
from edgeweed.core.clock import Clock
from edgeweed.core.orders import BoardReport, LinkTiming, Orders
from edgeweed.link.boards import BoardLink

_WAIT_FOR_A_BOARD_S = 5.0  # an Uno needs about 3 s to start
_LAST_OFF_IN_DOUBT_S = 0.5  # a relay board is found to have gone well within this


class BoardGroup:
    """It is used as a `BridgeLink` is. With `carries_on`, a board that fails is left out until the next arming.

    Even so, it is a fault of them all if that board may have a valve open, if it was the last, or if the cause is not
    its own.
    """

    def __init__(self, members: Sequence[BridgeLink], link: BoardLink, clock: Clock, carries_on: bool) -> None:
        self._members, self._link, self._clock, self._carries_on = members, link, clock, carries_on
        self._outputs = link.outputs_by_board
        self._reports = [BoardReport()] * len(members)
        self._ready_host_s = [clock()] * len(members)  # when each was last ready, or was started
        self._open_host_s = [-math.inf] * len(members)  # when each last had a valve open
        self._armed = False
        self._left_out: dict[int, str] = {}  # by board, with the cause

    @property
    def failed_outputs(self) -> list[range]:
        return [self._outputs[index] for index in sorted(self._left_out)]

    def poll(self) -> BoardReport:
        reports = self._reports = [member.poll() for member in self._members]
        now_s, fault = self._clock(), None
        for index, report in enumerate(reports):
            if report.ready:
                self._ready_host_s[index] = now_s
            if report.open_lanes or report.switched:
                self._open_host_s[index] = now_s
            if report.fault and index not in self._left_out:
                fault = fault or self._leave_out(index, report.fault, now_s)
        working = [report for index, report in enumerate(reports) if index not in self._left_out]
        waited_for = (
            not self._carries_on or now_s - self._ready_host_s[index] < _WAIT_FOR_A_BOARD_S
            for index, report in enumerate(reports)
            if not report.ready and index not in self._left_out
        )
        placed = list(zip(self._outputs, reports, strict=True))
        return BoardReport(
            ready=any(report.ready for report in working) and not any(waited_for),
            trouble="; and ".join(filter(None, map(self._trouble, range(len(reports))))) or None,
            fault=fault,
            bridge_lost=next((report.bridge_lost for report in reports if report.bridge_lost), None),
            stop_pressed=any(report.stop_pressed for report in reports),
            found_stopped=next((report.found_stopped for report in reports if report.found_stopped), None),
            open_lanes=tuple(outputs.start + lane for outputs, report in placed for lane in report.open_lanes),
            dropped=sum(report.dropped for report in reports),
            switched=sorted(
                (at_s, outputs.start + lane, on)
                for outputs, report in placed
                for at_s, lane, on in report.switched
                if lane < len(outputs)
            ),
            counts=reports[0].counts,
            timing=_worst([report.timing for report in working]),
        )

    def send(self, orders: Orders) -> None:
        if orders.armed != self._armed:
            absent = {index: report.trouble for index, report in enumerate(self._reports) if not report.ready}
            self._left_out = {index: why or "it was not ready" for index, why in absent.items()} if orders.armed else {}
        self._armed = orders.armed
        for index, (member, outputs) in enumerate(zip(self._members, self._outputs, strict=True)):
            pulses = [
                replace(pulse, lane=pulse.lane - outputs.start) for pulse in orders.pulses if pulse.lane in outputs
            ]
            member.send(Orders() if index in self._left_out else Orders(orders.armed, orders.cancel, pulses))

    def close(self) -> bool:
        """All are told first, so that none sprays on while another is waited for."""
        self.send(Orders())
        all_off = [member.close() for member in self._members]
        return all(all_off)

    def _leave_out(self, index: int, fault: str, now_s: float) -> str | None:
        """Returns the fault of the whole group, if this is one."""
        if fault in (CONTROL_SILENT, STOP_PRESSED):
            return fault
        may_be_open = self._link.is_relay and now_s - self._open_host_s[index] < _LAST_OFF_IN_DOUBT_S
        if may_be_open or not self._carries_on or len(self._left_out) + 1 == len(self._members):
            return f"{self._name(index)}: {fault}"
        self._left_out[index] = fault.removesuffix("; a valve may be open")
        return None

    def _trouble(self, index: int) -> str | None:
        if why := self._left_out.get(index):
            return f"{self._name(index)} is left out until you disarm and arm again: {why}"
        return (why := self._reports[index].trouble) and f"{self._name(index)}: {why}"

    def _name(self, index: int) -> str:
        return f"board {index + 1} (outputs {self._outputs[index][0]} to {self._outputs[index][-1]})"


def _worst(timings: list[LinkTiming]) -> LinkTiming:
    return LinkTiming(
        max((timing.slot_s for timing in timings), default=0.0),
        max((timing.late_s for timing in timings), default=0.0),
        max((timing.early_s for timing in timings), default=0.0),
        next((timing.advice for timing in timings if timing.advice), None),
    )


Boards = BridgeLink | BoardGroup
