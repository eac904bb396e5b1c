"""An `Odometer` that follows the ground in one camera's picture, at the scale that the speed source gives.

Where no picture can be followed, it goes on with the source alone and a wider bound. It is pure, and for one thread.
"""

import math
from collections import deque
from dataclasses import replace

from edgeweed.config.robot import Config
from edgeweed.core.motion import Motion
from edgeweed.core.placement import EXACT, ErrorBound, Placement
from edgeweed.link.nmea import Position
from edgeweed.odometry.estimation.odometer import Odometer
from edgeweed.odometry.fusion.bounds import coasting_bound, forecast, tracked_bound
from edgeweed.odometry.fusion.camera_track import CameraTrack, ToolStep
from edgeweed.odometry.fusion.history import TravelHistory
from edgeweed.odometry.fusion.overlap import overlap_checks
from edgeweed.odometry.fusion.report import NOT_CHECKED, RigReport
from edgeweed.odometry.fusion.scale_and_delay import ScaleAndDelay
from edgeweed.odometry.fusion.trajectory import Trajectory, carried_on
from edgeweed.odometry.sensors.step_tracker import FrameFlow

_SILENT_S, _SILENT_PERIODS = 0.25, 2.5
_KNOT_AGO_S, _KNOT_EVERY_S = 1.0, 0.5  # while coasting; it is old enough for a slow source to have covered it
_BACK_FILL_S = (0.8, 0.6, 0.4, 0.3, 0.2, 0.1, 0.0)
_REPORT_LASTS_S, _REPORT_STALE_MM = 0.04, 5.0
_FRAMES_KEPT = 256
_MOVING_MM_S = 100.0
_SLIP_MOST, _SLIP_NONE = 0.03, 0.08
_GRIP_OVER_S, _GRIP_MM, _GRIP_SHARE, _GRIP_SCATTERS = 0.12, 5.0, 0.08, 4.0
_DIRECTION_LOST = (
    "the picture was lost while the robot reversed, and the speed source cannot tell the direction; "
    "it resumes when the ground can be followed again, or stop, disarm, arm, and drive forward"
)


class FusedOdometer:
    def __init__(self, config: Config, source: Odometer) -> None:
        self._source, self._odometry = source, config.odometry
        self._tracks = [CameraTrack(camera, config.odometry) for camera in config.camera]
        self._boom = config.boom
        self._overlaps = overlap_checks(config.camera)
        self._frames: list[deque[tuple[float, float, Placement]]] = [deque(maxlen=_FRAMES_KEPT) for _ in config.camera]
        self._trajectory = Trajectory()
        self._lead: CameraTrack | None = None  # whose picture is followed now
        self._last_lead = self._tracks[0]
        self._source_at_knot: Motion | None = None  # while coasting
        self._offset_mm = self._error_mm = 0.0  # of the forecast from the last knot
        self._breaks, self._flaws = 0, [track.flaw for track in self._tracks]
        self._report, self._report_due_s, self._reported_error_mm = NOT_CHECKED, -math.inf, 0.0
        self._forecast: Motion | None = None  # the last, which the report and the control step both ask for
        self._direction_lost = False
        self._curve = 0.0, 0.0  # the last curvature that a picture showed, and at what distance
        self._coasted = EXACT, 0.0  # the last bound while coasting, and at what distance
        self._wheel_grips = False  # an encoder has counted what the last frames showed
        self._gain = 1.0  # true distance over the source's

    @property
    def epoch(self) -> int:
        return self._source.epoch + self._breaks + sum(track.jumps for track in self._tracks)

    @property
    def seen_forward(self) -> bool | None:
        """The direction, where a camera that is known to face forward clearly shows one."""
        if not (self._lead and self._lead.mounting.faces_forward and self._lead.speed_mm_s > _MOVING_MM_S):
            return None
        return self._trajectory.knots[-1].speed_mm_s > 0

    def trouble(self, now_s: float) -> str | None:
        return self._source.trouble(now_s) or (_DIRECTION_LOST if self._direction_lost else None)

    def assume_forward(self) -> None:
        self._source.assume_forward()
        if self._last_lead.speed_mm_s < _MOVING_MM_S:
            self._direction_lost = False
            for track in self._tracks:
                track.mounting.assume_forward()

    def motion_at(self, host_s: float) -> Motion | None:
        if not (knots := self._trajectory.knots):
            return self._source.motion_at(host_s)
        if host_s < knots[-1].host_s:
            return self._trajectory.between(host_s)
        if self._forecast and self._forecast.host_s == host_s:
            return self._forecast
        if (source := self._source.motion_at(host_s)) is None:
            return None
        if self._lead:
            agreed = self._source.motion_at(knots[-1].host_s) if self._wheel_grips else None
            given = source, self._gain, agreed, self._boom.left_mm if self._boom else 0.0
            motion, self._error_mm = forecast(knots[-1], self._offset_mm, self._lead, *given)
            if source.speed_mm_s < -_MOVING_MM_S < 0 < motion.speed_mm_s and self._odometry.source != "nmea":
                motion = replace(motion, speed_mm_s=source.speed_mm_s)  # a sensor that says reverse is believed
            self._forecast = motion
            return motion
        self._source_at_knot = self._source_at_knot or source
        return carried_on(knots[-1], self._source_at_knot, source, self._gain, self._last_lead.delays.source_s)

    def add(self, flow: FrameFlow) -> None:
        """Each frame of each camera, in order."""
        track, self._forecast, self._report_due_s = self._tracks[flow.camera], None, -math.inf
        step = track.add(flow, self._source.motion_at(flow.exposed_host_s), self._source.epoch)
        self._note_flaws()
        exposed_s, knot = track.history.newest_s - track.delays.camera_s, None
        if track is self._lead and step:
            knot = self._follow(track, exposed_s, step)
        elif self._lead is None and track.can_lead:
            knot = self._take_up(track, exposed_s)
        self._frames[flow.camera].append((flow.exposed_host_s, exposed_s, self._placement(track, knot)))

    def place(self, camera: int, stamp_s: float) -> Placement:
        """For the frame with this stamp, whether or not it has been added yet."""
        track = self._tracks[camera]
        if track.flaw:
            return Placement(None)
        unknown = stamp_s, stamp_s - track.history.held_up_s - track.delays.camera_s, None
        _, exposed_s, placement = next((each for each in reversed(self._frames[camera]) if each[0] == stamp_s), unknown)
        if placement and placement.motion:
            return placement
        now = self._placement(track, self.motion_at(exposed_s))
        return replace(now, scale=placement.scale) if placement else now

    def follow_time(self, now_s: float) -> None:
        """Before each control step, and after the source has had its readings."""
        self._forecast = None
        lead, knots = self._lead, self._trajectory.knots
        silent_s = now_s - lead.flow.arrived_host_s if lead and lead.flow else 0.0
        if lead and silent_s > _SILENT_S and silent_s > _SILENT_PERIODS * lead.history.period_s:
            self._coast()
        is_due = knots and not self._lead and now_s - knots[-1].host_s > _KNOT_AGO_S + _KNOT_EVERY_S
        if is_due and (knot := self.motion_at(now_s - _KNOT_AGO_S)):
            self._trajectory.add(knot)
            self._source_at_knot = self._source.motion_at(knot.host_s)

    def review(self, source_doubt_s: float) -> None:
        """The slower part of the work, which no order waits for. The source's readings may be that much late."""
        for track in self._tracks:
            track.review(self._source, source_doubt_s)
        for overlap in self._overlaps:
            overlap.look([track.flow for track in self._tracks])
        flaws = dict(each for overlap in self._overlaps for each in overlap.verdict)
        for index, track in enumerate(self._tracks):
            track.overlap_flaw = flaws.get(index)
        self._note_flaws()
        if self._odometry.source in ("encoder", "can") and self._odometry.message != "ground":
            self._gain = math.exp(-_wheel_slip(self._last_lead.usual_log_scale))

    def add_position(self, position: Position) -> None:
        """A speed that is rounded can be out by the same share for a whole pass. No other has a use for this."""
        lead, held_s = self._lead, position.host_s - self._odometry.latency_ms / 1000
        if lead and lead.source_rounds and (motion := self.motion_at(held_s - lead.delays.source_s)):
            lead.add_position(position, motion, self.epoch)

    def report(self, now_s: float) -> RigReport:
        """It is made anew only after a frame, when one is overdue or when doubt jumps, which spares most steps."""
        lead, motion, mounting = self._last_lead, self.motion_at(now_s), self._last_lead.mounting
        if now_s < self._report_due_s and self._error_mm < self._reported_error_mm + _REPORT_STALE_MM:
            return self._report
        self._reported_error_mm = self._error_mm
        checks, is_led = tuple(track.check(self._gain) for track in self._tracks), self._lead is not None
        self._report_due_s = now_s + _REPORT_LASTS_S if motion else now_s
        bound = self._bound(lead, motion, is_now=True) if motion else EXACT
        if motion and not is_led and self._trajectory.knots:
            self._coasted = bound, motion.travelled_mm
        elif motion and abs(motion.travelled_mm - self._coasted[1]) < lead.reach_mm:
            # The ground that was seen before the picture was lost is still out by what coasting has missed.
            bound = ErrorBound(*map(max, bound, self._coasted[0]))
        self._report = RigReport(
            checks,
            bound,
            follows_picture=is_led,
            speed_late_s=lead.delays.source_s if lead.knows_delay else None,
            axle_ahead_mm=self._trajectory.knots[-1].axle_ahead_mm if mounting.knows_lever and is_led else None,
            side_slip_rad=mounting.side_slip_rad if mounting.knows_angle and is_led else None,
            source_gain=self._gain,
            turns=tuple(track.turn for track in self._tracks) if self._boom else (),
        )
        return self._report

    def _follow(self, track: CameraTrack, exposed_s: float, step: ToolStep) -> Motion:
        knot, trend, scale = (
            self._trajectory.advance(exposed_s, step, self._gain),
            track.history.trend,
            track.scale * self._gain,
        )
        assert track.flow
        self._offset_mm = trend.offset_mm * scale if trend else 0.0
        knot = replace(
            knot,
            speed_mm_s=trend.speed_mm_s * scale if trend else knot.speed_mm_s,
            accel_mm_s2=trend.accel_mm_s2 * scale if trend else 0.0,
            axle_ahead_mm=track.flow.view.foot_mm[0] - track.mounting.lever_mm,
        )
        self._trajectory.add(knot)
        self._curve = knot.curvature_per_mm, knot.travelled_mm
        self._wheel_grips = self._odometry.source == "encoder" and self._counted_alike(knot, track.history.scatter_mm)
        return knot

    def _counted_alike(self, knot: Motion, scatter_mm: float) -> bool:
        """Whether the source's distance up to this knot is the picture's. That of a wheel that skids is not."""
        knots = self._trajectory.knots
        before = next((each for each in reversed(knots) if each.host_s < knot.host_s - _GRIP_OVER_S), knots[0])
        then, now = self._source.motion_at(before.host_s), self._source.motion_at(knot.host_s)
        if not (then and now):
            return False
        seen_mm, told_mm = knot.travelled_mm - before.travelled_mm, self._gain * (now.travelled_mm - then.travelled_mm)
        return abs(told_mm - seen_mm) < _GRIP_MM + _GRIP_SHARE * abs(seen_mm) + _GRIP_SCATTERS * scatter_mm

    def _take_up(self, track: CameraTrack, exposed_s: float) -> Motion | None:
        """Frames from before this one may still be on their way, so the last second's path is kept as knots."""
        last_s = self._trajectory.knots[-1].host_s if self._trajectory.knots else -math.inf
        path = [self.motion_at(exposed_s - ago_s) for ago_s in _BACK_FILL_S if not ago_s or exposed_s - ago_s > last_s]
        if path[-1]:
            for knot in filter(None, path):
                self._trajectory.add(knot)
            self._lead = self._last_lead = track
            self._breaks += self._direction_lost
            self._offset_mm, self._direction_lost, self._wheel_grips = 0.0, False, False
        return path[-1]

    def _coast(self) -> None:
        assert self._lead
        knot, self._report_due_s = self._trajectory.knots[-1], -math.inf
        self._source_at_knot = source = self._source.motion_at(knot.host_s)
        reversing_unheard = source is not None and knot.speed_mm_s < -_MOVING_MM_S and source.speed_mm_s > 0
        self._direction_lost, self._lead = reversing_unheard and not self._lead.flaw, None

    def _note_flaws(self) -> None:
        if (flaws := [track.flaw for track in self._tracks]) != self._flaws:
            self._breaks += any(new and not old for old, new in zip(self._flaws, flaws, strict=True))
            self._flaws, self._report_due_s = flaws, -math.inf
        if self._lead and not self._lead.can_lead:
            self._coast()

    def _placement(self, track: CameraTrack, motion: Motion | None) -> Placement:
        bound = self._bound(track, motion, is_now=False) if motion else EXACT
        return Placement(motion, track.scale * self._gain, track.turn_rad, bound)

    def _bound(self, track: CameraTrack, motion: Motion, is_now: bool) -> ErrorBound:
        if self._lead:
            return tracked_bound(track, motion, self._error_mm * is_now)
        return coasting_bound(
            track, motion, *self._curve, scale_error=track.untracked_error if is_now else track.scale_error
        )


def compile_fusion() -> None:
    """Its loops compile on first use, which must not fall in a control step."""
    history = TravelHistory()
    history.restart(0.0)
    history.add(1.0, 0.0, 0.0, periods=None)
    ScaleAndDelay().compare(history, 0.5, 0.0, 0.0, changing=False)


def _wheel_slip(log_scale: float) -> float:
    """Slipping wheels and a view that is wider than stated look the same. Of a small difference, each is given half."""
    share = min(max((_SLIP_NONE - abs(log_scale)) / (_SLIP_NONE - _SLIP_MOST), 0.0), 1.0) / 2
    return share * log_scale
