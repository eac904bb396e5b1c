"""A report's maps, with their keys and scales as the page's own text."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from edgeweed.recording import plots
from edgeweed.recording.coverage import Coverage
from edgeweed.recording.geo import Patches, Shares
from edgeweed.recording.markup import picture, tag
from edgeweed.recording.targets import Targets
from edgeweed.recording.words import Terms

_ROUND_STEPS = (1, 2, 5, 10)
_LAST_TICK_SHARE = 0.8  # its label must fit to the right of it
_MOST_PLAN_HEIGHT_REM = 28
_OUTLINE_KEY = {"boundary": ("Boundary", plots.BOUNDARY), "zones": ("No-spray zone", plots.ZONE)}
_NO_DOTS = np.empty(0, complex)


def weed_maps(coverage: Coverage, along: Shares, patches: Patches | None) -> list[str]:
    terms = Terms.of(coverage)

    def key(top: float, is_plan: bool) -> str:
        ramp = f"linear-gradient(90deg, {', '.join(plots.WEED_RAMP)})"
        weedy = f"{terms.weed.capitalize()}, from none to {top:.0%}" + (" or more" if top < 1 else "")
        return _key(coverage, {weedy: ramp, f"Not seen, so {terms.weeds} unknown": plots.UNSEEN}, is_plan)

    meaning, parts = f"Where {terms.weeds} were found", []
    if patches:
        colours, top = plots.weed_colours(patches.shares)
        parts += [key(top, is_plan=True), _plan(coverage, patches, colours, meaning)]
    colours, top = plots.weed_colours(along)
    return [*parts, key(top, is_plan=False), _track(coverage, plots.track_png(colours, along), meaning)]


def spray_maps(coverage: Coverage, along: Shares, patches: Patches | None) -> list[str]:
    terms = Terms.of(coverage)
    key = {
        terms.treated.capitalize(): plots.SPRAYED,
        **({f"{terms.weed.capitalize()} spared beside crop": plots.SPARED} if coverage.tool.settings.spare else {}),
        f"{terms.weed.capitalize()} missed": plots.MISSED,
        f"No {terms.weed}": plots.CLEAN,
        f"{terms.machine.capitalize()} off or held": plots.HELD,
        "Not seen": plots.UNSEEN,
        **({"Left on purpose": plots.EXCLUDED} if along["excluded"].any() else {}),
    }
    meaning = "What became of the ground"
    plan = [_plan(coverage, patches, plots.spray_colours(patches.shares), meaning)] if patches else []
    track = _track(coverage, plots.track_png(plots.spray_colours(along), along), meaning)
    return [_key(coverage, key, bool(patches)), *plan, track]


def target_maps(coverage: Coverage, targets: Targets, patches: Patches | None) -> list[str]:
    meaning, across = "Where the targets were", 0.5 - targets.columns["left_mm"] / coverage.tool.settings.width_mm
    plan = [_plan(coverage, patches, plots.bare_colours(patches.shares), meaning, targets.places_m)] if patches else []
    track = _track(coverage, plots.targets_png(targets.along_m / coverage.tool.ground.metres, across), meaning)
    return [_key(coverage, {"Target": plots.SPRAYED, "Ground covered": plots.CLEAN}, bool(patches)), *plan, track]


def _key(coverage: Coverage, backgrounds: dict[str, str], is_plan: bool) -> str:
    lines = [line for name, line in _OUTLINE_KEY.items() if is_plan and name in coverage.facts.outlines]
    swatches = {name: f'<i style="background: {background}"></i>' for name, background in backgrounds.items()}
    swatches |= {name: f'<i style="outline: 3px solid {colour}"></i>' for name, colour in lines}
    if coverage.totals.passed_again_m2:
        swatches["Passed twice"] = '<i class="twice"></i>'
    entries = (f"<div>{swatch}{tag('span', name)}</div>" for name, swatch in swatches.items())
    return f'<div class="key">{"".join(entries)}</div>'


def _track(coverage: Coverage, png: bytes, meaning: str) -> str:
    metres = coverage.tool.ground.metres
    ticks = "".join(
        f'<span style="left: {at_m / metres:.2%}">{at_m:,g}\N{NO-BREAK SPACE}m</span>'
        for at_m in MaxNLocator(5, steps=_ROUND_STEPS).tick_values(0, metres)
        if 0 <= at_m <= _LAST_TICK_SHARE * metres
    )
    image = picture(png, f"{meaning}, along the drive", "map track")
    caption = tag("figcaption", "The drive laid out straight. The left of the boom, lane 0, is at the top.")
    return f'<figure>{image}<div class="ticks">{ticks}</div>{caption}</figure>'


def _plan(
    coverage: Coverage, patches: Patches, colours: np.ndarray, meaning: str, dots_m: np.ndarray = _NO_DOTS
) -> str:
    plan = plots.plan(patches, colours, coverage.facts.outlines, dots_m)
    bar_m = np.diff(MaxNLocator(6, steps=_ROUND_STEPS).tick_values(0, plan.width_m))[0]
    scale = f'<div class="scale" style="width: {bar_m / plan.width_m:.2%}">{bar_m:,g}\N{NO-BREAK SPACE}m</div>'
    longitude, latitude = patches.origin_deg
    where = f"North is up. The run began at {latitude:.5f},\N{NO-BREAK SPACE}{longitude:.5f}."
    coarse = " Each patch of about a square metre has one colour, even where it crosses a line."
    caption = tag("figcaption", where + coarse * (bool(coverage.facts.outlines) and dots_m is _NO_DOTS))
    widest_rem = max(20, _MOST_PLAN_HEIGHT_REM * plan.width_m / plan.height_m)
    image = picture(plan.png, f"{meaning}, on the field", "map")
    return f'<figure style="max-width: {widest_rem:.0f}rem">{image}{scale}{caption}</figure>'
