"""Where the user has touched a photo, that word stands, whatever was learnt from all the other taps."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from edgeweed.datasets.dataset import IGNORED, SOIL
from edgeweed.teach.taps import Tap
from edgeweed.teach.view import View

_TAP_LOGIT = 2.0


def obey_taps(logits: np.ndarray, view: View, answers: Mapping[Tap, bool], reach_patches: float = 1.0) -> None:
    """In place. Around a tap that `logits` get wrong, they are moved until it is right."""
    spread_px = reach_patches * view.patch_px
    reach_px = int(3 * spread_px)
    for tap, is_true in answers.items():
        (x, y), sign = view.pixel(tap), 1 if is_true else -1
        if not tap.radius_px and (lack := _TAP_LOGIT - sign * logits[y, x]) > 0:
            window = np.s_[max(0, y - reach_px) : y + reach_px + 1, max(0, x - reach_px) : x + reach_px + 1]
            ys, xs = np.arange(len(logits))[window[0], None], np.arange(logits.shape[1])[window[1]]
            logits[window] += sign * lack * np.exp(((xs - x) ** 2 + (ys - y) ** 2) / (-2 * spread_px**2))


def brushed_classes(view: View, taps: Sequence[Tap], plant_classes: list[str]) -> np.ndarray:
    """A class map that is IGNORED wherever the brush has not been."""
    brushed = np.full(view.size[::-1], IGNORED, np.uint8)
    for tap in taps:
        if tap.radius_px:
            code = plant_classes.index(tap.name) + 1 if tap.name in plant_classes else SOIL
            cv2.circle(brushed, view.pixel(tap), round(tap.radius_px * view.size[0] / view.source_size[0]), code, -1)
    return brushed
