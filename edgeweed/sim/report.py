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
    if said := [f"  {subject}: {words}" for subject, words in run["troubles"].items()]:
        lines += ["The robot said:", *said]
    if corrections := run["self_check"] and run["self_check"]["corrections"]:
        lines += ["It corrected:", *(f"  {each['label']}: {each['measured']:g}" for each in corrections)]
    if run["miss_reasons"]:
        lines += [
            "Reachable weeds missed:",
            *(f"{count:>6}  {reason}" for reason, count in run["miss_reasons"].items()),
        ]
    return "\n".join([*lines, *light_lines(run.get("light", ()))])


def light_table(stretches: Sequence[dict[str, Any]]) -> list[tuple[str, ...]]:
    """A heading and a row for each stretch of light, or nothing."""
    rows = [
        (
            each["name"],
            f"{each['from_m']:g} to {each['to_m']:g}",
            _count(each["all_weeds_hit"], each["all_weeds"]),
            _count(each["weeds_hit"], each["weeds"]),
            _figure(each["crop_area_hit_percent"], "{:.2f}%", "-"),
            _unseen(each["unseen_percent"], each["unseen_by_cause_percent"]),
        )
        for each in stretches
    ]
    return [("light", "metres", "all weeds hit", "reachable", "crop wetted", "ground unseen"), *rows] if rows else []


def light_lines(stretches: Sequence[dict[str, Any]]) -> list[str]:
    rows = light_table(stretches)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def describe_sweep(runs: Sequence[dict[str, Any]]) -> str:
    lines = [f"{'km/h':>6}{'m/s':>7}{'all weeds hit':>15}{'reachable':>11}{'crops hit':>11}{'treated':>9}  most misses"]
    for run in runs:
        of_all, of_reachable = (_figure(run[key], "{:.1f}%", "-") for key in ("all_hit_percent", "hit_percent"))
        hits, cause = f"{of_all:>15}{of_reachable:>11}", run["fault"] or next(iter(run["miss_reasons"]), "")
        speeds = f"{run['speed_km_h']:>6.1f}{run['speed_m_s']:>7.2f}"
        lines.append(f"{speeds}{hits}{run['crops_hit']:>11}{run['area_vs_broadcast']:>9.1%}  {cause}".rstrip())
    for run in runs:
        if "light" in run:
            lines += [f"At {run['speed_km_h']:.1f} km/h:", *light_lines(run["light"])]
    return "\n".join(lines)


def _count(part: int, whole: int) -> str:
    return f"{part} of {whole}" + (f" ({part / whole:.1%})" if whole else "")


def _unseen(percent: float, by_cause: dict[str, float]) -> str:
    if not (causes := {cause: share for cause, share in by_cause.items() if share}):
        return "0.0%"
    named = causes if len(causes) == 1 else [f"{cause} {share:.1f}%" for cause, share in causes.items()]
    return f"{percent:.1f}%: {', '.join(named)}"


def _figure(value: float | None, form: str, otherwise: str) -> str:
    return otherwise if value is None else form.format(value)
