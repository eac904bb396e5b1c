"""Move a border that was drawn through coarse patches to where the colour changes."""

import cv2
import numpy as np

from edgeweed.teach.view import View

_SURE_LOGIT = 1.0
_REACH_SAMPLES = 6.0  # of the coarse colours, which have four to a patch
_LEAST_SHARE = 0.02  # of the ground nearby; a side with less has no colour to speak of
_COLOUR_NOISE = 0.02
_MOST_LOGIT = 3.0


def edge_logits(view: View, colours: np.ndarray, logits: np.ndarray, within: np.ndarray | bool) -> np.ndarray:
    """For each pixel, how much more its colour is like the sure yes nearby than the sure no: a local discriminant.

    Only the pixels `within` count. The answer is 0 wherever one of the two sides is not near.
    """
    coarse = view.coarse_colours
    small = cv2.resize(
        np.where(within, logits, np.float32(0)), coarse.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    means, shares, scatter = [], [], []
    for side in (small > _SURE_LOGIT, small < -_SURE_LOGIT):
        if not side.any():
            return np.zeros_like(logits)
        sums = cv2.GaussianBlur(np.dstack([coarse * side[..., None], side]), (0, 0), _REACH_SAMPLES)
        shares.append(sums[..., 3:])
        means.append(sums[..., :3] / (shares[-1] + 1e-6))
        apart = (coarse - means[-1])[side]
        scatter.append(apart.T @ apart / len(apart))
    direction = (means[0] - means[1]) @ np.linalg.inv(sum(scatter) / 2 + _COLOUR_NOISE * np.eye(3, dtype=np.float32))
    midway = (direction * (means[0] + means[1])).sum(axis=2) / 2
    lesser = np.minimum(*shares)[..., 0]
    found = np.einsum("yxc,yxc->yx", cv2.resize(direction, view.size), colours) - cv2.resize(midway, view.size)
    return found.clip(-_MOST_LOGIT, _MOST_LOGIT) * cv2.resize(lesser / (lesser + _LEAST_SHARE), view.size)
