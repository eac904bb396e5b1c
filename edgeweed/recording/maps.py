"""A report's maps, with their keys and scales as the page's own text."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from edgeweed.recording import plots
from edgeweed.recording.coverage import Coverage
from edgeweed.recording.geo import Patches, Shares
from edgeweed.recording.markup import picture, tag

_ROUND_STEPS = (1, 2, 5, 10)
_LAST_TICK_SHARE = 0.8  # its label must fit to the right of it
_MOST_PLAN_HEIGHT_REM = 28


def weed_maps(coverage: Coverage, along: Shares, patches: Patches | None) -> list[str]:
    def key(top: float) -> str:
        ramp = f"linear-gradient(90deg, {', '.join(plots.WEED_RAMP)})"
        weedy = f"Weed, from none to {top:.0%}" + (" or more" if top < 1 else "")
        return _key(coverage, {weedy: ramp, "Not seen, so weeds unknown": plots.UNSEEN})

    meaning, parts = "Where weeds were found", []
    if patches:
        colours, top = plots.weed_colours(patches.shares)
        parts += [key(top), _plan(patches, colours, meaning)]
    colours, top = plots.weed_colours(along)
    return [*parts, key(top), _track(coverage, along, colours, meaning)]


def spray_maps(coverage: Coverage, along: Shares, patches: Patches | None, sprayed: str) -> list[str]:
    """`sprayed` is the key's word for treated ground."""
    key = {
        sprayed: plots.SPRAYED,
        "Weed spared beside crop": plots.SPARED,
        "Weed missed": plots.MISSED,
        "No weed": plots.CLEAN,
        "Sprayer off or held": plots.HELD,
        "Not seen": plots.UNSEEN,
    }
    meaning = "What became of the ground"
    plan = [_plan(patches, plots.spray_colours(patches.shares), meaning)] if patches else []
    return [_key(coverage, key), *plan, _track(coverage, along, plots.spray_colours(along), meaning)]


def _key(coverage: Coverage, backgrounds: dict[str, str]) -> str:
    swatches = {name: f'<i style="background: {background}"></i>' for name, background in backgrounds.items()}
    if coverage.totals.passed_again_m2:
        swatches["Passed twice"] = '<i class="twice"></i>'
    entries = (f"<div>{swatch}{tag('span', name)}</div>" for name, swatch in swatches.items())
    return f'<div class="key">{"".join(entries)}</div>'


def _track(coverage: Coverage, along: Shares, colours: np.ndarray, meaning: str) -> str:
    metres = coverage.facts.ground.metres
    ticks = "".join(
        f'<span style="left: {at_m / metres:.2%}">{at_m:,g}\N{NO-BREAK SPACE}m</span>'
        for at_m in MaxNLocator(5, steps=_ROUND_STEPS).tick_values(0, metres)
        if 0 <= at_m <= _LAST_TICK_SHARE * metres
    )
    image = picture(plots.track_png(colours, along), f"{meaning}, along the drive", "map track")
    caption = tag("figcaption", "The drive laid out straight. The left of the boom, lane 0, is at the top.")
    return f'<figure>{image}<div class="ticks">{ticks}</div>{caption}</figure>'


def _plan(patches: Patches, colours: np.ndarray, meaning: str) -> str:
    plan = plots.plan(patches, colours)
    bar_m = np.diff(MaxNLocator(6, steps=_ROUND_STEPS).tick_values(0, plan.width_m))[0]
    scale = f'<div class="scale" style="width: {bar_m / plan.width_m:.2%}">{bar_m:,g}\N{NO-BREAK SPACE}m</div>'
    longitude, latitude = patches.origin_deg
    caption = tag("figcaption", f"North is up. The run began at {latitude:.5f},\N{NO-BREAK SPACE}{longitude:.5f}.")
    widest_rem = max(20, _MOST_PLAN_HEIGHT_REM * plan.width_m / plan.height_m)
    image = picture(plan.png, f"{meaning}, on the field", "map")
    return f'<figure style="max-width: {widest_rem:.0f}rem">{image}{scale}{caption}</figure>'
