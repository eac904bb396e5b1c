"""Where the tool was at the end of each row of ground, by the receiver or by the wheels."""

import math
from dataclasses import dataclass

import numpy as np

from edgeweed.recording.facts import Facts
from edgeweed.recording.ground_rows import GroundRows

_EQUATOR_M, _FLATNESS_SQUARED = 6_378_137.0, 0.00669437999014  # WGS 84
_MAX_SILENCE_S = 2.5
_BEARING_OVER_M = 1.0  # each way
_LEAST_REVERSE_M = 0.1


@dataclass(frozen=True)
class Track:
    """Each array has one value for each row."""

    tool_m: np.ndarray  # the tool's middle, as east + i north
    forward: np.ndarray  # a unit vector
    known: np.ndarray
    legs: np.ndarray  # numbered from 0. Within a leg, each row lies just ahead of the last
    origin_deg: tuple[float, float] = (0.0, 0.0)  # longitude and latitude


def metres_a_degree(latitude_deg: float) -> tuple[float, float]:
    """East and north."""
    shrink = 1 - _FLATNESS_SQUARED * math.sin(math.radians(latitude_deg)) ** 2
    radius_m = math.radians(_EQUATOR_M) / math.sqrt(shrink)
    return radius_m * math.cos(math.radians(latitude_deg)), radius_m * (1 - _FLATNESS_SQUARED) / shrink


def odometry_track(facts: Facts, rows: GroundRows) -> Track:
    """A straight line, which steps back where the robot reversed. Odometry's turns drift too much to find a pass."""
    unix_s, x_m, y_m, heading_rad = np.array(facts.poses).reshape(-1, 4).T
    backed_m = np.zeros_like(rows.ends_m)
    if len(unix_s) > 1 and len(backed_m) > 1:
        steps_m = (np.diff(x_m + 1j * y_m) * np.exp(-1j * heading_rad[1:])).real
        net_m, backward_m = (
            np.diff(np.interp(rows.ends_host_s + facts.unix_from_host_s, unix_s, np.append(0, each_m.cumsum())))
            for each_m in (steps_m, -steps_m.clip(max=0))
        )
        # Jitter at rest adds up to a distance backward, and rows past the last pose seem not to advance.
        backed_m[1:] = np.minimum(backward_m, rows.lengths_m[1:] - net_m)
    has_backed = backed_m > _LEAST_REVERSE_M
    tool_m = (rows.ends_m - np.cumsum(backed_m * has_backed)).astype(complex)
    return Track(tool_m, np.ones_like(tool_m), np.ones_like(has_backed), has_backed.cumsum())


def gnss_track(facts: Facts, rows: GroundRows, by_odometry: Track, behind_mm: float) -> Track | None:
    """None without positions. The tool is `behind_mm` behind the first."""
    (fix_s, latitudes, longitudes), odometry = np.array(facts.positions).reshape(-1, 3).T, facts.config.odometry
    ends_m, ends_s = rows.ends_m, rows.ends_host_s
    if len(fix_s) < 2 or len(ends_m) < 2:
        return None
    fix_s, (east_m, north_m) = fix_s - odometry.latency_ms / 1000, metres_a_degree(latitudes[0])
    fixes_m = ((longitudes - longitudes[0] + 180) % 360 - 180) * east_m + 1j * (latitudes - latitudes[0]) * north_m
    antenna_m, after = np.interp(ends_s, fix_s, fixes_m), fix_s.searchsorted(ends_s).clip(1, len(fix_s) - 1)
    known = (fix_s[after] - fix_s[after - 1] <= _MAX_SILENCE_S) & (ends_s >= fix_s[0]) & (ends_s <= fix_s[-1])

    # Ground that passed while the speed was unknown has no rows, so the position jumps there.
    jumps = np.abs(np.diff(antenna_m)) > 2 * rows.lengths_m[1:] + 0.5
    legs = np.append(0, np.cumsum(jumps | (np.diff(by_odometry.legs) > 0) | ~known[1:] | ~known[:-1]))
    leg_m = ends_m[legs.searchsorted(legs)], ends_m[legs.searchsorted(legs, "right") - 1]
    behind_m, ahead_m = (np.interp((ends_m + way * _BEARING_OVER_M).clip(*leg_m), ends_m, antenna_m) for way in (-1, 1))
    forward = np.exp(1j * np.angle(ahead_m - behind_m))
    tool_m, origin_deg = (
        antenna_m - forward * (complex(*odometry.antenna_mm) + behind_mm) / 1000,
        (float(longitudes[0]), float(latitudes[0])),
    )
    return Track(tool_m, forward, known & (ahead_m != behind_m), legs, origin_deg)
