"""Motion from the speeds on a vehicle's CAN bus, which may have several senders and no direction."""

import math

from edgeweed.link.can_speed import KINDS, CanSpeed, Direction, Kind
from edgeweed.odometry.estimation.measured import MeasuredOdometer
from edgeweed.odometry.estimation.rate import DEFAULT_TOLERANCE, Tolerance
from edgeweed.odometry.sensors.direction import HIDES_A_STOP_S

_RANKS = {kind: rank for rank, kind in enumerate(KINDS.values())}
_FRESH_S = 0.25  # the messages come every 100 ms, so another sender takes over before the speed expires
_MOVING_M_S, _STOPPED_M_S = 0.05, 0.1
_DISAGREES_FOR_S = 1.1  # even a sender that speaks once a second keeps the lanes closed
_NO_DIRECTION = (
    "the CAN bus gives no direction, and the vehicle may be reversing; disarm and arm to say that it drives forward"
)
_DISAGREE = (
    "two messages on the CAN bus disagree on direction: the {} speed says forward, and the {} speed reverse; "
    "check the vehicle's direction sensors"
)


class CanOdometer(MeasuredOdometer):
    name = "the CAN bus"
    silence = "no speed on the CAN bus (ISOBUS or J1939); check its cable, and [odometry] bitrate and message"

    def __init__(
        self,
        only: Kind | None = None,
        forward_only: bool = False,
        latency_s: float = 0.0,
        tolerance: Tolerance = DEFAULT_TOLERANCE,
    ) -> None:
        """`forward_only` is the user's word that the vehicle never reverses while armed."""
        super().__init__(tolerance, latency_s)
        self._only, self._forward_only = only, forward_only
        self._followed: CanSpeed | None = None  # the last message of the sender in use
        self._directed = CanSpeed(-math.inf, "wheel", 0, None)  # the last message that stated a direction
        self._moving: dict[Direction, CanSpeed] = {}  # the last message of each direction that did not stand still
        self._measured_host_s = -math.inf
        self.assume_forward()

    def assume_forward(self) -> None:
        """The operator's word that the next movement is forward. A direction on the bus overrules it."""
        self._may_reverse, self._peak_m_s = False, 0.0

    def confirm_direction(self, forward: bool) -> None:
        """Another sensor's word on the present movement. A direction on the bus overrules it."""
        self._may_reverse = not forward

    def add(self, message: CanSpeed) -> None:
        if message.direction != "unknown":
            self._take_direction(message)
        if not self._should_follow(message):
            return
        self._followed, held_host_s = message, message.host_s - self._latency_s
        if (speed_m_s := message.speed_m_s) is None:
            self._add_void(held_host_s, "the speed on the CAN bus is in error or not available; check the sensor")
            return
        # A radar seldom knows the direction, but the wheel's message beside it does.
        direction = self._directed.direction if message.host_s - self._directed.host_s < _FRESH_S else "unknown"
        self._watch_for_stop(speed_m_s, held_host_s, direction != "unknown")
        if direction == "error":
            self._add_void(held_host_s, "the direction on the CAN bus is in error; check the vehicle's sensor")
        elif disagreement := self._disagreement(message.host_s):
            self._add_void(held_host_s, disagreement)
        elif direction == "unknown" and self._may_reverse and speed_m_s:
            self._add_void(held_host_s, _NO_DIRECTION)
        else:
            self._add_speed(held_host_s, speed_m_s * (-1000 if direction == "reverse" else 1000))

    def _take_direction(self, message: CanSpeed) -> None:
        sender = message.kind, message.sender
        self._moving = {way: held for way, held in self._moving.items() if (held.kind, held.sender) != sender}
        if message.speed_m_s != 0:
            self._moving[message.direction] = message
        elif any(message.host_s - held.host_s < _FRESH_S for held in self._moving.values()):
            return  # a sensor that has not felt the start yet still states the direction from before the stop
        self._directed, self._may_reverse = message, message.direction != "forward"

    def _disagreement(self, now_s: float) -> str | None:
        forward, reverse = self._moving.get("forward"), self._moving.get("reverse")
        if forward and reverse and now_s - min(forward.host_s, reverse.host_s) < _DISAGREES_FOR_S:
            return _DISAGREE.format(forward.kind, reverse.kind)
        return None

    def _should_follow(self, message: CanSpeed) -> bool:
        """One sender at a time: a wheel slips, so its speed mixed with the ground's would look like acceleration."""
        followed = self._followed
        if self._only not in (None, message.kind):
            return False
        if followed is None or (message.kind, message.sender) == (followed.kind, followed.sender):
            return True
        stale = message.host_s - followed.host_s > max(_FRESH_S, 0.6 * self._rate.expiry_s)
        if message.speed_m_s is None:
            return stale
        return stale or followed.speed_m_s is None or _RANKS[message.kind] < _RANKS[followed.kind]

    def _watch_for_stop(self, speed_m_s: float, host_s: float, direction_stated: bool) -> None:
        """Reversing begins with a stop, which is all that a speed without a sign shows of it."""
        stopped = speed_m_s < min(_STOPPED_M_S, self._peak_m_s / 2)
        unheard = host_s - self._measured_host_s > HIDES_A_STOP_S
        if self._peak_m_s >= _MOVING_M_S and (stopped or unheard) and not (self._forward_only or direction_stated):
            self._may_reverse = True
        self._peak_m_s, self._measured_host_s = max(self._peak_m_s, speed_m_s), host_s
