"""What every measured source shares: the rate check, expiry, and the distance travelled."""

import math

from edgeweed.core.motion import Motion
from edgeweed.odometry.estimation.distance import DistanceEstimator
from edgeweed.odometry.estimation.rate import SAME_READING_S, RateMonitor, Tolerance

_VOID_HOLDS_S = 2.0  # after this, the silence is the better thing to report
MAX_SPEED_MM_S = 20_000.0
_SURPRISE_MM_S = 500.0  # no vehicle's speed departs this far from its trend between two readings
_HARDEST_MM_S2, _NOISE_MM_S = 3000.0, 150.0  # more than a change of speed begins with, and than a receiver's noise
_UNDER_WAY_MM_S2 = 6000.0  # more than tyres can do on soil


class MeasuredOdometer:
    """An `Odometer`. A subclass feeds it speeds or steps, each with the moment at which it held."""

    name: str
    silence: str  # the cause and the mend, for when nothing is heard

    def __init__(self, tolerance: Tolerance, latency_s: float = 0.0) -> None:
        self._rate, self._distance = RateMonitor(tolerance), DistanceEstimator()
        self._latency_s = latency_s  # how old a reading is when it arrives
        self._read_host_s = -math.inf
        self._void: str | None = None
        self._last_speed = -math.inf, 0.0  # when the last that was believed held, and its size
        self._last_change_mm_s, self._was_wild = 0.0, False
        self.epoch = 0

    def trouble(self, now_s: float) -> str | None:
        silent_s = self._silent_s(now_s)
        if self._void and silent_s < _VOID_HOLDS_S:
            return self._void
        if silent_s > self._rate.expiry_s:
            return self.silence
        if self._rate.too_slow:
            return self._rate.complaint(self.name)
        if self._distance.motion_at(now_s) is None:
            return f"no speed yet; waiting for more readings from {self.name}"
        return None

    def motion_at(self, host_s: float) -> Motion | None:
        return self._distance.motion_at(host_s) if self._silent_s(host_s) <= self._rate.expiry_s else None

    def assume_forward(self) -> None:
        """Only a sensor that cannot tell the direction has a use for this."""

    def _add_void(self, host_s: float, reason: str) -> None:
        self._hear(host_s)
        self._void = reason
        self._break()

    def _add_speed(self, host_s: float, speed_mm_s: float) -> bool:
        """False for a speed that no vehicle could have reached since the last. A second in a row is believed."""
        self._hear(host_s)
        last_s, last_mm_s = self._last_speed
        change_mm_s = abs(speed_mm_s) - last_mm_s
        goes_on = change_mm_s * self._last_change_mm_s > 0 and abs(self._last_change_mm_s) > _NOISE_MM_S
        is_wild = abs(change_mm_s) > _NOISE_MM_S + (_UNDER_WAY_MM_S2 if goes_on else _HARDEST_MM_S2) * (host_s - last_s)
        self._was_wild = is_wild and not self._was_wild
        if not self._was_wild:
            self._last_speed = host_s, abs(speed_mm_s)
            self._last_change_mm_s = change_mm_s if math.isfinite(last_s) else 0.0
            self._distance.add(host_s, speed_mm_s)
        return not self._was_wild

    def _add_step(self, host_s: float, step_mm: float, grain_mm: float, jitter_s: float) -> bool:
        """False if it came too soon to use, and belongs in the next step. A step that no vehicle makes is a break."""
        gap_s = host_s - self._read_host_s
        if gap_s < SAME_READING_S:
            return False
        if (speed_mm_s := self._distance.stepping_mm_s()) is None:
            expected_mm, slack_mm = 0.0, MAX_SPEED_MM_S * gap_s
        else:
            # Until there is a trend, the last step may itself have been a false jump, so it may not widen the limit.
            proven = self._distance.motion_at(host_s) is not None
            sure_mm_s = abs(speed_mm_s) if proven else min(abs(speed_mm_s), abs(step_mm) / gap_s)
            expected_mm, slack_mm = speed_mm_s * gap_s, _SURPRISE_MM_S * gap_s + sure_mm_s * jitter_s
        if abs(step_mm - expected_mm) > slack_mm + 2 * grain_mm:
            self._break()
        self._hear(host_s)
        self._distance.add_step(host_s, step_mm, grain_mm)
        return True

    def _hear(self, host_s: float) -> None:
        gap_s, self._read_host_s, self._void = host_s - self._read_host_s, host_s, None
        expired = gap_s > self._rate.expiry_s
        self._rate.add(gap_s)
        # The distance across a long gap is unknown, whether the source is slow or was cut off.
        if expired or self._rate.too_slow:
            self._break()

    def _break(self) -> None:
        self._distance.restart()
        self.epoch += 1

    def _silent_s(self, host_s: float) -> float:
        return host_s - self._read_host_s - self._latency_s
