"""Each step's result, in words."""

from typing import Any

from edgeweed.calibrate.check_picture import side_text

Result = dict[str, Any]
_AFTER_TIMING = """\
To check, make the copy with mode = "green" again from the corrected config, and shoot once more.
If the error has doubled, the signs were swapped."""


def camera_text(result: Result) -> str:
    lines = [
        "Residual on the ground: {residual_mm:.2f} mm, over {flat_photos} flat photos.",
        "Residual of the lens: {residual_px:.2f} pixels, over {photos} photos.",
        "Standard error at the worst spot in the view: {doubt_mm:.1f} mm. Your tape's error adds to that.",
        "Check these by eye and tape: the lens is {height_mm:.0f} mm up, and sees {view_width_mm:.0f} mm across.",
        "It is tilted by {tilt_deg:.1f} degrees, and turned {turn_deg:+.1f} degrees from forward (left is +).",
        "The picture's centre is {ahead_mm:.0f} mm ahead of the tool; sideways, in mm: {side}.",
    ]
    if result["unseen_share"]:
        lines.append("{unseen_share:.0%} of the picture is too near the horizon or the lens's rim, and is not used.")
    lines.append("Look at {check_picture}")
    return _with_changes("\n".join(lines).format(**result, side=side_text(result["left_mm"])), result)


def encoder_text(result: Result) -> str:
    return _with_changes(
        "{counts:.0f} counts in {distance_m:g} m make {counts_per_m} a metre.".format(**result), result
    )


def delay_text(result: Result) -> str:
    text = "The camera is {latency_ms:.0f} ms late, with a standard error of {doubt_ms:.1f} ms, over {edges} edges."
    if result["own_stamps"]:
        text += "\nIts driver stamps its frames, so latency_ms is not used; the timing step takes up what is left."
    elif not result["changes"]:
        text += "\nTo use that, set it as the camera's latency_ms, or give --save."
    return _with_changes(text.format(**result), result)


def lanes_text(result: Result) -> str:
    lines = [
        "Camera {camera} is the right way round, and puts the card within {off_mm} mm of its place.".format(**each)
        for each in result["cameras"]
        if not each["fault"]
    ]
    if not (by_tool := result["nozzles_by_tool"]):
        lines.append("The config has no board, so the valves were not checked.")
    elif all(nozzles == list(range(1, len(nozzles) + 1)) for nozzles in by_tool.values()):
        lines.append("The valves are wired in order.")
    lines += [f"WRONG: {fault}" for fault in result["faults"]]
    if result["needs_lane_check"]:
        lines.append("The robot will not arm with a real board until this check has passed in full.")
    return "\n".join(lines)


def timing_text(result: Result) -> str:
    distance_mm, late_ms = result["distance_mm"], result["late_ms"]
    text = (
        f"Shots land {abs(distance_mm):.1f} mm {'past' if distance_mm > 0 else 'short of'} their targets at any speed, "
        f"and {abs(late_ms):.1f} ms {'late' if late_ms > 0 else 'early'}."
    )
    if result["late_doubt_ms"] is not None:
        text += " Standard errors: {distance_doubt_mm:.1f} mm and {late_doubt_ms:.1f} ms.".format(**result)
    return _with_changes(text, result) + "\n" + _AFTER_TIMING


def _with_changes(text: str, result: Result) -> str:
    lines = [
        text,
        f"Saved {result['file']}",
        "The config now has:" if result["changes"] else "The config is unchanged.",
    ]
    for change in result["changes"]:
        was = "" if change["was"] is None else f" (it was {change['was']})"
        lines.append(f"  [{change['table']}] {change['key']} = {change['now']}{was}")
    return "\n".join(lines)
