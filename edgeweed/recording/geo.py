"""Put a run's ground on the earth, from the receiver's positions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeweed.recording.facts import LAYERS, Facts, UntreatedStretch

_EQUATOR_M, _FLATNESS_SQUARED = 6_378_137.0, 0.00669437999014  # WGS 84
_PATCH_M = 1.0
_MAX_SILENCE_S = 2.5
_BEARING_OVER_M = 1.0  # each way


@dataclass(frozen=True)
class Patches:
    """About a metre each way."""

    origin_deg: tuple[float, float]  # longitude and latitude
    corners_m: np.ndarray  # [patch, 4], as east + i north of the origin, anticlockwise
    shares: np.ndarray  # [patch, layer]
    along_m: np.ndarray  # [patch, 2]: the distance driven at its start and end
    lanes: np.ndarray  # [patch, 2]: its first and last


def _metres_a_degree(latitude_deg: float) -> tuple[float, float]:
    """East and north."""
    shrink = 1 - _FLATNESS_SQUARED * math.sin(math.radians(latitude_deg)) ** 2
    radius_m = math.radians(_EQUATOR_M) / math.sqrt(shrink)
    return radius_m * math.cos(math.radians(latitude_deg)), radius_m * (1 - _FLATNESS_SQUARED) / shrink


def place(facts: Facts) -> Patches | None:
    """None without positions. The antenna is taken to stand above the axle's middle."""
    (fix_s, latitudes, longitudes), tool = np.array(facts.positions).reshape(-1, 3).T, facts.config.tool
    rows_mm, ends_m, ends_s = facts.ground()
    if len(fix_s) < 2 or len(ends_m) < 2:
        return None
    fix_s, (east_m, north_m) = fix_s - facts.config.odometry.latency_ms / 1000, _metres_a_degree(latitudes[0])
    fixes_m = ((longitudes - longitudes[0] + 180) % 360 - 180) * east_m + 1j * (latitudes - latitudes[0]) * north_m
    track_m, after = np.interp(ends_s, fix_s, fixes_m), fix_s.searchsorted(ends_s).clip(1, len(fix_s) - 1)
    known = (fix_s[after] - fix_s[after - 1] <= _MAX_SILENCE_S) & (ends_s >= fix_s[0]) & (ends_s <= fix_s[-1])
    chords_m = np.diff([np.interp(ends_m + way * _BEARING_OVER_M, ends_m, track_m) for way in (-1, 1)], axis=0)[0]
    forward = np.exp(1j * np.angle(chords_m))
    tool_m = track_m - forward * facts.config.odometry.axle_ahead_mm / 1000

    # A patch ends at each whole metre, and wherever positions stop or start.
    changes = (np.diff(ends_m // _PATCH_M) != 0) | ~known[1:] | ~known[:-1]
    cuts = np.unique([0, *(np.flatnonzero(changes) + 1), len(ends_m) - 1, *np.flatnonzero(changes & ~known[1:])])
    first, last = cuts[:-1], cuts[1:]
    sums_mm = np.add.reduceat(rows_mm[1:], first, axis=0)
    lengths_m = ends_m[last] - ends_m[first]
    # Ground that passed while the speed was unknown has no rows, so a patch across it would be stretched.
    good = known[first] & known[last] & (np.abs(tool_m[last] - tool_m[first]) < 2 * lengths_m + 0.5)
    first, last, sums_mm, lengths_m = first[good], last[good], sums_mm[good], lengths_m[good]
    if not good.any():
        return None

    corners, shares, lanes = [], [], []
    for group in np.array_split(np.arange(tool.lanes), min(tool.lanes, math.ceil(tool.width_mm / 1000 / _PATCH_M))):
        left_m, right_m = ((tool.width_mm / 2 - edge * tool.lane_width_mm) / 1000 for edge in (group[0], group[-1] + 1))
        ring = (first, right_m), (last, right_m), (last, left_m), (first, left_m)
        corners.append(np.stack([tool_m[row] + 1j * forward[row] * aside_m for row, aside_m in ring], axis=1))
        shares.append(sums_mm[..., group].mean(axis=2) / (1000 * lengths_m[:, None]))
        lanes.append(np.tile(group[[0, -1]], (len(first), 1)))
    along_m = np.tile(np.stack([ends_m[first], ends_m[last]], axis=1), (len(lanes), 1))
    origin = float(longitudes[0]), float(latitudes[0])
    return Patches(origin, np.concatenate(corners), np.concatenate(shares), along_m, np.concatenate(lanes))


def geojson(patches: Patches, stretches: list[UntreatedStretch]) -> dict[str, Any]:
    return {"type": "FeatureCollection", "features": list(_features(patches, stretches))}


def _features(patches: Patches, stretches: list[UntreatedStretch]) -> Iterator[dict[str, Any]]:
    (longitude, latitude), closed = patches.origin_deg, patches.corners_m[:, [0, 1, 2, 3, 0]]
    east_m, north_m = _metres_a_degree(latitude)
    rings = np.stack([longitude + closed.real / east_m, latitude + closed.imag / north_m], axis=-1).round(8).tolist()
    by_metre: dict[int, list[UntreatedStretch]] = {}
    for stretch in stretches:
        for metre in range(int(stretch.start_m) - 1, int(stretch.end_m) + 1):
            by_metre.setdefault(metre, []).append(stretch)
    columns = rings, patches.shares.tolist(), patches.along_m.tolist(), patches.lanes.tolist()
    for ring, shares, (start_m, end_m), (first, last) in zip(*columns, strict=True):
        reasons = {
            each.reason
            for each in by_metre.get(int(start_m), ())
            if each.start_m < end_m and each.end_m > start_m and any(first <= lane <= last for lane in each.lanes)
        }
        percents = {
            f"{name.replace(' ', '_')}_percent": round(100 * share, 2)
            for name, share in zip(LAYERS, shares, strict=True)
        }
        about = {
            "untreated": "; ".join(sorted(reasons)),
            "at_m": round(start_m, 2),
            "first_lane": first,
            "last_lane": last,
        }
        yield {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": percents | about,
        }
