"""A simulated user, who taps where the true masks say."""

from collections.abc import Mapping

import cv2
import numpy as np

NAMES = ("soil", "crop", "weed")  # by the values of a true mask
_TAPS_A_PHOTO = {"crop": 5, "weed": 6, "soil": 4}


def simulate_taps(masks: Mapping[str, np.ndarray], seed: int) -> dict:
    """A file of at most 15 taps on each photo. Each is a random pixel of its class, but not on its very edge."""
    random, taps = np.random.default_rng(seed), []
    for photo, mask in masks.items():
        for name, count in _TAPS_A_PHOTO.items():
            ys, xs = np.nonzero(cv2.erode((mask == NAMES.index(name)).view(np.uint8), np.ones((3, 3), np.uint8)))
            for at in random.choice(len(ys), min(count, len(ys)), replace=False):
                taps.append({"photo": photo, "x_px": int(xs[at]), "y_px": int(ys[at]), "class": name})
    return {"version": 1, "classes": {name: name for name in NAMES}, "taps": taps}
