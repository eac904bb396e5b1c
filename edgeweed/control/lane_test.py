"""Click each valve in turn, to check the wiring. It is handed the time, and stops if the robot moves."""

from collections.abc import Iterable

from edgeweed.core.motion import Motion
from edgeweed.core.orders import Orders, Pulse

_CLICK_MS = 100
_NOTICE_S, _PAUSE_S = 0.1, 0.3
_STILL_MM_S = 100.0  # a receiver at rest reports nearly this


def click_ms(min_on_ms: float) -> float:
    return max(_CLICK_MS, min_on_ms)


def movement(motion: Motion | None) -> str | None:
    moving = motion and abs(motion.speed_mm_s) > _STILL_MM_S
    return (
        f"the robot is moving at {abs(motion.speed_mm_s) / 1000:.1f} m/s; stop it first" if motion and moving else None
    )


class Clicks:
    def __init__(self, lanes: int, min_on_ms: float) -> None:
        self._lanes, self._click_s = lanes, click_ms(min_on_ms) / 1000
        self._next_host_s, self._was_switched, self._knew_motion = 0.0, True, False
        self.lane = -1  # whose turn it is
        self.running = True
        self.failure: str | None = None

    def stop(self, why: str) -> None:
        if self.running:
            self.running, self.failure = False, f"the lane test was stopped: {why}"

    def step(self, now_s: float, motion: Motion | None, switched: Iterable[tuple[float, int, bool]]) -> Orders:
        """`switched` is what the board has reported since the last step."""
        self._was_switched |= any(lane == self.lane and on for _, lane, on in switched)
        if why := movement(motion) or ("the speed was lost" if self._knew_motion and not motion else None):
            self.stop(why)
        self._knew_motion = motion is not None
        if not self.running or now_s < self._next_host_s:
            return Orders(self.running)
        if not self._was_switched:
            self.stop(f"lane {self.lane} was not switched; check the board's cable, and try again")
        if not self.running or self.lane + 1 == self._lanes:
            self.running = False
            return Orders()
        self.lane, self._was_switched, start_s = self.lane + 1, False, now_s + _NOTICE_S
        self._next_host_s = start_s + self._click_s + _PAUSE_S
        return Orders(armed=True, pulses=[Pulse(self.lane, start_s, start_s + self._click_s)])
