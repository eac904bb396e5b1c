"""Plan a hoe: each blade works all of its lane's free ground, and is wholly out wherever there is a crop buffer.

An output that is on drives the blade in. It may touch a plant from `clear_ms` after an on until `close_ms` after an
off, and all of that time must be spent on free ground. So a blade that is told to come out is always out in time.
"""

import math
from collections import deque
from dataclasses import replace

from edgeweed.config.tool import ToolSettings
from edgeweed.control.planning.scheduler import GUARD_MM, EdgeWindow, LaneState, Scheduler
from edgeweed.control.planning.spans import lane_rooms
from edgeweed.control.planning.timetable import EdgeTimetable
from edgeweed.core.motion import Motion
from edgeweed.core.orders import TICK_S, LinkTiming, Pulse
from edgeweed.core.placement import EXACT, ErrorBound
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.link.boards import BoardLink

# A blade takes far longer to move than a valve, so it is planned for harder changes of speed than steady work has.
_SURGE_MM_S2, _BRAKING_MM_S2 = 2000.0, 5000.0
_LEAST_GAIN_S = 0.002  # an off is not put back by less
_LEAST_INTRUSION_MM = 3.0


class HoeScheduler(Scheduler):
    def __init__(self, tool: ToolSettings, link: BoardLink, timetable: EdgeTimetable, max_accel_m_s2: float) -> None:
        self._clear_s, self._out_s = tool.clear_ms / 1000, tool.close_ms / 1000
        self._surge_mm_s2, self._braking_mm_s2 = (max(a, max_accel_m_s2 * 1000) for a in (_SURGE_MM_S2, _BRAKING_MM_S2))
        self._sent: list[deque[Pulse]] = [deque() for _ in range(tool.lanes)]  # until their offs have passed
        super().__init__(tool, link, timetable)
        # Ground counts as worked while the blade is at least half way in.
        self._open_s, self._close_s = (tool.clear_ms + tool.open_ms) / 2000, tool.close_ms / 2000
        # A blade is not turned back on its way in, and is all the way out before it goes in again.
        self._valve_min_on_s = max(tool.min_on_ms, tool.open_ms) / 1000
        self._min_off_s = max(tool.min_off_ms, tool.close_ms) / 1000
        self.adapt(LinkTiming())

    def adapt(self, timing: LinkTiming) -> None:
        super().adapt(timing)
        # A cancel sends a relay board every lane's off at once, and the last of them waits for all the others.
        link = self._link.paced(timing.slot_s)
        self._until_out_s = (
            self._out_s + self._late_s + (max(0.0, link.burst_s - link.slot_s) if link.is_relay else 0.0)
        )

    @property
    def notice_s(self) -> float:
        return self._lead_s + self._min_on_s + self._until_out_s

    @property
    def least_room_s(self) -> float:
        return self._min_on_s + self._until_out_s - self._clear_s + self._early_s + 2 * self._slot_s

    def beyond_horizon_mm(self, motion: Motion, bound: ErrorBound) -> float:
        unbraked_mm = _without_braking(motion).advance_mm(self.horizon_s) - motion.advance_mm(self.horizon_s)
        return max(0.0, unbraked_mm) + self._allowance_mm(motion, self._surge_mm_s2, self.horizon_s, bound.late_mm)

    def must_cancel(self, motion: Motion, lookahead: LaneLookahead) -> bool:
        """Crop that is seen late, a swerve or a change of speed may have brought a blade half way into a buffer."""
        now_s, rows = motion.host_s, max(self._tool.crop_buffer_mm / 2, _LEAST_INTRUSION_MM) / lookahead.step_mm
        barred = None
        for index, sent in enumerate(self._sent):
            while sent and sent[0].end_host_s <= now_s + self._soonest_s:
                sent.popleft()
            for pulse in sent:
                touches_s = max(now_s, pulse.start_host_s + self._clear_s), pulse.end_host_s + self._out_s
                first, last = (
                    max(0, math.floor(self._ground_mm(motion, at_s) / lookahead.step_mm) - lookahead.first_row)
                    for at_s in touches_s
                )
                barred = lookahead.near_crop | lookahead.unseen if barred is None else barred
                if barred[first:last, index].sum() > rows:
                    return True
        return False

    def plan(self, motion: Motion, lookahead: LaneLookahead, bound: ErrorBound = EXACT) -> list[Pulse]:
        self._timetable.forget_before(motion.host_s)
        pulses = []
        for index, rooms in enumerate(lane_rooms(lookahead, self._min_speed_mm_s / motion.speed_mm_s)):
            lane, sent = self._lanes[index], self._sent[index]
            for room_mm in rooms if lane.off_host_s <= motion.host_s + self._lead_s else ():
                goes_on = room_mm[0] < lane.done_mm < room_mm[1] and self.has_pulse(
                    index, motion.host_s + self._soonest_s
                )
                place = self._stay_in if goes_on else self._go_in
                if not (edges := place(lane, room_mm, motion, bound)):
                    continue
                pulses.append(Pulse(index, *edges))
                sent.append(replace(sent.pop(), end_host_s=edges[1]) if goes_on and sent else pulses[-1])
        return pulses

    def cancel(self, now_s: float, motion: Motion | None) -> None:
        super().cancel(now_s, motion)
        for sent in self._sent:
            sent.clear()

    def _go_in(
        self,
        lane: LaneState,
        room_mm: tuple[float, float],
        motion: Motion,
        bound: ErrorBound,
    ) -> tuple[float, float] | None:
        now_s = motion.host_s
        on_s = max(
            self._first_on_s(room_mm[0], _without_surge(motion), bound),
            now_s + self._soonest_s,
            lane.off_host_s + self._min_off_s,
        )
        off_s = self._last_off_s(room_mm[1], _without_braking(motion), bound)
        if on_s > now_s + self._lead_s or off_s < on_s + self._min_on_s:  # it is not due, or the gap is too short
            return None
        return self._start(
            lane, on_s, EdgeWindow(on_s, off_s - self._min_on_s, 0.0), EdgeWindow(off_s, off_s, 0.0), motion
        )

    def _stay_in(
        self,
        lane: LaneState,
        room_mm: tuple[float, float],
        motion: Motion,
        bound: ErrorBound,
    ) -> tuple[float, float] | None:
        """The nearer the plant comes, the surer its time is, so an off that was booked may be put back a little."""
        off_s = self._last_off_s(room_mm[1], _without_braking(motion), bound)
        is_too_late = not lane.unfinished and lane.off_host_s < motion.host_s + self._soonest_s + 2 * TICK_S
        if is_too_late or off_s < lane.off_host_s + _LEAST_GAIN_S:
            return None
        return self._extend(lane, EdgeWindow(off_s, off_s, 0.0), motion)

    def _first_on_s(self, start_mm: float, slowest: Motion, bound: ErrorBound) -> float:
        """The blade must not come down on the plant that it has just passed, even if the robot brakes hard."""
        start_mm += GUARD_MM
        if math.isinf(after_s := slowest.reaches_host_s(start_mm) - slowest.host_s):
            return math.inf
        start_mm += self._allowance_mm(slowest, self._braking_mm_s2, after_s, bound.early_mm)
        return slowest.reaches_host_s(start_mm) - self._clear_s + self._early_s

    def _last_off_s(self, end_mm: float, fastest: Motion, bound: ErrorBound) -> float:
        """The blade must be out before the next plant, even if the robot surges."""
        end_mm -= GUARD_MM
        after_s = fastest.reaches_host_s(end_mm) - fastest.host_s
        end_mm -= self._allowance_mm(fastest, self._surge_mm_s2, min(after_s, self.horizon_s), bound.late_mm)
        return fastest.reaches_host_s(end_mm) - self._until_out_s

    def _allowance_mm(self, motion: Motion, accel_mm_s2: float, after_s: float, bound_mm: float) -> float:
        """What the buffer grows by, for a change of speed that began at the last reading and lasts until `after_s`.

        It adds as a square to the buffer and the error bound, as they do to each other.
        """
        error_mm = accel_mm_s2 * (max(0.0, after_s) + motion.predicted_s) ** 2 / 2
        kept_mm = math.hypot(self._tool.crop_buffer_mm, bound_mm)
        return math.hypot(kept_mm, error_mm) - kept_mm


def _without_braking(motion: Motion) -> Motion:
    """A brake may be let go at any moment."""
    return replace(motion, accel_mm_s2=0.0) if motion.accel_mm_s2 < 0 else motion


def _without_surge(motion: Motion) -> Motion:
    return replace(motion, accel_mm_s2=0.0) if motion.accel_mm_s2 > 0 else motion
