"""What the bridge does, whether it is a process or a part of the simulator.

Each message from the pipeline is a heartbeat, and may hold `arm` (a number that goes up), `disarm`, `cancel` and
`pulses`. The bridge reports its state many times a second.
"""

import math

from edgeweed.actuation.bridge.board_port import BoardPort
from edgeweed.actuation.bridge.channel import Message
from edgeweed.core.orders import Pulse

_REPORT_S = 0.02
_RELAY_REPORT_S = 0.005  # so that the pipeline can tell at once when an off has not been sent


class BridgeServer:
    def __init__(self, port: BoardPort) -> None:
        self.port, self._driver = port, port.driver
        self._arming, self._left_armed = 0, False
        self._report_host_s = -math.inf
        self._end_host_s: float | None = None  # set once it is stopping

    @property
    def next_host_s(self) -> float:
        """When `service` next has work, unless a message or the board's bytes come first."""
        return min(self._report_host_s, self.port.next_host_s)

    @property
    def has_ended(self) -> bool:
        return self._end_host_s is not None and self.port.is_shut and self.port.clock() >= self._end_host_s

    @property
    def unheard_fault(self) -> str | None:
        """A fault that the pipeline never answered with a disarm, so that only the bridge knows of it."""
        return self._driver.fault if self._left_armed else None

    def obey(self, message: Message) -> None:
        now_s = self.port.clock()
        if "arm" in message and self._end_host_s is None:
            self._arming, self._left_armed = message["arm"], True
            self._driver.arm(now_s)
        self._driver.beat(now_s)
        if "disarm" in message:
            self._left_armed = False
            self._driver.close_all()
        if "cancel" in message:
            self._driver.cancel()
        for pulse in message.get("pulses", ()):
            self._driver.add(Pulse(*pulse))

    def service(self) -> Message | None:
        """Do the port's work. Returns a report if one is due."""
        self.port.service()
        now_s, driver = self.port.clock(), self._driver
        if now_s < self._report_host_s and not driver.counts:  # an encoder's count is passed on without delay
            return None
        times_edges = driver.link.is_relay and (driver.armed or driver.closing)
        self._report_host_s = now_s + (_RELAY_REPORT_S if times_edges else _REPORT_S)
        report = {
            "host_s": now_s,
            "ready": driver.ready and not self.port.lost and self._end_host_s is None,
            "trouble": self.port.lost or driver.trouble,
            "refused": driver.refusal,
            "arming": self._arming,
            "fault": driver.fault,
            "stop_pressed": driver.stop_pressed,
            "open": sorted(driver.open_lanes),
            "dropped": driver.dropped,
            "found_stopped": driver.found_stopped,
            "switched": list(driver.switched),
            "counts": list(driver.counts),
            "timing": vars(driver.timing),
        }
        driver.switched.clear()
        driver.counts.clear()
        return report

    def stop(self, linger_s: float = 0.0) -> None:
        """Close every lane for good. It ends once that is done and `linger_s` has passed; a later call may cut that."""
        if self._end_host_s is None:
            self._end_host_s = math.inf
            self.port.begin_shutdown()
        self._end_host_s = min(self._end_host_s, self.port.clock() + linger_s)

    def last_words(self) -> str | None:
        """What to tell the user when the input has ended. A pipeline that ends in good order disarms first."""
        return f"the pipeline ended while it was armed; {outcome(self.port.all_off)}" if self._left_armed else None


def outcome(all_off: bool) -> str:
    return "every lane was switched off" if all_off else "a valve may be open"
