"""What a leader and a follower have in common. Both are pure: they are handed the time, and fill an outbox."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from edgeweed.boom.messages import PERIOD_S
from edgeweed.config.robot import Config
from edgeweed.control.commands import Command
from edgeweed.control.reasons import Cause
from edgeweed.control.status import Status
from edgeweed.core.placement import ErrorBound
from edgeweed.odometry.fusion.report import RigReport
from edgeweed.odometry.sensors.boom import SectionOdometer
from edgeweed.odometry.sources.source import SpeedSource

Obey = Callable[[Command], Cause | None]

_WAITING_EACH = 8  # messages, for each section
_COMPARED_MM, _SAMPLE_MM = 5000.0, 100.0
_LONGEST_TRANSIT_S = 2.0
_ONE_CAMERA_PER_MM = 1e-6  # the false curvature that a sound camera may show


class Member(ABC):
    """Another thread may add to `inbox`, take from `outbox`, and read `summary`. The rest is the control thread's."""

    def __init__(self, config: Config, source: SpeedSource, run: str) -> None:
        """`run` names this start of the program, and must never have been used before."""
        assert config.boom
        assert isinstance(source.odometer, SectionOdometer)
        self.settings, self.run = config.boom, run
        self._source, self._section = source, source.odometer
        self._ahead_mm = max(each.ahead_mm for each in config.camera) + max(each.behind_mm for each in config.tools)
        self._max_accel_mm_s2 = config.odometry.max_accel_m_s2 * 1000
        most = _WAITING_EACH * self.settings.sections
        self.inbox: deque[tuple[bytes, float]] = deque(maxlen=most)  # each with when it arrived
        self.outbox: deque[tuple[int, bytes]] = deque(maxlen=most)  # each with the section that it is for
        self.wake: Callable[[], None] = lambda: None  # called when the outbox has been added to; it may not wait
        self.troubles: dict[str, str | None] = {}  # by subject
        self.summary: Mapping[str, Any] = {}  # for the dashboard; it is replaced, and never changed
        self._due_host_s = -math.inf
        self._turns: deque[tuple[float, float]] = deque(maxlen=round(_COMPARED_MM / _SAMPLE_MM))
        self._turns_epoch = 0
        self._own_doubt_per_mm = self._leaders_doubt_per_mm = 0.0  # of the curvature

    @abstractmethod
    def listen(self, now_s: float, status: Status, obey: Obey) -> None:
        """Before each step, and before the operator's commands."""

    @abstractmethod
    def command(self, command: Command, obey: Obey) -> Cause | None:
        """One that was given on this computer. Returns the refusal, if there is one."""

    @abstractmethod
    def _send(self, now_s: float, status: Status) -> None: ...

    def speak(self, now_s: float, status: Status) -> None:
        """After each step, once its orders have gone."""
        if now_s >= self._due_host_s:
            self._due_host_s = max(self._due_host_s + PERIOD_S, now_s + PERIOD_S / 2)
            self._send(now_s, status)
            self.wake()

    def widened(self, rig: RigReport, status: Status) -> RigReport:
        """With the error that comes of being far out on the boom, and of hearing the motion from elsewhere."""
        if not (motion := status.motion):
            return rig
        age_s, clock_doubt_s = self._lateness_s(motion.host_s)
        transit_s = min(self._ahead_mm / max(abs(motion.speed_mm_s), 1.0), _LONGEST_TRANSIT_S)
        # A clock that is out shifts the sighting and the shot alike, so only a change of speed between them counts.
        late_mm = (self._max_accel_mm_s2 + abs(motion.accel_mm_s2)) * (age_s**2 / 2 + clock_doubt_s * transit_s)
        self._own_doubt_per_mm = self._curvature_doubt_per_mm(rig, status)
        own_per_mm = self._own_doubt_per_mm
        if rig.follows_picture and not self.settings.leads:  # the leader's turn is surer than this one camera's
            own_per_mm -= _ONE_CAMERA_PER_MM
        turn_mm = abs(self.settings.left_mm) * max(own_per_mm, self._leaders_doubt_per_mm) * self._ahead_mm
        early_mm, later_mm = (round(math.hypot(mm, late_mm, turn_mm), 1) for mm in rig.bound[:2])
        return replace(rig, bound=ErrorBound(early_mm, later_mm, rig.bound.across_mm))

    def _lateness_s(self, host_s: float) -> tuple[float, float]:
        """The age of the newest motion, and how far its stamp may be out."""
        return 0.0, 0.0

    def _curvature_doubt_per_mm(self, rig: RigReport, status: Status) -> float:
        """How far the turns that the source told of lately differ from those that this section's picture showed.

        With no picture to follow, the whole of the change in the source's own turn is doubted.
        """
        seen, turns = status.motion, self._turns
        if not (seen and (told := self._section.motion_at(seen.host_s))):
            return 0.0
        if self._section.epoch != self._turns_epoch:
            self._turns_epoch = self._section.epoch
            turns.clear()
        gap_rad = told.pose.heading_rad - seen.pose.heading_rad
        if not turns or abs(told.travelled_mm - turns[-1][0]) >= _SAMPLE_MM:
            turns.append((told.travelled_mm, gap_rad))
        while len(turns) > 1 and abs(told.travelled_mm - turns[1][0]) >= _COMPARED_MM:
            turns.popleft()
        doubt_per_mm = abs(gap_rad - turns[0][1]) / max(abs(told.travelled_mm - turns[0][0]), _COMPARED_MM / 2)
        transit_s = min(self._ahead_mm / max(abs(told.speed_mm_s), 1.0), _LONGEST_TRANSIT_S)
        if not rig.follows_picture and (then := self._section.motion_at(seen.host_s - transit_s)):
            doubt_per_mm = max(doubt_per_mm, abs(told.curvature_per_mm - then.curvature_per_mm))
        return doubt_per_mm

    def _arrivals(self) -> list[tuple[bytes, float]]:
        return [self.inbox.popleft() for _ in range(len(self.inbox))]
