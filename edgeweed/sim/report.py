"""A simulated drive's summary, in words."""

from collections.abc import Sequence
from typing import Any


def weeds_hit_rows(score: dict[str, Any]) -> dict[str, str]:
    """From a `ShotScore`'s summary. The two go together, since the second alone hides the weeds that are left."""
    spared = score["all_weeds"] - score["weeds"]
    return {
        "All weeds hit": _count(score["all_weeds_hit"], score["all_weeds"]),
        "Reachable weeds hit": _count(score["weeds_hit"], score["weeds"])
        + (f"; the other {spared} are too near crop" if spared else ""),
    }


def describe(run: dict[str, Any]) -> str:
    ideal = _figure(run["area_vs_ideal"], ", {} times the ideal", "")
    rows = {
        **weeds_hit_rows(run),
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
        lines += [
            "Reachable weeds missed:",
            *(f"{count:>6}  {reason}" for reason, count in run["miss_reasons"].items()),
        ]
    return "\n".join(lines)


def describe_sweep(runs: Sequence[dict[str, Any]]) -> str:
    lines = [f"{'km/h':>6}{'m/s':>7}{'all weeds hit':>15}{'reachable':>11}{'crops hit':>11}{'treated':>9}  most misses"]
    for run in runs:
        of_all, of_reachable = (_figure(run[key], "{:.1f}%", "-") for key in ("all_hit_percent", "hit_percent"))
        hits, cause = f"{of_all:>15}{of_reachable:>11}", run["fault"] or next(iter(run["miss_reasons"]), "")
        speeds = f"{run['speed_km_h']:>6.1f}{run['speed_m_s']:>7.2f}"
        lines.append(f"{speeds}{hits}{run['crops_hit']:>11}{run['area_vs_broadcast']:>9.1%}  {cause}".rstrip())
    return "\n".join(lines)


def _count(part: int, whole: int) -> str:
    return f"{part} of {whole}" + (f" ({part / whole:.1%})" if whole else "")


def _figure(value: float | None, form: str, otherwise: str) -> str:
    return otherwise if value is None else form.format(value)
