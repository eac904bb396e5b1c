"""A simulated drive's summary, in words."""

from collections.abc import Sequence
from typing import Any

_PLAIN = "spray", ["weed"], ["crop"]
_FIXES = {"rtk": "an RTK fix", "float": "a float RTK fix", "dgps": "a DGPS fix", "plain": "a plain fix"}


def weeds_hit_rows(score: dict[str, Any]) -> dict[str, str]:
    """From a `ShotScore`'s summary. The two go together, since the second alone hides the weeds that are left."""
    spared = score["all_weeds"] - score["weeds"] - (untargeted := score.get("weeds_of_no_tool", 0))
    return {
        "All weeds hit": _count(score["all_weeds_hit"], score["all_weeds"])
        + (f"; no tool is set to treat {untargeted}" if untargeted else ""),
        "Reachable weeds hit": _count(score["weeds_hit"], score["weeds"])
        + (f"; {'another' if untargeted else 'the other'} {spared} are too near crop" if spared else ""),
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
        *_aligned(rows),
    ]
    for tool in run["tools"]:
        if len(run["tools"]) > 1 or (tool["kind"], tool["treat"], tool["spare"]) != _PLAIN:
            lines += [_tool_heading(tool), *_aligned(_target_rows(tool) | _ROWS_OF[tool["kind"]](tool), "  ")]
        else:
            lines += _aligned(_dose_rows(tool))
    if field := run.get("field"):
        lines += _aligned(_field_rows(field))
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


def _aligned(rows: dict[str, str], indent: str = "") -> list[str]:
    return [f"{indent + name + ':':<23} {text}" for name, text in rows.items()]


def _tool_heading(tool: dict[str, Any]) -> str:
    treats = "works all the ground" if tool["kind"] == "hoe" else f"treats {', '.join(tool['treat'])}"
    return f"{tool['name']} ({tool['kind']}) {treats}, and spares {', '.join(tool['spare']) or 'nothing'}:"


def _target_rows(tool: dict[str, Any]) -> dict[str, str]:
    verb = "offered" if tool["kind"] == "point" else "hit"
    rows = {
        f"All targets {verb}": _count(tool["all_targets_hit"], tool["all_targets"]),
        f"Reachable {verb}": _count(tool["targets_hit"], tool["targets"]),
    }
    if tool["spare"] not in ([], ["crop"]):
        rows["Spared plants hit"] = _touched(tool["spared_hit"], tool["spared"], tool.get("spared_area_hit_percent"))
    return rows | {"Crop plants hit": _touched(tool["crops_hit"], tool["crops"], tool.get("crop_area_hit_percent"))}


def _touched(hit: int, plants: int, area_percent: float | None) -> str:
    return f"{hit} of {plants}" + _figure(area_percent, " ({:.2f}% of their area)", "")


def _spray_rows(tool: dict[str, Any]) -> dict[str, str]:
    others = {"Other weeds hit": _count(tool["other_weeds_hit"], tool["other_weeds"])} if tool["other_weeds"] else {}
    return others | {"Area treated": f"{tool['area_vs_broadcast']:.1%} of broadcast"} | _dose_rows(tool)


def _dose_rows(tool: dict[str, Any]) -> dict[str, str]:
    if "litres" not in tool:
        return {}
    rows = {"Liquid": f"{tool['litres']:.3g} l"}
    if tool["dose_l_ha"]:
        rate = _figure(tool["rate_l_ha"], ", for a rate of {:g}", "")
        rows["Dose"] = f"{tool['dose_l_ha']:.0f} l/ha on treated ground{rate}"
    if patches := tool["patch_dose_l_ha"]:
        rows["Dose in broad patches"] = f"{patches['min']:.0f} to {patches['max']:.0f} l/ha"
    return rows


def _hoe_rows(tool: dict[str, Any]) -> dict[str, str]:
    shares = {
        "Ground worked": ("worked_percent", "of all that is outside the buffers"),
        "Reachable worked": ("reachable_worked_percent", "of that where a whole blade is clear of them"),
        "Within rows": ("in_row_worked_percent", "of that between two plants"),
    }
    return {name: f"{tool[key]:.1f}% {words}" for name, (key, words) in shares.items() if tool[key] is not None}


def _point_rows(tool: dict[str, Any]) -> dict[str, str]:
    rows = {
        "Offered just once": f"{_count(tool['offered_once'], tool['separate_plants'])} that stand apart; "
        f"{tool['offered_never']} never, {tool['offered_more']} more often",
        "Wrong offers": f"{tool['offers_in_buffers']} in a buffer and {tool['offers_on_no_target']} on no target, "
        f"of {tool['offers']}",
    }
    for name, key, unit in (
        ("Aim off the stem", "stem_error_mm", "mm"),
        ("On lopsided plants", "lopsided_stem_error_mm", "mm"),
        ("Arrival off time", "arrival_error_ms", "ms"),
    ):
        if errors := tool[key]:
            rows[name] = ", ".join(f"{percentile} {value} {unit}" for percentile, value in errors.items())
    if tool["within_bound_percent"] is not None:
        rows["Within stated error"] = f"{tool['within_bound_percent']:.1f}%"
    return rows


_ROWS_OF = {"spray": _spray_rows, "hoe": _hoe_rows, "point": _point_rows}


def _field_rows(field: dict[str, Any]) -> dict[str, str]:
    rows = {}
    if field["fix"]:
        rows["Started at"] = f"{field['start']}, heading {field['heading_deg']:g}, with {_FIXES[field['fix']]}"
    for name, key in (("Treated outside", "outside"), ("Treated in zones", "in_zones")):
        if passed_m2 := field.get(f"passed_{key}_m2"):
            treated = f"{field[f'treated_{key}_m2']:.3g} m2" if field[f"touched_{key}"] else "nothing"
            rows[name] = f"{treated}, of {passed_m2:.3g} m2 passed over"
        elif passed_m2 is not None:
            rows[name] = "not tried; the drive met no such ground"
    if field.get("nearest_to_a_limit_mm") is not None:
        rows["Nearest to a limit"] = f"{field['nearest_to_a_limit_mm']} mm"
    if field.get("treated_twice_percent") is not None:
        rows["Ground treated twice"] = f"{field['treated_twice_percent']:.1f}% of all that was treated"
    return rows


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
