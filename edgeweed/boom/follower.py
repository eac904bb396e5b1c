"""A section that takes its motion, its tuning and its arming from the leader.

It stays armed only while beats that answer its own recent pings bring a grant. Once that lease has run out, nothing but
a new command from the operator arms it again.
"""

import math
from dataclasses import replace

from edgeweed.actuation.drivers.clock_fit import ClockFit
from edgeweed.boom.member import Member, Obey
from edgeweed.boom.messages import LAPSED, LEASE_S, MOST_TURNS, UNREADABLE, Beat, Ping, SectionReport, decode
from edgeweed.config.robot import Config
from edgeweed.control.commands import Arm, Command, Disarm, Tune
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.safety import State
from edgeweed.control.status import Status
from edgeweed.odometry.sensors.boom import LeaderOdometer
from edgeweed.odometry.sources.source import SpeedSource

_REPORT_EVERY_S = 0.2
_AGREE_S = 0.005  # a network's delays scatter more than a serial line's
_SLEW_S = 0.00002  # at each beat; a step in the offset would show as a jump over the ground
_FITTING = "the leader's clock is being measured; if this lasts, the network's delay is too uneven"
_TRIAL = "the leader has no board, or does not measure its speed, so it may not arm real valves"


class Follower(Member):
    def __init__(self, config: Config, source: SpeedSource, run: str) -> None:
        super().__init__(config, source, run)
        assert isinstance(self._section.vehicle, LeaderOdometer)
        self._vehicle = self._section.vehicle
        self._beat: Beat | None = None  # the newest
        self._fit = ClockFit(_AGREE_S)
        self._offset_s: float | None = None  # to add to the leader's time
        self.clock_doubt_s = 0.0
        self._grant_taken = 0  # the number of the last
        self._position_leader_s = self._reported_host_s = -math.inf
        self._tuning: dict[str, float] = {}  # the last that was tried
        self.summary = {"section": self.settings.section, "leader": self.settings.leader, "sections": []}

    def listen(self, now_s: float, status: Status, obey: Obey) -> None:
        is_armed = status.state in (State.ARMING, State.ARMED)
        before = self._beat
        # This comes first, so that a lease which ran out while this thread was held up is not renewed unnoticed.
        has_lapsed = before is None or now_s > before.ping_follower_s + LEASE_S
        if is_armed and has_lapsed:
            self.troubles["leader"] = LAPSED
        for data, arrived_host_s in self._arrivals():
            heard = decode(Beat, data)
            self.troubles["boom"] = None if heard else UNREADABLE
            if heard and self._is_news(heard, now_s):
                self._hear(heard, arrived_host_s)
        beat = self._beat
        was_stopped = bool(before and beat and (before.run, before.stops) != (beat.run, beat.stops))
        if beat and beat is not before:
            self._tune(beat, status, obey)
        grant = beat.grant if beat and not self.troubles.get("tuning") else None
        if was_stopped or (is_armed and (has_lapsed or grant is None)):
            obey(Disarm())
        if beat and beat is not before and beat.grant and beat.grant.number > self._grant_taken:
            self._grant_taken = beat.grant.number
            if grant and beat.is_trial and not (status.equipment.dry_run or status.config.safety.bench_test):
                self.troubles["leader"] = _TRIAL
            elif grant:
                refusal = obey(Arm(grant.expires_follower_s, grant.stops_seen))
                self.troubles["leader"] = f"this section did not arm: {refusal}" if refusal else None

    def command(self, command: Command, obey: Obey) -> Cause | None:
        return Cause(Reason.FOLLOWS, str(self.settings.leader)) if isinstance(command, Arm | Tune) else obey(command)

    def _send(self, now_s: float, status: Status) -> None:
        if reports := now_s - self._reported_host_s >= _REPORT_EVERY_S:
            self._reported_host_s = now_s
        ping = Ping(
            version=2,
            section=self.settings.section,
            run=self.run,
            sent_follower_s=now_s,
            stops=status.stops,
            stop_pressed=status.board.stop_pressed,
            turns=status.rig.turns[:MOST_TURNS],
            report=SectionReport.of(status) if reports else None,
        )
        self.outbox.append((self.settings.leader, ping.encode()))

    def _lateness_s(self, host_s: float) -> tuple[float, float]:
        return min(max(self._vehicle.age_s(host_s), 0.0), LEASE_S), self.clock_doubt_s

    def _is_news(self, beat: Beat, now_s: float) -> bool:
        if beat.follower_run != self.run or not now_s - LEASE_S <= beat.ping_follower_s <= now_s:
            return False
        if (last := self._beat) is None:
            return True
        if beat.run != last.run:  # two leaders at once must not take turns
            return beat.ping_follower_s > last.ping_follower_s + LEASE_S
        return beat.sent_leader_s > last.sent_leader_s

    def _hear(self, beat: Beat, arrived_host_s: float) -> None:
        last, self._beat, source = self._beat, beat, self._source
        is_same_run = last is not None and last.run == beat.run
        leader_us = round(beat.sent_leader_s * 1e6)
        if not is_same_run:
            self._grant_taken = 0
        if not (is_same_run and self._fit.add(beat.ping_follower_s + beat.held_s, leader_us, arrived_host_s)):
            self._fit, self._offset_s = ClockFit(_AGREE_S), None
        if not self._fit.settled:
            return self._vehicle.lose(_FITTING)
        fitted_s = self._fit.host_s(leader_us) - beat.sent_leader_s
        offset_s = fitted_s if self._offset_s is None else self._offset_s
        self._offset_s = offset_s = offset_s + min(max(fitted_s - offset_s, -_SLEW_S), _SLEW_S)
        self.clock_doubt_s = self._fit.doubt_s + abs(fitted_s - offset_s)
        source.late_doubt_s, self._leaders_doubt_per_mm = beat.late_doubt_s, beat.curvature_doubt_per_mm
        if beat.motion is None or (last and last.epoch != beat.epoch):
            self._vehicle.lose(f"on the leader, {beat.speed_trouble or 'the speed was lost'}")
        if beat.motion:
            measured = beat.measured and replace(beat.measured, host_s=beat.measured.host_s + offset_s)
            self._vehicle.add(replace(beat.motion, host_s=beat.motion.host_s + offset_s), measured)
        if (position := beat.position) and position.host_s != self._position_leader_s:
            self._position_leader_s, doubt_s = position.host_s, position.late_doubt_s + self.clock_doubt_s
            source.position = replace(position, host_s=position.host_s + offset_s, late_doubt_s=doubt_s)

    def _tune(self, beat: Beat, status: Status, obey: Obey) -> None:
        if beat.tuning == self._tuning:
            return
        self._tuning, own = beat.tuning, {knob.key: knob.value for knob in status.knobs}
        changes = {key: value for key, value in beat.tuning.items() if own.get(key) != value}
        refusal = obey(Tune(changes)) if changes else None
        words = f"it cannot take the leader's, so it stays disarmed ({refusal}); give both the same tools and model"
        self.troubles["tuning"] = words if refusal else None
