"""The pictures of a run's report. A map holds no text, so that its labels keep their size on a phone."""

import io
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
WEED_RAMP = (CLEAN, "#fd9a44", "#a50026")
_COLUMNS = 500
_PLAN_PX, _PLAN_MARGIN_PX = 1000, 20
_SUBPIXEL_BITS = 4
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
    return _tint(colours, {UNSEEN: np.where(np.isnan(weed), 1, shares["unseen"])}), top


def spray_colours(shares: Shares) -> np.ndarray:
    held = (shares["unworked"] - shares["unseen"]).clip(0)
    ground = _tint(np.array(to_rgb(CLEAN)), {UNSEEN: shares["unseen"], HELD: held})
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


def plan(patches: Patches, colours: np.ndarray) -> Plan:
    """With north at the top."""
    corners_m = np.stack([patches.corners_m.real, -patches.corners_m.imag], axis=-1)
    corners_m -= corners_m.min(axis=(0, 1))
    px_a_m = _PLAN_PX / corners_m.max()
    corners_px = corners_m * px_a_m
    size_px = np.maximum(corners_px.max(axis=(0, 1)) + 2 * _PLAN_MARGIN_PX, (_PLAN_PX / 2, 0)).astype(int)
    corners_px += (size_px - corners_px.max(axis=(0, 1))) / 2
    polygons = (corners_px * (1 << _SUBPIXEL_BITS)).astype(np.int32)
    picture, opacity = np.full((*size_px[::-1], 3), 255, np.uint8), np.full(size_px[::-1], 255, np.uint8)
    for index in np.argsort(patches.shares["counted"], kind="stable").tolist():  # the pass that counts is on top
        cv2.fillConvexPoly(picture, polygons[index], (255 * colours[index]).tolist(), cv2.LINE_8, _SUBPIXEL_BITS)
    for polygon in polygons[patches.shares["passed twice"] > 0.5]:
        cv2.fillConvexPoly(opacity, polygon, (_TWICE_OPACITY,), cv2.LINE_8, _SUBPIXEL_BITS)
    return Plan(_png(picture, opacity), *(size_px / px_a_m).tolist())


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
