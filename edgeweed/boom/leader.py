"""The section that has the speed source and the operator. It lets the others arm only while it is armed itself."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

from edgeweed.boom.member import Member, Obey
from edgeweed.boom.messages import LAPSED, LEASE_S, UNREADABLE, Beat, Grant, Ping, SectionReport, decode
from edgeweed.boom.vehicle import VehiclePath
from edgeweed.config.robot import Config
from edgeweed.control.commands import Arm, Command, Latch
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.safety import State
from edgeweed.control.status import Status
from edgeweed.link.nmea import Position
from edgeweed.odometry.estimation.odometer import Odometer
from edgeweed.odometry.sensors.boom import SectionOdometer
from edgeweed.odometry.sources.kinds import latency_doubt_s
from edgeweed.odometry.sources.source import SpeedSource

_GRANT_LASTS_S = 0.5  # for the follower to take it up
_CLOCK_DRIFT = 200e-6  # the most by which two computers' clocks differ in rate
_REVIEW_EVERY_S = 0.1
_SHOWN_S = 2.0  # a trouble that is over in an instant
_SLIVER_MM = 5.0
_SILENT = "it is not heard, and so is not working; check that it runs, its cable, and its [boom] address and key"
_LEFT_OUT = "it is disarmed while the boom is armed; arm again to take it in"
_WAS_LOST = "its link failed for a moment, so it disarmed; arm again to take it in"
_TESTING = "its valves are opening, for a lane test or priming; disarm to stop that"
_TWICE = "two computers have this number; give each the config that was written for it"
_OVERLAPS = "its tool overlaps that of section {}, so it is not armed; check [boom] left_mm on both"


@dataclass
class _Follower:
    ping: Ping
    heard_host_s: float
    offset_s: float  # to add to its time; it is taken from the quickest ping of late
    report: SectionReport | None = None
    asked_at_stops: int | None = None  # the operator has armed, and the leader itself has yet to
    grant: Grant | None = None
    twin_host_s: float = -math.inf  # when another computer last gave its number


class Leader(Member):
    def __init__(self, config: Config, source: SpeedSource, run: str, odometer: Odometer) -> None:
        """`odometer` is the one that this section steers its own shots by."""
        super().__init__(config, source, run)
        self._vehicle = SectionOdometer(odometer, -self.settings.left_mm)
        self._path = VehiclePath(self._section.vehicle, self._vehicle)
        self._odometry = config.odometry
        self._followers: dict[int, _Follower] = {}  # those that are heard
        self._overlaps: dict[int, int] = {}
        self._grants = 0
        self._unreadable_host_s = self._reviewed_host_s = -math.inf

    def listen(self, now_s: float, status: Status, obey: Obey) -> None:
        for section in [key for key, each in self._followers.items() if now_s - each.heard_host_s > LEASE_S]:
            del self._followers[section]
        for data, arrived_host_s in self._arrivals():
            if (ping := decode(Ping, data)) and 1 <= ping.section <= self.settings.sections:
                self._hear(ping, arrived_host_s)
            else:
                self._unreadable_host_s = now_s
        if self._is_stopped() and status.state not in (State.DISARMED, State.FAULT):
            obey(Latch(Cause(Reason.EMERGENCY_STOP)))
        if now_s - self._reviewed_host_s >= _REVIEW_EVERY_S:
            self._review(now_s, status)

    def command(self, command: Command, obey: Obey) -> Cause | None:
        """An `Arm` reaches the followers that are heard now, and no other, whether or not the leader was armed."""
        if isinstance(command, Arm) and self._is_stopped():
            return Cause(Reason.EMERGENCY_STOP)
        if not (refusal := obey(command)) and isinstance(command, Arm):
            for each in self._followers.values():
                each.asked_at_stops = each.ping.stops
        return refusal

    def _is_stopped(self) -> bool:
        return any(each.ping.stop_pressed for each in self._followers.values())

    def _hear(self, ping: Ping, arrived_host_s: float) -> None:
        offset_s = arrived_host_s - ping.sent_follower_s
        if ping.section == self.settings.section:
            self._unreadable_host_s = arrived_host_s
        elif (known := self._followers.get(ping.section)) is None:
            self._followers[ping.section] = _Follower(ping, arrived_host_s, offset_s, ping.report)
        elif ping.run != known.ping.run:
            known.twin_host_s = arrived_host_s
        elif ping.sent_follower_s > known.ping.sent_follower_s:
            known.offset_s = min(offset_s, known.offset_s + _CLOCK_DRIFT * (arrived_host_s - known.heard_host_s))
            known.ping, known.heard_host_s, known.report = ping, arrived_host_s, ping.report or known.report
            self._path.turns.add(ping.section, ping.run, ping.turns, known.offset_s)

    def _send(self, now_s: float, status: Status) -> None:
        vehicle, equipment = self._vehicle, status.equipment
        trouble = vehicle.trouble(now_s)
        self._path.turns.add(self.settings.section, self.run, status.rig.turns, 0.0)
        motion = None if trouble else self._path.follow(now_s, status.rig)
        checked_per_mm = self._path.doubt_per_mm
        shared: dict[str, Any] = {
            "version": 2,
            "run": self.run,
            "sent_leader_s": now_s,
            "stops": status.stops,
            "is_trial": equipment.dry_run or equipment.recorded_source or not equipment.measures_speed,
            "tuning": {knob.key: knob.value for knob in status.knobs},
            "epoch": vehicle.epoch,
            "motion": motion,
            "measured": motion and self._path.measured,
            "curvature_doubt_per_mm": self._own_doubt_per_mm if checked_per_mm is None else checked_per_mm,
            "speed_trouble": trouble,
            "late_doubt_s": self._source.late_doubt_s,
            "position": self._position(),
        }
        for section, each in self._followers.items():
            self._update_grant(each, status.state if section not in self._overlaps else State.DISARMED)
            answer = {"follower_run": each.ping.run, "ping_follower_s": each.ping.sent_follower_s}
            beat = Beat(**shared, **answer, held_s=now_s - each.heard_host_s, grant=each.grant)  # type: ignore[arg-type]
            self.outbox.append((section, beat.encode()))

    def _update_grant(self, follower: _Follower, state: State) -> None:
        if state != State.ARMED:
            follower.grant = None
        elif (stops := follower.asked_at_stops) is not None:
            self._grants += 1
            expires_s = follower.ping.sent_follower_s + _GRANT_LASTS_S
            follower.grant = Grant(number=self._grants, stops_seen=stops, expires_follower_s=expires_s)
        if state != State.ARMING:
            follower.asked_at_stops = None

    def _position(self) -> Position | None:
        if not (position := self._source.position):
            return None
        doubt_s = position.late_doubt_s + latency_doubt_s(self._odometry)
        return replace(position, host_s=position.host_s - self._odometry.latency_ms / 1000, late_doubt_s=doubt_s)

    def _review(self, now_s: float, status: Status) -> None:
        self._reviewed_host_s = now_s
        reports = {section: each.report for section, each in self._followers.items() if each.report}
        reports[self.settings.section] = SectionReport.of(status)
        self._overlaps = {}
        for (first, one), (second, other) in itertools.pairwise(sorted(reports.items())):
            if one.left_mm - other.left_mm < (one.width_mm + other.width_mm) / 2 - _SLIVER_MM:
                self._overlaps |= {first: second, second: first}
        words = {section: self._trouble_of(section, now_s, status.state) for section in self.settings.followers}
        self.troubles = {f"section {section}": each for section, each in words.items()}
        self.troubles["boom"] = UNREADABLE if now_s - self._unreadable_host_s < _SHOWN_S else None
        sections = [_as_json(section, reports.get(section)) for section in range(1, self.settings.sections + 1)]
        self.summary = {"section": self.settings.section, "leader": self.settings.leader, "sections": sections}

    def _trouble_of(self, section: int, now_s: float, state: State) -> str | None:
        if not ((follower := self._followers.get(section)) and (report := follower.report)):
            return _SILENT
        if now_s - follower.twin_host_s < _SHOWN_S:
            return _TWICE
        if section in self._overlaps:
            return _OVERLAPS.format(self._overlaps[section])
        if report.state == State.TESTING:
            return _TESTING
        if report.fault:
            return f"it was stopped by a fault: {report.fault}"
        words = [f"{subject}: {each}" for subject, each in report.troubles.items()]
        grant = follower.grant
        is_joining = follower.asked_at_stops is not None or (
            grant and follower.ping.sent_follower_s < grant.expires_follower_s
        )
        is_left_out = state == State.ARMED and report.state == State.DISARMED and not is_joining
        if is_left_out and report.troubles == {"leader": LAPSED}:
            return _WAS_LOST
        return ". Also, ".join([_LEFT_OUT] * is_left_out + words) or None


def _as_json(section: int, report: SectionReport | None) -> dict[str, Any]:
    if report is None:
        return {"section": section, "state": "not heard", "closed_by": None, "shots": None, "top_speed_m_s": None}
    return {"section": section} | report.model_dump(
        mode="json", include={"state", "closed_by", "shots", "top_speed_m_s"}
    )
