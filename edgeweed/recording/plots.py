"""The pictures of a run's report."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from edgeweed.recording.facts import Facts
from edgeweed.recording.geo import Patches

_COLUMNS = 500
_WEEDS = "YlOrRd"
_SOIL = np.array([0.96, 0.95, 0.9])
_APPLIED = {"treated": (0.05, 0.35, 0.8), "weed left": (0.85, 0.1, 0.1), "unseen": (0.45, 0.45, 0.45)}


def _png(figure: Figure) -> bytes:
    figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    return picture.getvalue()


def _along_the_track(facts: Facts) -> np.ndarray:
    """[layer, lane, column] as shares, in columns of equal length."""
    rows_mm, ends_m, _ = facts.ground()
    edges_m = np.linspace(0, facts.metres, min(_COLUMNS, len(ends_m)) + 1)
    totals_mm = rows_mm.reshape(len(ends_m), -1).cumsum(axis=0, dtype=float).T
    columns_mm = np.diff([np.interp(edges_m, [0, *ends_m], np.append(0, total_mm)) for total_mm in totals_mm])
    return columns_mm.reshape(*rows_mm.shape[1:], -1) / (1000 * edges_m[1])


def _full_colour(shares: np.ndarray) -> float:
    """The share at which colour is full. Weeds cover little, so a fixed scale would show nothing."""
    return max(0.01, float(np.percentile(shares[shares > 0], 95))) if shares.any() else 1.0


def _blend(shares: np.ndarray) -> np.ndarray:
    """[..., treated, weed left and unseen] to colours."""
    weights = shares / _full_colour(shares[..., :2])
    weights[..., 2] = shares[..., 2]
    weights /= np.maximum(1, weights.sum(axis=-1, keepdims=True))
    return (_SOIL + weights @ (np.array(list(_APPLIED.values())) - _SOIL)).clip(0, 1)


def _frame(facts: Facts, patches: Patches | None) -> tuple[Figure, Axes, Axes | None]:
    span_m = (np.ptp(patches.corners_m.imag) + 1) / (np.ptp(patches.corners_m.real) + 1) if patches else 0.0
    heights = [2.0, *([float(np.clip(9 * span_m, 1.5, 6))] if patches else [])]
    figure = Figure((11, sum(heights) + 0.7 * len(heights)), layout="constrained")
    track, *plan = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    track.set(xlabel="metres driven", ylabel="lane")
    track.yaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    if patches:
        longitude, latitude = patches.origin_deg
        plan[0].set(xlabel=f"metres east of {latitude:.6f}, {longitude:.6f}", ylabel="metres north")
        plan[0].set_aspect("equal", "datalim")
    return figure, track, plan[0] if plan else None


def _draw_plan(plan: Axes, patches: Patches, **looks: object) -> None:
    corners = np.stack([patches.corners_m.real, patches.corners_m.imag], axis=-1)
    plan.add_collection(PolyCollection(list(corners), edgecolors="face", linewidths=0.8, **looks))  # type: ignore[arg-type]
    plan.autoscale_view()


def _extent(facts: Facts) -> tuple[float, float, float, float]:
    return 0, facts.metres, facts.config.tool.lanes - 0.5, -0.5


def weed_map(facts: Facts, patches: Patches | None) -> bytes:
    (figure, track, plan), percent = _frame(facts, patches), 100 * _along_the_track(facts)[0]
    top = 100 * _full_colour(percent / 100)
    shown = track.imshow(percent, _WEEDS, vmin=0, vmax=top, aspect="auto", extent=_extent(facts), interpolation="none")
    figure.colorbar(shown, ax=track, label="weed cells, %", pad=0.01)
    if plan and patches:
        top = 100 * _full_colour(patches.shares[:, 0])
        _draw_plan(plan, patches, array=100 * patches.shares[:, 0], cmap=_WEEDS, clim=(0, top))
        figure.colorbar(plan.collections[0], ax=plan, label="weed cells, %", pad=0.01)
    return _png(figure)


def applied_map(facts: Facts, patches: Patches | None) -> bytes:
    figure, track, plan = _frame(facts, patches)
    colours = _blend(np.moveaxis(_along_the_track(facts)[1:], 0, -1))
    track.imshow(colours, aspect="auto", extent=_extent(facts), interpolation="none")
    if plan and patches:
        _draw_plan(plan, patches, facecolors=_blend(patches.shares[:, 1:]))
    keys = [Patch(color=colour, label=name) for name, colour in _APPLIED.items()]
    figure.legend(handles=keys, loc="outside upper left", ncols=len(keys), frameon=False)
    return _png(figure)


def latency_plot(facts: Facts) -> bytes:
    figure = Figure((11, 3.4), layout="constrained")
    over_time, by_stage = figure.subplots(1, 2, width_ratios=(3, 2))
    samples = np.array(facts.latency_ms).reshape(-1, 2)
    spells = np.array_split(samples, min(_COLUMNS, max(1, len(samples) // 10)))
    for label, measure, colour in (("worst", np.max, "#d9822b"), ("median", np.median, "#25702c")):
        points = [(spell[:, 0].mean(), measure(spell[:, 1])) for spell in spells]
        over_time.plot(*zip(*points, strict=True), color=colour, label=label, marker="." if len(points) < 30 else "")
    over_time.set(xlabel="seconds into the run", ylabel="exposure to orders, ms", ylim=(0, None))
    stages = facts.profile.summary_ms()
    for percentile, colour in (("p99", "#a9cf9b"), ("p50", "#25702c")):
        by_stage.barh(list(stages), [stage[percentile] for stage in stages.values()], color=colour, label=percentile)
    by_stage.set(xlabel="ms")
    by_stage.invert_yaxis()
    for axes in (over_time, by_stage):
        axes.legend()
    return _png(figure)
