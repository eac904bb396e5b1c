"""Put a run's ground on the earth, in patches of about a square metre."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeweed.recording.coverage import Coverage
from edgeweed.recording.stretches import UntreatedStretch
from edgeweed.recording.targets import Targets
from edgeweed.recording.track import metres_a_degree

_PATCH_M = 1.0
_LEAST_SEEN_SHARE = 0.1

Shares = dict[str, np.ndarray]  # by layer


@dataclass(frozen=True)
class Patches:
    origin_deg: tuple[float, float]  # longitude and latitude
    corners_m: np.ndarray  # [patch, 4], as east + i north of the origin, anticlockwise
    shares: Shares
    along_m: np.ndarray  # [patch, 2]: the distance driven at its start and end
    lanes: np.ndarray  # [patch, 2]: its first and last

    def degrees(self, places_m: np.ndarray) -> np.ndarray:
        """With longitude and latitude along a new last axis."""
        east_north_m = np.stack([places_m.real, places_m.imag], axis=-1)
        return (self.origin_deg + east_north_m / metres_a_degree(self.origin_deg[1])).round(8)

    def metres(self, places_deg: np.ndarray) -> np.ndarray:
        return ((places_deg - self.origin_deg + 180) % 360 - 180) * metres_a_degree(self.origin_deg[1]) @ (1, 1j)


def weed_share_of_seen(shares: Shares) -> np.ndarray:
    """NaN where too little was seen to say."""
    seen = 1 - shares["unseen"] - shares["blind"]
    return (shares["weed"] / np.where(seen < _LEAST_SEEN_SHARE, np.nan, seen)).clip(0, 1)


def place(coverage: Coverage) -> Patches | None:
    """None without positions."""
    track, ends_m, tool = coverage.track, coverage.rows.ends_m, coverage.tool.settings
    if track is None:
        return None
    # A patch ends at each whole metre and with each leg.
    leg_ends, metre_starts = np.flatnonzero(np.diff(track.legs)), np.flatnonzero(np.diff(ends_m // _PATCH_M)) + 1
    cuts = np.unique([0, *metre_starts, *leg_ends, *(leg_ends + 1), len(ends_m) - 1])
    good = track.known[cuts[:-1]] & (np.diff(track.legs[cuts]) == 0)
    if not good.any():
        return None
    first, last = cuts[:-1][good], cuts[1:][good]
    groups = np.array_split(np.arange(tool.lanes), min(tool.lanes, math.ceil(tool.width_mm / 1000 / _PATCH_M)))

    shares, lengths_mm = {}, 1000 * (ends_m[last] - ends_m[first])
    for name, layer_mm in coverage.layers_mm().items():
        sums_mm = np.add.reduceat(layer_mm[1:], cuts[:-1], axis=0)[good]
        shares[name] = np.concatenate([sums_mm[:, group].mean(axis=1) / lengths_mm for group in groups]).clip(0, 1)
    corners, lanes = [], []
    for group in groups:
        left_m, right_m = ((tool.width_mm / 2 - edge * tool.lane_width_mm) / 1000 for edge in (group[0], group[-1] + 1))
        ring = (first, right_m), (last, right_m), (last, left_m), (first, left_m)
        corners.append(np.stack([track.tool_m[row] + 1j * track.forward[row] * side_m for row, side_m in ring], axis=1))
        lanes.append(np.tile(group[[0, -1]], (len(first), 1)))
    along_m = np.tile(np.stack([ends_m[first], ends_m[last]], axis=1), (len(groups), 1))
    return Patches(track.origin_deg, np.concatenate(corners), shares, along_m, np.concatenate(lanes))


def _percents(shares: Shares, with_excluded: bool) -> Iterator[dict[str, float | None]]:
    """For each patch. Unseen ground has null for its weeds, since 0 would call it clean."""
    of_seen, layers = weed_share_of_seen(shares), ("weed", "weed left", "weed spared", "weed missed")
    weed, left, spared, missed = (np.where(np.isnan(of_seen), np.nan, shares[name]) for name in layers)
    columns = {
        "weed_percent": weed,
        "weed_of_seen_percent": of_seen,
        "treated_percent": shares["treated"],
        "weed_left_percent": left,
        "weed_spared_percent": spared,
        "weed_missed_percent": missed,
        "unseen_percent": shares["unseen"],
        "unworked_percent": shares["unworked"],
        "passed_twice_percent": shares["passed twice"],
    } | ({"excluded_percent": shares["excluded"]} if with_excluded else {})
    for row in np.transpose(list(columns.values())).tolist():
        yield {name: None if math.isnan(x) else round(100 * x, 2) for name, x in zip(columns, row, strict=True)}


def patch_features(patches: Patches, coverage: Coverage) -> Iterator[dict[str, Any]]:
    """Where the file can hold nothing but one spray's patches, they do not say what they are."""
    facts, rings = coverage.facts, patches.degrees(patches.corners_m[:, [0, 1, 2, 3, 0]]).tolist()
    is_all = facts.is_plain and not facts.config.field and not patches.shares["excluded"].any()
    whose = {} if is_all else {"layer": "ground", "tool": coverage.tool.settings.name}
    by_metre: dict[int, list[UntreatedStretch]] = {}
    for stretch in coverage.tool.left.stretches:
        for metre in range(int(stretch.start_m) - 1, int(stretch.end_m) + 1):
            by_metre.setdefault(metre, []).append(stretch)
    columns = rings, _percents(patches.shares, not is_all), patches.along_m.tolist(), patches.lanes.tolist()
    for ring, percents, (start_m, end_m), (first, last) in zip(*columns, strict=True):
        reasons = {
            each.reason
            for each in by_metre.get(int(start_m), ())
            if each.start_m < end_m and each.end_m > start_m and any(first <= lane <= last for lane in each.lanes)
        }
        about = {
            "untreated": "; ".join(sorted(reasons)),
            "at_m": round(start_m, 2),
            "first_lane": first,
            "last_lane": last,
            "dry_run": facts.is_dry_run,
        }
        yield _feature("Polygon", [ring], whose | percents | about)


def target_features(targets: Targets, coverage: Coverage, patches: Patches) -> Iterator[dict[str, Any]]:
    whose, columns = {"layer": "target", "tool": coverage.tool.settings.name}, targets.columns
    for index in np.flatnonzero(np.isfinite(targets.places_m)).tolist():
        about = {
            "target_id": int(columns["id"][index]),
            "class": targets.classes[index],
            "area_mm2": round(columns["area_mm2"][index]),
            "at_m": round(float(targets.along_m[index]), 2),
        }
        yield _feature("Point", patches.degrees(targets.places_m[index]).tolist(), whose | about)


def outline_features(outlines: Mapping[str, list[list[np.ndarray]]]) -> Iterator[dict[str, Any]]:
    for name, polygons in outlines.items():
        for rings in polygons:
            yield _feature("Polygon", [ring.tolist() for ring in rings], {"layer": name.removesuffix("s")})


def _feature(kind: str, coordinates: list[Any], properties: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}
