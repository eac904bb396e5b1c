"""All that one camera's pictures say of the motion, held against the speed source."""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

from edgeweed.config.camera import CameraSettings
from edgeweed.config.odometry import OdometrySettings
from edgeweed.core.motion import Motion
from edgeweed.link.nmea import Position
from edgeweed.odometry.estimation.odometer import Odometer
from edgeweed.odometry.fusion import chords
from edgeweed.odometry.fusion.delays import MEASURED_WITHIN_S, UNMEASURED_DELAY_S, Delays, share_out
from edgeweed.odometry.fusion.history import TravelHistory
from edgeweed.odometry.fusion.mounting import MountingCheck
from edgeweed.odometry.fusion.report import CameraCheck, CameraFlaw, CameraTurn
from edgeweed.odometry.fusion.scale_and_delay import LATEST_S, STATED_WITHIN_S, WINDOW_S, Comparison, ScaleAndDelay
from edgeweed.odometry.sensors.step_tracker import CameraStep, FrameFlow

_SIGMAS = 3.0
_UNCHECKED_SHARE = 0.03  # the error that is allowed for in a scale or a distance that no picture checks
_CHANGE_MM_S, _CHANGE_WINDOWS = 80.0, 20
_MOVING_MM = 15.0  # in a window
_PROVING_WINDOWS, _SETTLING_WINDOWS = 2, 10
_JUMP = 0.12  # in the logarithm of the scale; what was mapped before such a jump is forgotten
_MOST_SCALE = 2.0
_DISAGREES_SHARE, _DISAGREES_WINDOWS = 0.35, 5
_USUAL_WINDOWS, _FEWEST_USUAL_WINDOWS = 300, 50
_KNOWN_SCALE_SD = 0.01
_GAP_S, _SPARE_S = 0.25, 0.03
_DRIFTED_SHARE, _DRIFTED_WINDOWS = 0.05, 6  # one wild reading from a slow source can spoil four
_OLDEST_WINDOW_S = 3.0
_PREVIEW_MM = 600.0


class ToolStep(NamedTuple):
    """Of the tool's middle since the last frame, along the heading halfway between."""

    ahead_mm: float
    left_mm: float
    turn_rad: float


class CameraTrack:
    def __init__(self, camera: CameraSettings, odometry: OdometrySettings) -> None:
        self._camera, self.history, self._fit = camera, TravelHistory(), ScaleAndDelay()
        self.mounting = MountingCheck(camera.ahead_mm - odometry.axle_ahead_mm, odometry.source == "nmea")
        self.ahead_mm, self.width_mm = camera.ahead_mm, camera.view_width_mm
        self._has_encoder = odometry.source == "encoder"
        self.flow: FrameFlow | None = None  # the newest
        self.delays, self._chords = Delays(), chords.ChordCheck()
        self.overlap_flaw: CameraFlaw | None = None
        self.jumps = 0  # of the scale, so far
        self._compared_s = -math.inf  # the end of the last window
        self._reviewed_s = -math.inf
        self._speeds_mm_s: deque[float] = deque(maxlen=_CHANGE_WINDOWS)
        self._windows = self._run_windows = 0  # that were compared on the move, in all and since the picture was lost
        self._strikes, self._drifted, self._mismatch = 0, 0, 0.0
        self.usual_log_scale = self._swing_var = 0.0
        self._corrected = 0.0  # in the logarithm of the scale, since the picture was found again
        self._step_share = 0.0  # of the source's speed, that it rounds to
        self._untracked_mm = 0.0
        self._turned_rad, self._turn_breaks = 0.0, 0

    @property
    def is_tracked(self) -> bool:
        return bool(self.flow and self.flow.step)

    @property
    def can_lead(self) -> bool:
        """After the picture was lost, its scale is checked before it is followed again."""
        proven = self._run_windows >= min(self._windows, _PROVING_WINDOWS)
        return self.is_tracked and proven and self.flaw is None

    @property
    def flaw(self) -> CameraFlaw | None:
        if flaw := self.mounting.flaw or self.overlap_flaw:
            return flaw
        if self._strikes >= _DISAGREES_WINDOWS or abs(self._fit.log_scale) > math.log(_MOST_SCALE):
            return CameraFlaw.DISAGREES
        return CameraFlaw.TOO_LATE if self.delays.camera_s > LATEST_S - MEASURED_WITHIN_S else None

    @property
    def scale(self) -> float:
        return math.exp(self._fit.log_scale if self.is_tracked else self.usual_log_scale)

    @property
    def scale_error(self) -> float:
        """A bound, as a share."""
        if not self.is_tracked:
            return self.untracked_error
        unexplained = max(0.0, abs(self._mismatch) - self.source_noise_mm_s / max(self.speed_mm_s, 100.0))
        return math.hypot(max(_SIGMAS * self._fit.scale_sd, self._step_share / 3), unexplained)

    @property
    def untracked_error(self) -> float:
        return math.hypot(_UNCHECKED_SHARE, 2 * math.sqrt(self._swing_var))

    @property
    def reach_mm(self) -> float:
        return self.flow.view.far_mm if self.flow else self.ahead_mm

    @property
    def source_rounds(self) -> bool:
        return self._step_share > 0

    @property
    def source_noise_mm_s(self) -> float:
        return self._fit.noise.rough_mm / WINDOW_S if self._windows else 0.0

    @property
    def speed_mm_s(self) -> float:
        return abs(self.history.trend.speed_mm_s) * self.scale if self.history.trend else 0.0

    @property
    def turn(self) -> CameraTurn | None:
        if not self.is_tracked or self.flaw:
            return None
        return CameraTurn(self.history.newest_s - self.delays.camera_s, self._turned_rad, self._turn_breaks)

    def add(self, flow: FrameFlow, source: Motion | None, source_epoch: int) -> ToolStep | None:
        gap_s, last = flow.exposed_host_s - self.history.newest_s - self.history.held_up_s, self.flow
        if source and gap_s > _GAP_S and abs(source.speed_mm_s) * gap_s > flow.view.length_mm:
            flow = replace(flow, step=None)  # the two cannot overlap, so the ground only looks the same
        was_tracked, self.flow = self.is_tracked, flow
        driven_mm = abs(source.speed_mm_s) * min(gap_s, 1.0) if source else 0.0
        self._untracked_mm = 0.0 if flow.step else self._untracked_mm + driven_mm
        if (step := flow.step) is None:
            self.history.restart(flow.exposed_host_s)
            self._turn_breaks += 1
            if was_tracked and self._windows:
                self._start_again(self.usual_log_scale)
            return None
        self._turned_rad += step.turn_rad
        foot_ahead_mm, foot_left_mm = flow.view.foot_mm
        scale = math.exp(self._fit.log_scale + step.zoom / 2)
        middle_mm = step.ahead_mm + step.turn_rad * foot_left_mm / scale
        self._fit.move(middle_mm, step.zoom, step.zoom_noise)
        self.history.add(
            flow.exposed_host_s,
            middle_mm,
            step.zoom,
            None if flow.stamped or not last else flow.sequence - last.sequence,
            source.speed_mm_s if source and self._has_encoder else 0.0,
        )
        true_step = CameraStep(scale * middle_mm, scale * step.left_mm, step.turn_rad, step.zoom)
        self.mounting.add(true_step, source, source_epoch)
        left_mm = true_step.left_mm + self.turn_rad * true_step.ahead_mm - step.turn_rad * foot_ahead_mm
        return ToolStep(true_step.ahead_mm - self.turn_rad * true_step.left_mm, left_mm, step.turn_rad)

    @property
    def turn_rad(self) -> float:
        """A turned camera and steady side slip look the same. Taking half for each keeps the worst error least."""
        return -self.mounting.angle_rad / 2

    def review(self, source: Odometer, source_doubt_s: float) -> None:
        """Compare the windows that both have now covered."""
        if (newest_s := self.history.newest_s) < self._reviewed_s + WINDOW_S - 0.01:
            return
        self._reviewed_s = newest_s
        # Frames whose times are only guessed would give a wrong delay for good, so they wait until that is settled.
        if self.is_tracked and self.mounting.flaw is not CameraFlaw.TURNED and not self.history.hold_up_is_guessed:
            self._compared_s = max(self._compared_s, newest_s - _OLDEST_WINDOW_S, self.history.rows[0, 0] - LATEST_S)
            while (end_s := self._compared_s + WINDOW_S) + self._wait_s() <= newest_s:
                if (end := source.motion_at(end_s)) and end.predicted_s:
                    break
                self._compared_s = end_s
                if end and (start := source.motion_at(end_s - WINDOW_S)):
                    self._compare(start, end)
            if self._fit.delays_are_stated and self._run_windows > _SETTLING_WINDOWS:
                self._preview(source)
        stated_s = None if self._camera.latency_ms is None else self._camera.latency_s
        if self.flow is None or self.flow.stamped:
            stated_s = 0.0
        self._fit.delays_are_stated = stated_s is not None and source_doubt_s <= STATED_WITHIN_S
        if self.knows_delay or not self.delays.camera_s:
            self.delays = share_out(self._fit.delay_s, self._fit.delay_sd_s, stated_s, source_doubt_s)
        else:  # a delay that was found stays corrected while it is in doubt again
            self.delays = self.delays._replace(less_s=self.delays.camera_s, more_s=UNMEASURED_DELAY_S)

    def add_position(self, position: Position, motion: Motion, epoch: int) -> None:
        if (error := self._chords.add(position, motion, epoch)) is not None:
            self._fit.correct_scale(error, chords.SD)

    def check(self, gain: float) -> CameraCheck:
        knows_scale = self._windows >= _SETTLING_WINDOWS and self._fit.scale_sd < _KNOWN_SCALE_SD
        return CameraCheck(
            flaw=self.flaw,
            untracked_mm=self._untracked_mm,
            stamped=self.flow is None or self.flow.stamped,
            scale=gain * self.scale if knows_scale else None,
            usual_scale=gain * math.exp(self.usual_log_scale)
            if knows_scale and self._windows >= _FEWEST_USUAL_WINDOWS
            else None,
            late_s=self.delays.camera_s if self.knows_delay else None,
            unknown_delay_s=self.delays.unknown_s,
            angle_rad=self.mounting.angle_rad if self.mounting.knows_angle else None,
        )

    @property
    def knows_delay(self) -> bool:
        return self._fit.delay_sd_s <= MEASURED_WITHIN_S

    def _is_changing(self) -> bool:
        speeds_mm_s, trend = [*self._speeds_mm_s, self.speed_mm_s], self.history.trend
        return trend is not None and max(speeds_mm_s) - min(speeds_mm_s) > _CHANGE_MM_S + 6 * trend.speed_error_mm_s

    def _wait_s(self) -> float:
        """A late camera has yet to show what the source has told. At a steady speed, that hardly matters."""
        if self.knows_delay:
            return min(max(0.0, self._fit.delay_s + 6 * self._fit.delay_sd_s) + _SPARE_S, LATEST_S)
        return LATEST_S if self._is_changing() else _SPARE_S

    def _preview(self, source: Odometer) -> None:
        """A fast robot goes metres while windows wait for a camera that may be late, and its scale may drift."""
        if self.speed_mm_s * self._wait_s() < _PREVIEW_MM:
            return
        windows, end_s = [], self._compared_s
        while (end_s := end_s + WINDOW_S) + _SPARE_S <= self.history.newest_s:
            start, end = source.motion_at(end_s - WINDOW_S), source.motion_at(end_s)
            if not (start and end) or end.predicted_s:
                break
            windows.append((end_s, abs(end.travelled_mm - start.travelled_mm), end.speed_step_mm_s * WINDOW_S))
        if windows:
            self._fit.preview(self.history, windows, self._is_changing())

    def _compare(self, start: Motion, end: Motion) -> None:
        if self.history.trend:
            self._speeds_mm_s.append(self.speed_mm_s)
        source_mm, changing = abs(end.travelled_mm - start.travelled_mm), self._is_changing()
        was = self._fit.log_scale
        window = self.history, end.host_s, source_mm, end.speed_step_mm_s * WINDOW_S, changing
        if (found := self._fit.compare(*window)) is None or max(source_mm, found.picture_mm) < _MOVING_MM:
            return
        self._step_share = end.speed_step_mm_s * WINDOW_S / max(source_mm, found.picture_mm)
        self._judge(found)
        if found.picture_mm < _MOVING_MM:
            return
        self._windows, self._run_windows = self._windows + 1, self._run_windows + 1
        if self._run_windows <= _SETTLING_WINDOWS:
            self._settle(found, changing, self._fit.log_scale - was)
        off = self._fit.log_scale - self.usual_log_scale
        self.usual_log_scale += off / min(max(1, self._windows - _SETTLING_WINDOWS), _USUAL_WINDOWS)
        if self._run_windows > _SETTLING_WINDOWS:
            self._swing_var += (off**2 - self._swing_var) / min(self._windows, _USUAL_WINDOWS)

    def _judge(self, found: Comparison) -> None:
        error_mm, larger_mm = found.source_mm - found.picture_mm, max(found.source_mm, found.picture_mm)
        beyond_mm = abs(error_mm) - _SIGMAS * found.sd_mm
        is_wrong = beyond_mm > 0 and abs(error_mm) > _DISAGREES_SHARE * larger_mm
        self._strikes = min(max(self._strikes + (1 if is_wrong else -1), 0), 2 * _DISAGREES_WINDOWS)
        self._mismatch += (math.copysign(max(0.0, beyond_mm), error_mm) / larger_mm - self._mismatch) / 3
        is_off = beyond_mm > 0 and _DRIFTED_SHARE * larger_mm < abs(error_mm) and not is_wrong
        self._drifted = self._drifted + 1 if is_off and error_mm * self._mismatch > 0 else 0
        if self._drifted >= _DRIFTED_WINDOWS:  # the picture's zoom has led the scale astray
            self._start_again(self._fit.log_scale)
            self.jumps += 1

    def _start_again(self, log_scale: float) -> None:
        self._fit.start_again(log_scale)
        self._run_windows, self._strikes, self._drifted, self._mismatch = 0, 0, 0, 0.0

    def _settle(self, found: Comparison, changing: bool, correction: float) -> None:
        """The first windows after the picture was found again may show quite another scale."""
        if not changing and abs(found.source_mm - found.picture_mm) > _SIGMAS * found.sd_mm and self._run_windows == 1:
            self._fit.start_again(self._fit.log_scale, jumped=True)
        self._corrected = correction + self._corrected * (self._run_windows > 1)
        if abs(self._corrected) > _JUMP:
            self.jumps, self._windows, self._corrected, self._swing_var = self.jumps + 1, _PROVING_WINDOWS, 0.0, 0.0
