"""Motion from a GNSS receiver's fixes."""

import math
from dataclasses import replace

from edgeweed.core.motion import Motion
from edgeweed.link.nmea import Fix
from edgeweed.odometry.estimation.measured import MeasuredOdometer
from edgeweed.odometry.estimation.rate import DEFAULT_TOLERANCE, Tolerance
from edgeweed.odometry.sensors.direction import STILL_M_S, TravelDirection

_MAX_CREEP_MM = 20.0
_LONGEST_QUEUE_S = 1.5
_QUEUED = (
    f"the receiver's fixes arrive over {_LONGEST_QUEUE_S:g} s late; turn off all its sentences but RMC, "
    "or raise its baud rate and [odometry] baud"
)
_NO_DIRECTION = (
    "nothing has shown since the last stop that the robot drives forward; if it does, stop, disarm and arm; "
    "if it never reverses while armed, set [odometry] forward_only = true"
)


class GnssOdometer(MeasuredOdometer):
    name = "the receiver"
    silence = "no speed from the receiver (RMC or VTG); check its cable and [odometry] baud"

    def __init__(
        self,
        min_speed_m_s: float,
        latency_s: float = 0.0,
        tolerance: Tolerance = DEFAULT_TOLERANCE,
        forward_only: bool = False,
    ) -> None:
        """Below `min_speed_m_s`, where the tool is closed, a receiver's course is taken for noise."""
        super().__init__(tolerance, latency_s)
        self._min_speed_m_s, self._own_latency_s = min_speed_m_s, latency_s
        self._speed_m_s = 0.0
        self._slowest_host_s = -math.inf
        self._creep_mm, self._is_rolling = 0.0, False
        self._direction = TravelDirection(min_speed_m_s, forward_only)
        self._sign = 1  # of the readings so far

    def add(self, fix: Fix) -> None:
        held_host_s, self._latency_s = fix.host_s - self._own_latency_s, self._own_latency_s + fix.queued_s
        if fix.speed_m_s is None or fix.queued_s > _LONGEST_QUEUE_S:
            self._add_void(held_host_s, fix.why_void if fix.speed_m_s is None else _QUEUED)
            return
        if fix.speed_m_s <= self._speed_m_s:
            self._slowest_host_s = held_host_s
        self._watch_creep(fix.speed_m_s, min(held_host_s - self._read_host_s, self._rate.expiry_s))
        self._speed_m_s = fix.speed_m_s
        self._direction.add(fix, fix.speed_m_s)
        self._follow_direction()
        self._add_speed(held_host_s, self._sign * fix.speed_m_s * 1000)

    def assume_forward(self) -> None:
        """A robot that is moving has not changed its direction, whatever the operator says."""
        if self._speed_m_s >= self._min_speed_m_s and self._sign < 0:
            return
        self._direction.assume_forward()
        self.epoch += self._sign < 0
        self._sign = 1

    def confirm_direction(self, forward: bool) -> None:
        self._direction.confirm(forward)
        self._follow_direction()

    def trouble(self, now_s: float) -> str | None:
        """Meanwhile `motion_at` goes on with the likelier sign, so that a plain stop does not cost the map."""
        may_open = self._sign > 0 and self._speed_m_s >= self._min_speed_m_s
        return super().trouble(now_s) or (_NO_DIRECTION if may_open and not self._direction.is_proven else None)

    def motion_at(self, host_s: float) -> Motion | None:
        motion = super().motion_at(host_s)
        if motion and self._speed_m_s < self._min_speed_m_s:
            # Only a fix can show which way the robot has set off, so a predicted speed must not open the tool.
            return replace(motion, speed_mm_s=min(motion.speed_mm_s, self._speed_m_s * 1000))
        return motion

    def _watch_creep(self, speed_m_s: float, gap_s: float) -> None:
        """Noise at a standstill adds up to distance that was never driven, and would slide the map under the tool."""
        # Speeds that fall steadily from above the noise are the end of braking, and real.
        self._is_rolling = speed_m_s >= STILL_M_S or (self._is_rolling and speed_m_s < self._speed_m_s)
        if self._is_rolling:
            self._creep_mm = 0.0
            return
        self._creep_mm += speed_m_s * 1000 * gap_s
        if self._creep_mm > _MAX_CREEP_MM:
            self.epoch += 1  # at each fix, until the robot really moves

    def _follow_direction(self) -> None:
        if self._direction.sign != self._sign:
            self._sign = self._direction.sign
            self.epoch += 1  # the first of this movement was counted the wrong way
            self._distance.reverse_since(self._slowest_host_s)
