"""What the pipeline and the bridge say to each other. Both ends are handed the time, and touch no pipe.

Each message from the pipeline is a heartbeat, and may hold `arm` (a number that goes up), `disarm`, `cancel` and
`pulses`. The bridge answers with its state.
"""

import dataclasses
from collections import deque
from collections.abc import Sequence

from edgeweed.actuation.bridge.channel import Message
from edgeweed.actuation.drivers.driver import HEARTBEAT_TIMEOUT_S, Driver
from edgeweed.core.orders import Orders, Pulse

REPORT_S = 0.02


class BridgeEnd:
    def __init__(self, driver: Driver) -> None:
        self.driver, self._arming, self._was_armed = driver, 0, False

    def obey(self, message: Message, now_s: float) -> None:
        if "arm" in message:
            self._arming, self._was_armed = message["arm"], True
            self.driver.arm(now_s)
        self.driver.beat(now_s)
        if "disarm" in message:
            self._was_armed = False
            self.driver.close_all()
        if "cancel" in message:
            self.driver.cancel()
        for pulse in message.get("pulses", ()):
            self.driver.add(Pulse(*pulse))

    def report(self, port_trouble: str | None = None) -> Message:
        driver = self.driver
        state = {
            "ready": driver.ready and not port_trouble,
            "trouble": port_trouble or driver.trouble,
            "refused": driver.refusal,
            "arming": self._arming,
            "fault": driver.fault,
            "open": sorted(driver.open_lanes),
            "dropped": driver.dropped,
            "found_stopped": driver.found_stopped,
            "switched": list(driver.switched),
            "counts": list(driver.counts),
        }
        driver.switched.clear()
        driver.counts.clear()
        return state

    def last_words(self, closed: bool) -> str | None:
        """What to tell the user when the input has ended. A pipeline that ends in good order disarms first."""
        outcome = "every lane was switched off" if closed else "a valve may be open"
        return f"the pipeline ended while it was armed; {outcome}" if self._was_armed else None


class PipelineEnd:
    def __init__(self, first_report: Message, now_s: float) -> None:
        self.state, self._heard_host_s = first_report, now_s
        self._armed, self._arming = False, 0
        self.switched: deque[tuple[float, int, bool]] = deque(maxlen=1024)  # as in Driver, for whoever wants them
        self.counts: deque[tuple[float, int]] = deque(maxlen=64)

    @property
    def fault(self) -> str | None:
        """What has closed the board since it was last armed, if anything has."""
        return self.state["fault"] if self._armed and self.state["arming"] == self._arming else None

    def message(self, orders: Orders) -> Message:
        """Arming is said once, so that a fault in the bridge stays latched."""
        message: Message = {}
        if orders.armed and not self._armed:
            self._arming += 1
            message["arm"] = self._arming
        if self._armed and not orders.armed:
            message["disarm"] = True
        self._armed = orders.armed
        if orders.cancel:
            message["cancel"] = True
        if orders.pulses:
            message["pulses"] = [dataclasses.astuple(pulse) for pulse in orders.pulses]
        return message

    def hear(self, reports: Sequence[Message], now_s: float) -> None:
        for report in reports:
            self.state, self._heard_host_s = report, now_s
            self.switched.extend(report["switched"])
            self.counts.extend(report["counts"])

    def loss(self, pipe_closed: bool, now_s: float) -> str | None:
        """How the bridge was lost, if it was. The pipeline must then close the valves itself."""
        if pipe_closed:
            return "the bridge process ended"
        return "the bridge process froze" if now_s - self._heard_host_s > HEARTBEAT_TIMEOUT_S else None
