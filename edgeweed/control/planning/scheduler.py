"""Turn stretches of ground into pulses, as late as the valve and the link allow.

Distances are those that the robot travels, so one time line serves every lane, in a turn too.
Times here are those at which the board switches. Liquid lands `open_ms` after an on, and stops `close_ms` after an off.
Every pulse is complete, and its off has a place on the wire. A long stretch is sent as overlapping pieces, so a valve
stays open only while this keeps being called.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from edgeweed.config.tool import ToolSettings
from edgeweed.control.planning.duty import Dose, DutyLimits
from edgeweed.control.planning.spans import Span, lane_spans
from edgeweed.control.planning.timetable import EdgeTimetable
from edgeweed.core.motion import Motion
from edgeweed.core.orders import LinkTiming, Pulse
from edgeweed.core.placement import EXACT, ErrorBound
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.ground.runs import runs
from edgeweed.link.boards import BoardLink

_NOTICE_S = 0.04  # a pulse is sent this long before it is due, so that a late control step does not trim it
_HANDOVER_S = 0.002  # the least time in which a pulse can reach the bridge
_PIECE_S = 0.06
_MAX_QUEUE_S = 0.1
GUARD_MM = 1.0  # kept from the ends of the room, for timing error
_SMALL_WEED_MM = 15.0
_LEAST_INTRUSION_MM = 3.0
_BRISK_MM_S2 = 1000.0
SLIVER_MM = 6.0  # a treated weed may grow by this much, as votes come in, without being a new one


class EdgeWindow(NamedTuple):
    wanted_s: float
    latest_s: float
    give_s: float  # how far it may move into its pulse at no cost


@dataclass
class LaneState:
    timetable: EdgeTimetable  # of its board's wire
    treated_mm: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=64))
    # Where a duty cycle holds the rate, the same stretches with their gaps, which are treated ground too.
    dosed_mm: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=64))
    off_host_s: float = -math.inf
    unfinished: bool = False  # the last pulse was a piece of a longer stretch
    cancelled: bool = False

    @property
    def done_mm(self) -> float:
        return self.treated_mm[-1][1] if self.treated_mm else -math.inf


class Scheduler:
    def __init__(self, tool: ToolSettings, link: BoardLink, timetable: EdgeTimetable | None = None) -> None:
        """`link` carries the outputs of every tool on the board, and those tools share the `timetable`."""
        self._min_speed_mm_s = tool.min_speed_m_s * 1000
        self._open_s, self._close_s = tool.open_ms / 1000, tool.close_ms / 1000
        self._valve_min_on_s, self._min_off_s = tool.min_on_ms / 1000, tool.min_off_ms / 1000
        self._link, self._timetable = link, timetable or EdgeTimetable.of(link)
        self._lanes = [LaneState(self._timetable.for_output(output)) for output in tool.outputs]
        self._aimed: list[tuple[Pulse, float, float]] = []  # each with the distances that it was meant to wet
        self.shots = 0
        self.tune(tool)
        self.adapt(LinkTiming())

    def tune(self, tool: ToolSettings) -> None:
        """Take up the keys that can be changed during a run."""
        self._tool, self.margin_mm = tool, tool.margin_mm

    def adapt(self, timing: LinkTiming) -> None:
        """Take up what has been measured of the link."""
        link, self._late_s, self._early_s = self._link.paced(timing.slot_s), timing.late_s, timing.early_s
        self._min_on_s, self._soonest_s = max(self._valve_min_on_s, link.slot_s), _HANDOVER_S + link.wire_s
        self._slot_s = link.slot_s
        self._timetable.pace(link.slot_s)
        self._queue_s = min(link.burst_s, _MAX_QUEUE_S)
        self._lead_s = _NOTICE_S + link.wire_s + self._queue_s
        # Each piece is one frame to an edgeweed board. They are long enough to leave half of its link free.
        self._piece_s = max(_PIECE_S, 2 * link.burst_s) if link.keeps_time else _PIECE_S
        # A duty cycle leaves as much free. It needs a frame for each pulse, or a relay command for each edge.
        cycle_s = link.burst_s * (2 if link.keeps_time or link.shares_commands else 4)
        self._duty_limits = DutyLimits.of(self._tool, link.slot_s, cycle_s)

    @property
    def notice_s(self) -> float:
        """How long before the tool reaches it ground must be known, for any shot on it to be placed in full."""
        return self._lead_s + self._min_on_s + max(self._open_s, self._close_s) + self._late_s

    @property
    def horizon_s(self) -> float:
        """How far ahead `plan` looks."""
        return self.notice_s + self._piece_s + self._queue_s

    @property
    def least_room_s(self) -> float:
        """The time in which the shortest pulse lands, and in which each of its edges finds the wire free."""
        return self._min_on_s + self._close_s - self._open_s + 2 * self._slot_s + self._late_s + self._early_s

    def margins_mm(self, bound: ErrorBound) -> tuple[float, float]:
        """Before a weed and after it. A shot that may be out by more than its margin and a small weed is lengthened."""
        before_mm, after_mm = (max(self.margin_mm, mm - _SMALL_WEED_MM) for mm in (bound.late_mm, bound.early_mm))
        return before_mm, after_mm

    def beyond_horizon_mm(self, motion: Motion, bound: ErrorBound) -> float:
        """How much more ground `plan` must be shown than passes within `horizon_s`."""
        return self.margins_mm(bound)[0]

    def dose(self, motion: Motion, lookahead: LaneLookahead) -> Dose | None:
        """None without `flow_l_min`, and while no lane is fast enough to work."""
        if not self._tool.flow_l_min:
            return None
        speeds_mm_s = [pace * motion.speed_mm_s for pace in lookahead.pace.tolist()]
        working_mm_s = [speed_mm_s for speed_mm_s in speeds_mm_s if speed_mm_s >= self._min_speed_mm_s]
        return self._duty_limits.dose(self._tool, (min(working_mm_s), max(working_mm_s))) if working_mm_s else None

    def treated_between(self, low_mm: float, high_mm: float) -> list[tuple[int, float, float]]:
        """(lane, start_mm, end_mm) of the stretches that pulses were lately sent for, cut to these distances."""
        pieces = []
        for index, lane in enumerate(self._lanes):
            for start_mm, end_mm in reversed(lane.dosed_mm or lane.treated_mm):
                if end_mm <= low_mm:
                    break
                if start_mm < high_mm:
                    pieces.append((index, max(start_mm, low_mm), min(end_mm, high_mm)))
        return pieces

    def has_pulse(self, lane: int, now_s: float) -> bool:
        """Whether it is open, or is to open, and has not been told to close."""
        return self._lanes[lane].off_host_s > now_s and not self._lanes[lane].cancelled

    def must_cancel(self, motion: Motion, lookahead: LaneLookahead) -> bool:
        """Whether a pulse that was sent has to be taken back, as a change of speed has moved it into a buffer."""
        if abs(motion.accel_mm_s2) < _BRISK_MM_S2:  # a cancel costs shots in every lane
            return False
        soonest_s, depth_mm = motion.host_s + self._soonest_s, self._intrusion_mm
        for pulse, start_mm, end_mm in self._aimed:
            from_mm, to_mm = self._wets_mm(pulse, motion)
            if pulse.start_host_s > soonest_s and from_mm < start_mm - depth_mm:
                low_mm, high_mm = from_mm, start_mm - depth_mm
            elif pulse.end_host_s > soonest_s and to_mm > end_mm + depth_mm:
                low_mm, high_mm = end_mm + depth_mm, to_mm
            else:
                continue
            for lane, first, after in runs(lookahead.near_crop | lookahead.unseen):
                if lane == pulse.lane and lookahead.at_mm(first) < high_mm and low_mm < lookahead.at_mm(after):
                    return True
        return False

    def rewind(self) -> None:
        """The robot has reversed, so the same distances may now stand for other ground."""
        for lane in self._lanes:
            lane.treated_mm.clear()
            lane.dosed_mm.clear()

    def plan(self, motion: Motion, lookahead: LaneLookahead, bound: ErrorBound = EXACT) -> list[Pulse]:
        """The pulses that are due to be sent. The robot must be moving forward."""
        self._timetable.forget_before(motion.host_s)
        pulses, least_pace = [], self._min_speed_mm_s / motion.speed_mm_s
        for index, spans in enumerate(lane_spans(lookahead, self.margins_mm(bound), least_pace)):
            if spans:
                pulses += self._plan_lane(index, spans, motion, lookahead, bound)
        self._aimed = [each for each in self._aimed if each[0].end_host_s > motion.host_s]
        self._aimed += [(pulse, *self._wets_mm(pulse, motion)) for pulse in pulses]
        return pulses

    def cancel(self, now_s: float, motion: Motion | None) -> None:
        """Every lane on the board was told to close, so ground that is still ahead was not treated.

        Every scheduler that shares the timetable must be told, before any of them plans again.
        """
        for lane in self._lanes:
            if lane.off_host_s <= now_s:
                continue
            lane.off_host_s, lane.unfinished, lane.cancelled = now_s + self._soonest_s + self._queue_s, False, True
            reached_mm = motion.travelled_mm + motion.advance_mm(self._close_s) if motion else math.inf
            lane.treated_mm = _cut_at(lane.treated_mm, reached_mm)
            lane.dosed_mm = _cut_at(lane.dosed_mm, reached_mm)
        self._aimed.clear()
        self._timetable.forget_before(math.inf)

    @property
    def _intrusion_mm(self) -> float:
        """How far into a crop buffer a pulse that was sent may stray before it is taken back."""
        return max(self._tool.crop_buffer_mm / 2, _LEAST_INTRUSION_MM)

    def _plan_lane(
        self, index: int, spans: list[Span], motion: Motion, lookahead: LaneLookahead, bound: ErrorBound
    ) -> list[Pulse]:
        lane, pulses = self._lanes[index], []
        for span in spans:
            if edges := self._place(lane, span, motion, self.margin_mm / motion.speed_mm_s):
                pulses.append(Pulse(index, *edges))
            elif self._can_wait(span, motion):
                break
            if lane.unfinished and span.end_mm > lane.done_mm:
                break
        return pulses

    def _can_wait(self, span: Span, motion: Motion) -> bool:
        """If so, the lane's later spans must wait too. One that is sent early would leave this one behind it."""
        return motion.reaches_host_s(span.start_mm) - self._open_s > motion.host_s + self._lead_s

    def _place(self, lane: LaneState, span: Span, motion: Motion, margin_s: float) -> tuple[float, float] | None:
        """The span's edges may be moved inward by half of `margin_s`, and by all of it if there is no other way."""
        if span.end_mm <= lane.done_mm + (0 if lane.unfinished else SLIVER_MM):
            return None
        now_s, soonest_s = motion.host_s, motion.host_s + self._soonest_s
        on_s = motion.reaches_host_s(span.start_mm) - self._open_s
        off_s = motion.reaches_host_s(span.end_mm) - self._close_s
        latest_s = motion.reaches_host_s(span.room_end_mm - GUARD_MM) - self._close_s - self._late_s
        ends_tight, off_s = off_s >= latest_s, min(off_s, latest_s)
        if math.isinf(on_s) or off_s < soonest_s:  # the robot stops short of it, or it has gone by
            return None
        if (short_s := self._min_on_s - (off_s - on_s)) > 0:  # lengthen it at both ends, or wherever there is room
            on_s = min(on_s - short_s / 2, latest_s - self._min_on_s)
        # Schedule pulses that border a crop buffer first, because their edges cannot be moved.
        tight = span.start_mm == span.room_start_mm or ends_tight
        if on_s > now_s + self._lead_s + tight * self._queue_s:
            return None

        offs = EdgeWindow(off_s, latest_s, margin_s / 2)
        # Where the valve has no time to close and open again, it stays open, unless that would cross a crop buffer.
        joins = on_s < lane.off_host_s + self._min_off_s and span.room_start_mm < lane.done_mm
        if joins and lane.off_host_s > soonest_s:
            return self._extend(lane, offs, motion)
        earliest_s = max(
            soonest_s,
            lane.off_host_s + self._min_off_s,
            motion.reaches_host_s(max(span.room_start_mm + GUARD_MM, lane.done_mm)) - self._open_s + self._early_s,
        )
        # A late pulse is trimmed and never shifted, so it must still start on the weed and be long enough.
        last_on_s = min(off_s + self._close_s - self._open_s - margin_s, latest_s - self._min_on_s)
        return self._start(lane, earliest_s, EdgeWindow(on_s, last_on_s, margin_s / 2), offs, motion)

    def _start(
        self, lane: LaneState, earliest_s: float, ons: EdgeWindow, offs: EdgeWindow, motion: Motion
    ) -> tuple[float, float] | None:
        wanted_s, last_on_s, give_s = ons
        # Where another lane's edge has the wire, this one moves outward, or inward by up to half the margin.
        inward_s = min(last_on_s, max(wanted_s, earliest_s) + give_s)
        on_s = lane.timetable.nearest_free(wanted_s, earliest_s, inward_s)
        if on_s is None and (on_s := lane.timetable.nearest_free(wanted_s, earliest_s, last_on_s)) is None:
            return None
        lane.timetable.book(on_s)
        if not self._book_off(lane, on_s + self._min_on_s, offs, motion):
            lane.timetable.release(on_s)
            return None
        lane.treated_mm.append((self._ground_mm(motion, on_s + self._open_s), self._wet_until_mm(lane, motion)))
        self.shots += 1
        return on_s, lane.off_host_s

    def _extend(self, lane: LaneState, offs: EdgeWindow, motion: Motion) -> tuple[float, float] | None:
        old_off_s = lane.off_host_s
        if old_off_s > motion.host_s + self._lead_s:
            return None
        lane.timetable.release(old_off_s)
        if not self._book_off(lane, old_off_s, offs, motion):
            lane.timetable.book(old_off_s)
            return None
        lane.treated_mm[-1] = (lane.treated_mm[-1][0], max(lane.done_mm, self._wet_until_mm(lane, motion)))
        return (old_off_s, lane.off_host_s) if lane.off_host_s > old_off_s else None

    def _book_off(self, lane: LaneState, earliest_s: float, offs: EdgeWindow, motion: Motion) -> bool:
        off_s, latest_s, give_s = offs
        piece_end_s = max(motion.host_s + self._lead_s + self._piece_s, earliest_s)
        # A piece stops well short of the end, so that the true end can still be moved either way.
        unfinished = off_s > piece_end_s + self._queue_s
        if unfinished:
            booked_s = lane.timetable.nearest_free(piece_end_s, earliest_s, min(off_s, latest_s))
        else:
            booked_s = lane.timetable.nearest_free(off_s, max(earliest_s, off_s - give_s), latest_s)
            if booked_s is None:
                booked_s = lane.timetable.nearest_free(off_s, earliest_s, latest_s)
        if booked_s is None:
            return False
        lane.timetable.book(booked_s)
        lane.off_host_s, lane.unfinished, lane.cancelled = booked_s, unfinished, False
        return True

    def _wets_mm(self, pulse: Pulse, motion: Motion) -> tuple[float, float]:
        start_s, end_s = pulse.start_host_s + self._open_s, pulse.end_host_s + self._close_s
        return self._ground_mm(motion, start_s), self._ground_mm(motion, end_s)

    def _wet_until_mm(self, lane: LaneState, motion: Motion) -> float:
        return self._ground_mm(motion, lane.off_host_s + self._close_s)

    @staticmethod
    def _ground_mm(motion: Motion, host_s: float) -> float:
        return motion.travelled_mm + motion.advance_mm(host_s - motion.host_s)


def _cut_at(stretches_mm: deque[tuple[float, float]], at_mm: float) -> deque[tuple[float, float]]:
    kept = [(start_mm, min(end_mm, at_mm)) for start_mm, end_mm in stretches_mm if start_mm < at_mm]
    return deque(kept, stretches_mm.maxlen)
