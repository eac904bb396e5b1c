"""Whether a model is fit to spray, and what to do next, in a grower's words."""

import json
from pathlib import Path

import tomlkit

from edgeweed.core.settings import Settings
from edgeweed.teach.check import Check

RESULT_VERSION = 1
MOST_CROP_AT_RISK, LEAST_WEEDS_FOUND = 0.05, 0.5
_FEWEST_CROP_TAPS = 3  # that were kept out
_MOST_UNSEEN = 0.25
_FIT = "It passed on these photos only. Watch it disarmed in the field, then spray water, before any herbicide."


class Result(Settings):
    version: int = RESULT_VERSION
    model: str  # the file for the robot
    precision: str
    mode: str
    checkpoint: str
    labels: str
    fit: bool
    advice: list[str]
    check: Check
    before: Check | None  # of the model that was improved
    basis: str
    built: str
    config: str

    def as_bytes(self) -> bytes:
        return json.dumps(self.model_dump(), indent=1).encode()


def faults(check: Check, lacks: list[str], undertrained: str | None) -> list[str]:
    """Each reason not to spray, with its mend. With none, the model is fit."""
    found = [f"It has too little to go by, and needs {', '.join(lacks)}."] if lacks else []
    if undertrained:
        found.append(f"It is undertrained: {undertrained}. Start teach with more --minutes.")
    if check.crop_at_risk is None or check.crop_taps < _FEWEST_CROP_TAPS:
        found.append("Too few crop taps could be kept out to check it. Tap five crop leaves on each of five photos.")
    elif check.crop_at_risk > MOST_CROP_AT_RISK:
        found.append(
            f"It would spray too much crop, over {MOST_CROP_AT_RISK:.0%}. Tap crop wherever it is red or yellow, "
            f"above all small and odd plants. Begin with {check.worst[0].photo}."
        )
    if check.unseen > _MOST_UNSEEN:
        found.append(
            f"It cannot trust {check.unseen:.0%} of these pictures, and would not spray there. "
            "Mend the camera's exposure or focus, and take new ones."
        )
    elif check.weeds_found is not None and check.weeds_found < LEAST_WEEDS_FOUND:
        found.append("It misses most weeds. Tap those that are blue or have no colour, of every kind and size.")
    elif check.least_weeds_found is not None and check.least_weeds_found < LEAST_WEEDS_FOUND:
        found.append(
            "It may miss most weeds; the check is too close to call. Tap more weeds, of every kind and size, "
            "above all those that are blue or have no colour."
        )
    return found


def advice(found: list[str], check: Check, before: Check | None, mode: str) -> list[str]:
    words = list(found) or [_FIT]
    if mode == "indirect":
        words.append("No weed was tapped, so it treats everything green that it does not take for crop.")
    if before and None not in (before.crop_at_risk, before.weeds_found):
        words.append(
            f"On the same check, the model that you began with finds {before.weeds_found:.0%} of the weeds, "
            f"with {before.crop_at_risk:.1%} of the crop at risk."
        )
    return words


def basis(check: Check) -> str:
    return (
        f"Estimated from {check.photos} photos and {check.crop_taps + check.weed_taps} plant taps that were kept out "
        "of training. Another field, light or growth stage may differ."
    )


def config_lines(model: Path, mode: str) -> str:
    return tomlkit.dumps({"perception": {"mode": mode, "model": str(model)}})
