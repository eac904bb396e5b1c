"""Plan a hoe: each blade works all of its lane's free ground, and comes out around each crop plant.

An output that is on drives the blade in. It may touch a plant from `clear_ms` after an on until `close_ms` after an
off. It is wholly out before a buffer begins, so one that is told to come out is always out in time. Behind a plant,
which it is leaving, it may begin to move in the buffer's outer half, and is at most half way in where the buffer ends.
"""

import math
from collections import deque
from dataclasses import replace

from edgeweed.config.tool import ToolSettings
from edgeweed.control.planning.scheduler import GUARD_MM, EdgeWindow, LaneState, Scheduler
from edgeweed.control.planning.spans import Room, lane_rooms
from edgeweed.control.planning.timetable import EdgeTimetable
from edgeweed.core.motion import Motion
from edgeweed.core.orders import TICK_S, LinkTiming, Pulse
from edgeweed.core.placement import EXACT, ErrorBound
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.ground.runs import runs
from edgeweed.link.boards import BoardLink

# A blade takes far longer to move than a valve, so it is planned for harder changes of speed than steady work has.
_SURGE_MM_S2, _BRAKING_MM_S2 = 2000.0, 5000.0
# An on is sent, and an off put back, as late as this. The time is then surest, and one that comes late harms nothing.
_LAST_NOTICE_S = 2 * TICK_S
_LEAST_GAIN_S = 0.002  # an off is not put back by less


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
        return max(0.0, unbraked_mm) + self._surge_mm(motion, self.horizon_s, bound)

    def must_cancel(self, motion: Motion, lookahead: LaneLookahead) -> bool:
        """Crop that is seen late, a swerve or a change of speed may have brought a blade half way into a buffer."""
        now_s, depth_mm = motion.host_s, self._intrusion_mm
        for sent in self._sent:
            while sent and sent[0].end_host_s <= now_s + self._soonest_s:
                sent.popleft()
        if not any(self._sent):
            return False
        for lane, first, after in runs(lookahead.near_crop | lookahead.unseen):
            low_mm, high_mm = lookahead.at_mm(first), lookahead.at_mm(after)
            # A lane that passes a plant half way into its buffer is barred for this long, and one farther out for less.
            if high_mm - low_mm < math.sqrt(3) * self._tool.crop_buffer_mm and after < len(lookahead.unseen):
                continue
            for pulse in self._sent[lane]:
                start_mm = self._ground_mm(motion, max(now_s, pulse.start_host_s + self._open_s))
                end_mm = self._ground_mm(motion, pulse.end_host_s + self._out_s)
                if min(end_mm, high_mm) - max(start_mm, low_mm) > depth_mm:
                    return True
        return False

    def plan(self, motion: Motion, lookahead: LaneLookahead, bound: ErrorBound = EXACT) -> list[Pulse]:
        now_s, pulses = motion.host_s, []
        self._timetable.forget_before(now_s)
        for index, rooms in enumerate(lane_rooms(lookahead, self._min_speed_mm_s / motion.speed_mm_s)):
            lane, sent = self._lanes[index], self._sent[index]
            for room in rooms if lane.off_host_s <= now_s + self._lead_s else ():
                is_in = room.start_mm < lane.done_mm < room.end_mm and self.has_pulse(index, now_s + self._soonest_s)
                if edges := (self._stay_in if is_in else self._go_in)(lane, room, motion, bound):
                    pulses.append(Pulse(index, *edges))
                    sent.append(replace(sent.pop(), end_host_s=edges[1]) if is_in and sent else pulses[-1])
        return pulses

    def cancel(self, now_s: float, motion: Motion | None) -> None:
        super().cancel(now_s, motion)
        for sent in self._sent:
            sent.clear()

    def _go_in(self, lane: LaneState, room: Room, motion: Motion, bound: ErrorBound) -> tuple[float, float] | None:
        now_s = motion.host_s
        on_s = max(self._first_on_s(room, motion, bound), now_s + self._soonest_s, lane.off_host_s + self._min_off_s)
        if on_s > now_s + self._soonest_s + _LAST_NOTICE_S:
            return None
        if (off_s := self._last_off_s(room, motion, bound)) < on_s + self._min_on_s:  # the gap is too short
            return None
        ons, offs = EdgeWindow(on_s, off_s - self._min_on_s, 0.0), EdgeWindow(off_s, off_s, 0.0)
        return self._start(lane, on_s, ons, offs, motion)

    def _stay_in(self, lane: LaneState, room: Room, motion: Motion, bound: ErrorBound) -> tuple[float, float] | None:
        """The nearer the plant comes, the surer its time is, so an off that was booked may be put back a little."""
        off_s = self._last_off_s(room, motion, bound)
        is_too_late = not lane.unfinished and lane.off_host_s < motion.host_s + self._soonest_s + _LAST_NOTICE_S
        if is_too_late or off_s < lane.off_host_s + _LEAST_GAIN_S:
            return None
        return self._extend(lane, EdgeWindow(off_s, off_s, 0.0), motion)

    def _first_on_s(self, room: Room, motion: Motion, bound: ErrorBound) -> float:
        """The blade must not come down on the plant that it has just passed, even if the robot brakes hard."""
        slowest = replace(motion, accel_mm_s2=0.0) if motion.accel_mm_s2 > 0 else motion
        if math.isinf(starts_s := slowest.reaches_host_s(room.start_mm + GUARD_MM)):
            return math.inf
        # The room starts where the buffer, grown by the error bound, ends.
        buffer_mm = self._tool.crop_buffer_mm
        run_up_mm = min(buffer_mm / 2, room.buffer_before_mm)
        error_mm = _error_mm(motion, self._braking_mm_s2, starts_s - motion.host_s)
        kept_mm = math.hypot(buffer_mm - run_up_mm, bound.early_mm, error_mm)
        clear_mm = room.start_mm + GUARD_MM + kept_mm - math.hypot(buffer_mm, bound.early_mm)
        return max(slowest.reaches_host_s(clear_mm) - self._clear_s, starts_s - self._open_s) + self._early_s

    def _last_off_s(self, room: Room, motion: Motion, bound: ErrorBound) -> float:
        """The blade must be out before the next plant, even if the robot surges."""
        fastest, end_mm = _without_braking(motion), room.end_mm - GUARD_MM
        after_s = min(fastest.reaches_host_s(end_mm) - motion.host_s, self.horizon_s)
        return fastest.reaches_host_s(end_mm - self._surge_mm(motion, after_s, bound)) - self._until_out_s

    def _surge_mm(self, motion: Motion, after_s: float, bound: ErrorBound) -> float:
        """What the buffer grows by for a surge, which adds as a square to it and to the error bound."""
        kept_mm = math.hypot(self._tool.crop_buffer_mm, bound.late_mm)
        return math.hypot(kept_mm, _error_mm(motion, self._surge_mm_s2, after_s)) - kept_mm


def _error_mm(motion: Motion, accel_mm_s2: float, after_s: float) -> float:
    """From a change of speed that began at the last reading, and lasts until `after_s` from now."""
    return accel_mm_s2 * (max(0.0, after_s) + motion.predicted_s) ** 2 / 2


def _without_braking(motion: Motion) -> Motion:
    """A brake may be let go at any moment."""
    return replace(motion, accel_mm_s2=0.0) if motion.accel_mm_s2 < 0 else motion
