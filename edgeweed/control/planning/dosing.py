"""Hold a spray tool's rate, by cutting each stretch of weeds into the pulses of a duty cycle.

Each lane keeps account of the ground that its liquid has paid for at the rate, and its next pulse follows from that. So
whatever a weed, a crop buffer or a busy wire does to one pulse is made up in the gap after it.

No gap thins the one pulse that a small weed gets. So the dose on each stretch is noted, and the status has that.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from edgeweed.config.tool import ToolSettings
from edgeweed.control.planning.duty import LONGEST_DRY_MM, Cycle, Dose, open_dose_l_ha
from edgeweed.control.planning.scheduler import SLIVER_MM, LaneState, Scheduler
from edgeweed.control.planning.spans import Span
from edgeweed.control.planning.timetable import EdgeTimetable
from edgeweed.core.motion import Motion
from edgeweed.core.orders import Pulse
from edgeweed.core.placement import EXACT, ErrorBound
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.link.boards import BoardLink

_ROUNDING_S = 1e-4
_MAKE_UP = 1.2  # a gap may be this many times its length, to make up for a pulse that had to be longer
_MOST_CREDIT_MM = 300.0  # of ground ahead that earlier pulses may have paid for
_MOST_DOUBT_MM = 50.0  # on each side of a small weed; a longer pulse would be an overdose for a guess
_MOST_PULSES = 8  # of one stretch in one step
_JUDGED_OVER_MM, _MOST_JUDGED = 5000.0, 64  # of the stretches that were last treated
_OVERDOSED_SHARE = 0.25  # of those; with fewer over the rate, it counts as held

Stretch = tuple[float, float]


@dataclass
class _Dosed:
    """A stretch of weeds, from the start of its first pulse to the end of its last."""

    start_mm: float
    end_mm: float = 0.0
    judged_from_mm: float = 0.0  # no more of it can come once the tool is here
    open_l_ha_mm: float = 0.0  # each pulse's length, times the dose of an open nozzle


@dataclass
class _Account:
    paid_mm: float = -math.inf
    pulse_mm: Stretch = (-math.inf, -math.inf)  # the last one's ground, of which only a piece may have been sent
    dosed: _Dosed | None = None


class DosingScheduler(Scheduler):
    def __init__(self, tool: ToolSettings, link: BoardLink, timetable: EdgeTimetable) -> None:
        super().__init__(tool, link, timetable)
        self._accounts = [_Account() for _ in range(tool.lanes)]
        self._dosed: deque[_Dosed] = deque(maxlen=_MOST_JUDGED)

    def dose(self, motion: Motion, lookahead: LaneLookahead) -> Dose | None:
        dose, at_mm, rate_l_ha = super().dose(motion, lookahead), motion.travelled_mm, self._tool.rate_l_ha
        # A pattern that is longer than the pulses spreads their liquid over its own length.
        least_mm = max(self._tool.nozzle_length_mm, SLIVER_MM)
        doses_l_ha = sorted(
            each.open_l_ha_mm / max(each.end_mm - each.start_mm, least_mm)
            for each in self._dosed
            if 0 < at_mm - each.judged_from_mm < _JUDGED_OVER_MM
        )
        if not (dose and doses_l_ha and rate_l_ha):
            return dose
        return dose.or_on_small_weeds(doses_l_ha[-math.ceil(_OVERDOSED_SHARE * len(doses_l_ha))], rate_l_ha)

    def beyond_horizon_mm(self, motion: Motion, bound: ErrorBound) -> float:
        """A pulse is placed with the gap after it in view."""
        return super().beyond_horizon_mm(motion, bound) + LONGEST_DRY_MM / 2

    def _plan_lane(
        self, index: int, spans: list[Span], motion: Motion, lookahead: LaneLookahead, bound: ErrorBound
    ) -> list[Pulse]:
        lane, pace, pulses = self._lanes[index], float(lookahead.pace[index]), []
        if lane.off_host_s > motion.host_s + self._lead_s + self._queue_s:
            return []
        cycle = self._duty_limits.cycle(self._tool, pace * motion.speed_mm_s)
        for span in spans:
            if cycle:
                middles_mm = lookahead.weed_middles_mm.get(index, ())
                weeds_mm = self._must_wet_mm(span, middles_mm, sum(cycle) * motion.speed_mm_s, pace, bound)
                pulses += self._cut(index, span, weeds_mm, cycle, motion, pace)
                if self._can_wait(span._replace(start_mm=span.end_mm), motion):  # it may have a pulse to come
                    break
            elif edges := self._place(lane, span, motion, self.margin_mm / motion.speed_mm_s):
                pulses.append(Pulse(index, *edges))
                self._accounts[index] = _Account(lane.done_mm, (span.start_mm, lane.done_mm))
                _add_stretch(lane, *lane.treated_mm[-1])
            elif self._can_wait(span, motion):
                break
            if lane.unfinished and span.end_mm > lane.done_mm:
                break
        return pulses

    def _must_wet_mm(
        self, span: Span, middles_mm: Iterable[float], cycle_mm: float, pace: float, bound: ErrorBound
    ) -> list[Stretch]:
        """The middle of each weed, with as much of its margins as the spray's own pattern does not reach.

        They grow by `bound` only for a small weed that stands alone. Among others, that would overdose them all.
        """
        within = [at_mm for at_mm in middles_mm if span.start_mm <= at_mm <= span.end_mm]
        margins_mm = self.margins_mm(bound)
        if span.end_mm - span.start_mm - sum(margins_mm) / pace < cycle_mm:
            within = within or [(span.start_mm + span.end_mm) / 2]  # the map could not tell it apart
        else:
            margins_mm = self.margins_mm(EXACT)
        most_mm, pattern_mm = max(self.margin_mm, _MOST_DOUBT_MM), self._tool.nozzle_length_mm
        before_mm, after_mm = (max(0.0, min(mm, most_mm) - pattern_mm / 2) / pace for mm in margins_mm)
        return [(at_mm - before_mm, min(at_mm + after_mm, span.end_mm)) for at_mm in within]

    def _cut(
        self, index: int, span: Span, weeds_mm: list[Stretch], cycle: Cycle, motion: Motion, pace: float
    ) -> list[Pulse]:
        """The span's pulses that are due. None of `weeds_mm` may fall in a gap."""
        lane, account, speed_mm_s, pulses = self._lanes[index], self._accounts[index], motion.speed_mm_s, []
        for _ in range(_MOST_PULSES):
            is_begun = bool(lane.dosed_mm) and lane.dosed_mm[-1][1] >= span.start_mm
            if is_begun and lane.done_mm >= span.end_mm:
                break
            paid_mm = min(account.paid_mm, lane.done_mm + _MOST_CREDIT_MM) if is_begun else span.start_mm
            if is_begun and lane.unfinished and account.pulse_mm[1] > lane.done_mm:
                paid_mm, pulse_mm = account.paid_mm, account.pulse_mm
            else:
                paid_mm = max(paid_mm, self._first_wet_mm(lane, motion) - sum(cycle) * speed_mm_s)
                if not (found_mm := self._next_pulse_mm(index, span, paid_mm, weeds_mm, cycle, motion)):
                    if is_begun and lane.dosed_mm[-1][1] >= min(paid_mm, span.end_mm):
                        _add_stretch(lane, lane.dosed_mm[-1][1], span.end_mm)  # what is left is less than a gap
                    break
                pulse_mm = found_mm
            part = span._replace(start_mm=max(pulse_mm[0], span.start_mm), end_mm=min(pulse_mm[1], span.end_mm))
            shots, margin_s = self.shots, min(self.margin_mm / speed_mm_s, cycle.wet_s / 2)
            if not (edges := self._place(lane, part, motion, margin_s)):
                break
            pulses.append(Pulse(index, *edges))
            wet_s = edges[1] - edges[0] + (self._close_s - self._open_s if self.shots > shots else 0.0)
            account.paid_mm, account.pulse_mm = paid_mm + wet_s / cycle.duty * speed_mm_s, pulse_mm
            dosed_until_mm = max(lane.done_mm, min(account.paid_mm, span.end_mm))
            _add_stretch(lane, min(paid_mm, lane.treated_mm[-1][0]), dosed_until_mm)
            if not (is_begun and account.dosed):
                account.dosed = _Dosed(lane.treated_mm[-1][0])
                self._dosed.append(account.dosed)
            account.dosed.end_mm, account.dosed.judged_from_mm = lane.done_mm, span.end_mm
            account.dosed.open_l_ha_mm += open_dose_l_ha(self._tool, pace * speed_mm_s) * wet_s * speed_mm_s
        return pulses

    def _next_pulse_mm(
        self, index: int, span: Span, paid_mm: float, weeds_mm: Iterable[Stretch], cycle: Cycle, motion: Motion
    ) -> Stretch | None:
        lane, speed_mm_s = self._lanes[index], motion.speed_mm_s
        wet_mm, dry_mm, first_mm = cycle.wet_s * speed_mm_s, cycle.dry_s * speed_mm_s, self._first_wet_mm(lane, motion)
        # Neighbours take turns, which steadies the pressure and lets nozzles that overlap fill each other's gaps.
        turn_mm = 0.0 if self._link.shares_commands else min(dry_mm, (wet_mm + dry_mm) / 2) * (index % 2 - 0.5)
        last_mm = max(lane.done_mm, span.start_mm) + _MAKE_UP * dry_mm
        start_mm = max(min(paid_mm + dry_mm / 2 + turn_mm, last_mm), first_mm)
        end_mm, has_weed = start_mm + wet_mm, False
        soonest_mm = self._ground_mm(motion, motion.host_s + self._soonest_s + self._open_s)
        least_dry_mm = self._duty_limits.dry_s * speed_mm_s
        for low_mm, high_mm in weeds_mm:
            if high_mm <= lane.done_mm + SLIVER_MM or (low_mm + high_mm) / 2 < soonest_mm:
                continue
            if low_mm > end_mm + (least_dry_mm if has_weed else max(least_dry_mm, dry_mm / 2)):
                break
            if not has_weed:  # the pulse moves onto its first weed, and is lengthened for any others
                start_mm = min(low_mm, max(start_mm, min(high_mm - wet_mm, last_mm)))
                end_mm, has_weed = start_mm + wet_mm, True
            end_mm = max(end_mm, high_mm)
        if has_weed or start_mm + min(wet_mm, dry_mm) / 2 < span.end_mm:
            return start_mm, end_mm
        return None

    def _first_wet_mm(self, lane: LaneState, motion: Motion) -> float:
        """The nearest ground on which a new pulse could start."""
        on_s = max(motion.host_s + self._soonest_s, lane.off_host_s + self._min_off_s + _ROUNDING_S)
        return self._ground_mm(motion, on_s + self._open_s)


def _add_stretch(lane: LaneState, start_mm: float, end_mm: float) -> None:
    if lane.dosed_mm and start_mm <= lane.dosed_mm[-1][1] + SLIVER_MM:
        earlier_start_mm, earlier_end_mm = lane.dosed_mm.pop()
        start_mm, end_mm = earlier_start_mm, max(end_mm, earlier_end_mm)
    lane.dosed_mm.append((start_mm, end_mm))
