"""Predict past the last frame, and bound the error with which a shot is placed."""

import math

from edgeweed.core.motion import Motion
from edgeweed.core.placement import ErrorBound
from edgeweed.odometry.fusion.camera_track import CameraTrack

_SIGMAS = 3.0
_UNSEEN_ACCEL_MM_S2 = 200.0  # a standard deviation, of what the last readings did not show
_UNSEEN_TURN_RAD_S = 0.012  # the same for a vehicle's rate of turn, which one frame shows about this well
_PLANNED_AHEAD_S = 0.1  # about how long before it lands an edge is fixed
_GENTLE_MM_S2, _TREND_LAG_S, _SHORT_FIT_LAG_S = 1000.0, 0.4, 0.06
_STEADY_MM_S2, _HARDEST_MM_S2, _GROWS_TIMES = 600.0, 5000.0, 5.0
_MOST_OUTVOTED_MM_S = 300.0  # a wild reading must not close more ground than this does
_STILL_MM_S = 15.0
_HELD_UP_SHARE = 0.1  # of a hold-up, that its estimate may be out by
_CURVE_LASTS_MM = 3000.0


def forecast(
    knot: Motion,
    offset_mm: float,
    track: CameraTrack,
    source: Motion,
    gain: float,
    agreed: Motion | None,
    left_mm: float,
) -> tuple[Motion, float]:
    """The motion at the source's moment, and a bound on the error of a shot that is planned from it.

    The picture's trend and the source's speed are weighed by how noisy and how old each is. `agreed` is the source
    at the knot's moment, if it counts distance and has counted what the last frames showed. A section of a boom is
    `left_mm` from the vehicle's middle.
    """
    after_s, trend = source.host_s - knot.host_s, track.history.trend
    seen_mm_s = knot.speed_mm_s + knot.accel_mm_s2 * after_s
    seen_mm_s = seen_mm_s if seen_mm_s * knot.speed_mm_s > 0 else 0.0
    # The picture gives the direction, since many sources cannot.
    sign = -1 if trend and not agreed and knot.speed_mm_s * source.speed_mm_s < 0 else 1
    told_mm_s, told_mm_s2 = sign * gain * source.speed_mm_s, sign * gain * source.accel_mm_s2
    told_age_s = source.predicted_s + track.delays.source_s
    told_var = track.source_noise_mm_s**2 + source.speed_step_mm_s**2 + (_UNSEEN_ACCEL_MM_S2 * told_age_s) ** 2
    told_var += (told_mm_s2 * track.delays.source_s) ** 2 + (left_mm * _UNSEEN_TURN_RAD_S) ** 2
    weight, told_noise_mm_s = 1.0, math.sqrt(told_var)
    if trend:
        seen_var = trend.speed_error_mm_s**2 + (_UNSEEN_ACCEL_MM_S2 * after_s) ** 2 + 1.0
        # The picture's trend is a parabola, which lags the start and the end of hard braking, and then overshoots.
        # With true stamps its fit is short by then, and a source that has not counted the same is later still.
        lag_s = _SHORT_FIT_LAG_S if track.flow and track.flow.stamped and not agreed else _TREND_LAG_S
        seen_var += (lag_s * max(0.0, abs(knot.accel_mm_s2) - _GENTLE_MM_S2)) ** 2
        if agreed:  # so where the two now differ, the speed has changed in a way that the parabola does not show
            missed_var = max(0.0, (told_mm_s - seen_mm_s) ** 2 - 4 * (seen_var + told_var))
            offset_mm *= seen_var / (seen_var + missed_var)
            seen_var += _SIGMAS**2 * missed_var
        else:
            told_var += max(0.0, (told_mm_s - seen_mm_s) ** 2 - 4 * seen_var)
        weight = seen_var / (seen_var + told_var)
    speed_mm_s = seen_mm_s + weight * (told_mm_s - seen_mm_s)
    accel_mm_s2 = (1 - weight) * knot.accel_mm_s2 * bool(seen_mm_s) + weight * told_mm_s2
    told_mm = (told_mm_s - told_mm_s2 * after_s / 2) * after_s
    if agreed:
        told_mm = gain * (source.travelled_mm - agreed.travelled_mm)
    travelled_mm = knot.travelled_mm + offset_mm + (1 - weight) * knot.advance_mm(after_s) + weight * told_mm
    if abs(speed_mm_s) < _STILL_MM_S:
        speed_mm_s = accel_mm_s2 = 0.0
    pose, turn = knot.pose_at(travelled_mm), (knot.curvature_per_mm, knot.axle_ahead_mm)
    error_mm = _SIGMAS * math.sqrt(weight * told_var) * (after_s + _PLANNED_AHEAD_S)
    # A source that is outvoted may yet be right, as it is when the brakes have just gone on.
    outvoted_mm_s = min(abs(told_mm_s - speed_mm_s) - _SIGMAS * told_noise_mm_s, _MOST_OUTVOTED_MM_S)
    error_mm = max(error_mm, outvoted_mm_s * (after_s + _TREND_LAG_S))
    # More acceleration than steady work has may be the first sign of the hardest, or may have ended already.
    brisk_mm_s2 = abs(accel_mm_s2) - _STEADY_MM_S2 - math.sqrt(weight) * told_noise_mm_s / _PLANNED_AHEAD_S
    unseen_mm_s2 = min(max(0.0, _GROWS_TIMES * brisk_mm_s2), _HARDEST_MM_S2)
    unseen_s = _PLANNED_AHEAD_S + weight * told_age_s + (1 - weight) * after_s
    error_mm = math.hypot(error_mm, unseen_mm_s2 * unseen_s**2 / 2)
    return Motion(source.host_s, pose, travelled_mm, speed_mm_s, accel_mm_s2, *turn), error_mm


def tracked_bound(track: CameraTrack, motion: Motion, forecast_mm: float) -> ErrorBound:
    """While a picture gives the path."""
    slip_mm = track.mounting.side_slip_rad * motion.speed_mm_s * _PLANNED_AHEAD_S  # lanes are planned with no slip
    return _bound(track, motion, track.scale_error, forecast_mm, slip_mm)


def coasting_bound(
    track: CameraTrack, motion: Motion, curvature_per_mm: float, curved_at_mm: float, scale_error: float
) -> ErrorBound:
    """While the speed source does.

    A bend that the picture last showed may go on without the source knowing,
    and about another axle than the config states.
    """
    ahead_mm, speed_mm_s = track.ahead_mm, max(abs(motion.speed_mm_s), 200.0)
    noise_mm = _SIGMAS * track.source_noise_mm_s * math.sqrt(0.1 * ahead_mm / speed_mm_s)
    # A late source is carried forward by its own acceleration, and so by its noise.
    late_mm = track.delays.source_s * (
        abs(motion.accel_mm_s2) * _PLANNED_AHEAD_S + 2 * _SIGMAS * track.source_noise_mm_s
    )
    rounding_mm = ahead_mm * motion.speed_step_mm_s / 2 / speed_mm_s
    fading = max(0.0, 1 - abs(motion.travelled_mm - curved_at_mm) / _CURVE_LASTS_MM)
    axle_mm = ahead_mm - track.mounting.lever_mm
    unknown_per_mm = abs(curvature_per_mm - motion.curvature_per_mm) if curvature_per_mm else 0.0
    slide = (
        abs(curvature_per_mm * axle_mm - motion.curvature_per_mm * motion.axle_ahead_mm) if curvature_per_mm else 0.0
    )
    bend_mm = fading * ahead_mm * (unknown_per_mm * ahead_mm / 2 + slide)
    scale_error = max(scale_error, track.untracked_error)
    return _bound(track, motion, scale_error, math.hypot(noise_mm, late_mm, rounding_mm), bend_mm)


def _bound(track: CameraTrack, motion: Motion, scale_error: float, along_mm: float, across_mm: float) -> ErrorBound:
    speed_mm_s, delays, ahead_mm, half_mm = abs(motion.speed_mm_s), track.delays, track.ahead_mm, track.width_mm / 2
    speed_mm_s += abs(motion.accel_mm_s2) * (_PLANNED_AHEAD_S + delays.more_s)  # with a delay, the speed is out too
    held_up_mm = (1 if track.history.hold_up_is_guessed else _HELD_UP_SHARE) * track.history.held_up_s * speed_mm_s
    along_mm = math.hypot(along_mm, scale_error * ahead_mm, track.turn_rad * half_mm, held_up_mm)
    return ErrorBound(  # in tenths, which keeps a recording small
        early_mm=round(math.hypot(along_mm, speed_mm_s * delays.less_s), 1),
        late_mm=round(math.hypot(along_mm, speed_mm_s * delays.more_s), 1),
        across_mm=round(math.hypot(across_mm, scale_error * half_mm, track.turn_rad * ahead_mm), 1),
    )
