"""The pictures of a run's report. A map holds no text, so that its labels keep their size on a phone."""

import io
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure

from edgeweed.recording.coverage import Coverage
from edgeweed.recording.facts import Facts
from edgeweed.recording.geo import Patches, Shares, weed_share_of_seen

CLEAN, UNSEEN, HELD = "#f5f2e6", "#8a9099", "#f7cf87"
SPRAYED, SPARED, MISSED = "#0d59cc", "#2e9e4f", "#d91a1a"
EXCLUDED, OUTSIDE, BOUNDARY, ZONE = "#cdbcf0", "#dcdcdc", "#111111", "#b0008e"
WEED_RAMP = (CLEAN, "#fd9a44", "#a50026")
_COLUMNS = 500
_PLAN_PX, _PLAN_MARGIN_PX = 1000, 20
_SUBPIXEL_BITS = 4
_LEAST_AROUND_M = 10.0
_LINE_PX, _DOT_PX = 4, 5
_STRIP_PX = 1000, 200
_ZONE_FILL = "#f7d4f0"
_TWICE_OPACITY = 150  # the page lays stripes under a map, which show through here


@dataclass(frozen=True)
class Plan:
    png: bytes
    width_m: float
    height_m: float


def along_the_track(coverage: Coverage) -> Shares:
    """[lane, column] for each layer, in columns of equal length."""
    ends_m = np.append(0, coverage.rows.ends_m)
    edges_m = np.linspace(0, ends_m[-1], min(_COLUMNS, len(ends_m) - 1) + 1)
    shares = {}
    for name, layer_mm in coverage.layers_mm().items():
        totals_mm = [np.interp(edges_m, ends_m, np.append(0, lane_mm.cumsum(dtype=float))) for lane_mm in layer_mm.T]
        shares[name] = (np.diff(totals_mm) / (1000 * edges_m[1])).clip(0, 1)
    return shares


def full_colour(shares: np.ndarray) -> float:
    """The share at which colour is full, in whole percent. Weeds cover little, so a fixed scale would show nothing."""
    return max(0.01, round(float(np.percentile(some, 95)), 2)) if len(some := shares[shares > 0]) else 1.0


def weed_colours(shares: Shares) -> tuple[np.ndarray, float]:
    """RGB from 0 to 1, and the share of weed at the top of the ramp."""
    weed = weed_share_of_seen(shares)
    top = full_colour(weed)
    colours = LinearSegmentedColormap.from_list("weeds", WEED_RAMP)(np.nan_to_num(weed) / top)[..., :3]
    return _tint(colours, {UNSEEN: np.where(np.isnan(weed), 1, shares["unseen"] + shares["blind"])}), top


def bare_colours(shares: Shares) -> np.ndarray:
    return np.broadcast_to(to_rgb(CLEAN), (*shares["counted"].shape, 3))


def spray_colours(shares: Shares) -> np.ndarray:
    held = (shares["unworked"] - shares["unseen"]).clip(0)
    ground = _tint(np.array(to_rgb(CLEAN)), {UNSEEN: shares["unseen"], HELD: held, EXCLUDED: shares["excluded"]})
    marks = {SPRAYED: shares["treated"], SPARED: shares["weed spared"], MISSED: shares["weed missed"]}
    top = full_colour(np.sum(list(marks.values()), axis=0))
    return _tint(ground, {colour: share / top for colour, share in marks.items()})


def _tint(base: np.ndarray, weights: dict[str, np.ndarray]) -> np.ndarray:
    total = np.maximum(1, np.sum(list(weights.values()), axis=0))
    changes = [(weight / total)[..., None] * (np.array(to_rgb(colour)) - base) for colour, weight in weights.items()]
    return (base + np.sum(changes, axis=0)).clip(0, 1)


def track_png(colours: np.ndarray, shares: Shares) -> bytes:
    """A pixel for each lane and column, with the left of the tool at the top."""
    return _png(colours * 255, np.where(shares["passed twice"] > 0.5, _TWICE_OPACITY, 255))


def targets_png(along: np.ndarray, across: np.ndarray) -> bytes:
    """A dot for each target, by its share of the drive and of the tool's width from the left."""
    picture = np.full((*_STRIP_PX[::-1], 3), _rgb(CLEAN), np.uint8)
    _draw_dots(picture, (np.stack([along, across], axis=-1) * _STRIP_PX * (1 << _SUBPIXEL_BITS)).astype(np.int32))
    return _png(picture, np.full(picture.shape[:2], 255))


def plan(
    patches: Patches, colours: np.ndarray, outlines: Mapping[str, list[list[np.ndarray]]], dots_m: np.ndarray
) -> Plan:
    """With north at the top. `outlines` are in degrees."""
    rings_m = {name: [patches.metres(ring) for rings in each for ring in rings] for name, each in outlines.items()}
    low_m, size_m = _plan_frame(patches, [ring for rings in rings_m.values() for ring in rings])
    px_a_m = _PLAN_PX / size_m.max()
    size_px = np.maximum(size_m * px_a_m + 2 * _PLAN_MARGIN_PX, (_PLAN_PX / 2, 0)).astype(int)

    def subpixels(places_m: np.ndarray) -> np.ndarray:
        places_px = (_east_south(places_m) - low_m) * px_a_m + (size_px - size_m * px_a_m) / 2
        return (places_px * (1 << _SUBPIXEL_BITS)).astype(np.int32)

    polygons = subpixels(patches.corners_m)
    boundary, zones = (list(map(subpixels, rings_m.get(name, ()))) for name in ("boundary", "zones"))
    picture = np.full((*size_px[::-1], 3), _rgb(OUTSIDE) if boundary else 255, np.uint8)
    opacity = np.full(size_px[::-1], 255, np.uint8)
    for rings, fill in ((boundary, "#ffffff"), (zones, _ZONE_FILL)):
        cv2.fillPoly(picture, rings, _rgb(fill), cv2.LINE_8, _SUBPIXEL_BITS)
    for index in np.argsort(patches.shares["counted"], kind="stable").tolist():  # the pass that counts is on top
        cv2.fillConvexPoly(picture, polygons[index], (255 * colours[index]).tolist(), cv2.LINE_8, _SUBPIXEL_BITS)
    for polygon in polygons[patches.shares["passed twice"] > 0.5]:
        cv2.fillConvexPoly(opacity, polygon, (_TWICE_OPACITY,), cv2.LINE_8, _SUBPIXEL_BITS)
    for rings, line in ((boundary, BOUNDARY), (zones, ZONE)):
        cv2.polylines(picture, rings, True, _rgb(line), _LINE_PX, cv2.LINE_AA, _SUBPIXEL_BITS)
    _draw_dots(picture, subpixels(dots_m[np.isfinite(dots_m)]))
    return Plan(_png(picture, opacity), *(size_px / px_a_m).tolist())


def _plan_frame(patches: Patches, rings_m: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Its north-west corner and size. It holds the drive, and as much of the field as leaves the drive plain to see."""
    places_m = _east_south(patches.corners_m.ravel())
    low_m, high_m = places_m.min(axis=0), places_m.max(axis=0)
    around_m = max(_LEAST_AROUND_M, (high_m - low_m).max() / 2)
    places_m = np.concatenate([places_m, *map(_east_south, rings_m)]).clip(low_m - around_m, high_m + around_m)
    return places_m.min(axis=0), np.ptp(places_m, axis=0)


def _east_south(places_m: np.ndarray) -> np.ndarray:
    return np.stack([places_m.real, -places_m.imag], axis=-1)


def _draw_dots(picture: np.ndarray, subpixels: np.ndarray) -> None:
    radius = (_DOT_PX if len(subpixels) < _PLAN_PX else 2) << _SUBPIXEL_BITS
    for centre in subpixels.tolist():
        cv2.circle(picture, centre, radius, _rgb(SPRAYED), -1, cv2.LINE_AA, _SUBPIXEL_BITS)


def _rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def _png(rgb: np.ndarray, opacity: np.ndarray) -> bytes:
    return cv2.imencode(".png", np.dstack([rgb[..., ::-1], opacity]).round().astype(np.uint8))[1].tobytes()


def latency_plot(facts: Facts) -> bytes:
    """As narrow as a phone, so that its labels can be read on one."""
    figure = Figure((3.4, 2.4), layout="constrained")
    axes, samples = figure.subplots(), np.array(facts.latency_ms).reshape(-1, 2)
    spells = np.array_split(samples, min(_COLUMNS, max(1, len(samples) // 10)))
    for label, measure, colour in (("worst", np.max, "#d9822b"), ("median", np.median, "#25702c")):
        points = [(spell[:, 0].mean(), measure(spell[:, 1])) for spell in spells]
        axes.plot(*zip(*points, strict=True), color=colour, label=label, marker="." if len(points) < 30 else "")
    axes.set(xlabel="seconds into the run", ylabel="exposure to orders, ms", ylim=(0, 1.1 * samples[:, 1].max() + 1))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(picture := io.BytesIO(), format="png", dpi=220)
    return picture.getvalue()
