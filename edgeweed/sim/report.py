"""A simulated drive's summary, in words."""

from collections.abc import Sequence
from typing import Any


def describe(run: dict[str, Any]) -> str:
    share, ideal = (
        _figure(run["hit_percent"], " ({:.1f}%)", ""),
        _figure(run["area_vs_ideal"], ", {} times the ideal", ""),
    )
    rows = {
        "Reachable weeds hit": f"{run['weeds_hit']} of {run['weeds']}{share}",
        "Weeds in crop buffers": f"{run['weeds_in_crop_buffers']}, which are not counted",
        "Crop plants hit": f"{run['crops_hit']} of {run['crops']}"
        + _figure(run["crop_area_hit_percent"], " ({:.2f}% of the crop's area)", ""),
        "Area treated": f"{run['area_vs_broadcast']:.1%} of broadcast{ideal}",
    }
    if placement := run["placement_mm"]:
        rows["Edges off their plan"] = ", ".join(f"{name} {mm} mm" for name, mm in placement.items())
    if run["centring_p95_mm"] is not None:
        rows["Shots off weed centres"] = f"p95 {run['centring_p95_mm']} mm"
    if run["weeds_hit_twice"]:
        rows["Weeds treated twice"] = run["weeds_hit_twice"]
    if run["fault"]:
        rows["FAULT"] = run["fault"]
    lines = [
        f"Drove {run['metres']:g} m at {run['speed_m_s']:g} m/s ({run['speed_km_h']:g} km/h). "
        f"This robot's top speed is {run['top_speed_m_s']:g} m/s.",
        *(f"{name + ':':<24}{text}" for name, text in rows.items()),
    ]
    if run["miss_reasons"]:
        lines += ["Misses:", *(f"{count:>6}  {reason}" for reason, count in run["miss_reasons"].items())]
    return "\n".join(lines)


def describe_sweep(runs: Sequence[dict[str, Any]]) -> str:
    lines = [f"{'km/h':>6}{'m/s':>7}{'weeds hit':>11}{'crops hit':>11}{'treated':>9}  most misses"]
    for run in runs:
        hit, cause = _figure(run["hit_percent"], "{:.1f}%", "-"), run["fault"] or next(iter(run["miss_reasons"]), "")
        speeds = f"{run['speed_km_h']:>6.1f}{run['speed_m_s']:>7.2f}"
        lines.append(f"{speeds}{hit:>11}{run['crops_hit']:>11}{run['area_vs_broadcast']:>9.1%}  {cause}".rstrip())
    return "\n".join(lines)


def _figure(value: float | None, form: str, otherwise: str) -> str:
    return otherwise if value is None else form.format(value)
