"""Give a detector's boxes stems, from the shape of the green inside them. It needs the picture, so it is done here."""

from collections.abc import Collection
from dataclasses import replace

import cv2
import numpy as np

from edgeweed.core.masks.midribs import LEAF_LEVEL
from edgeweed.core.masks.stems import find_stems
from edgeweed.core.vision.plants import Detection, Plants
from edgeweed.perception.colour import all_vegetation

_MOST_BOXES = 24  # of a frame, which bounds its time
_MOST_PX = 96
_LEAST_COVER = 0.05  # of a box; with less green than this, the plant is of another colour
_SCRAP_SHARE = 0.1  # of the largest patch; a smaller one is moss, or the tip of a neighbour's leaf


def with_stems(plants: Plants, image: np.ndarray, classes: Collection[str]) -> Plants:
    """The boxes of these classes get them, the farthest ahead first. A box that the frame's edge cuts does not."""
    found = list(plants.detections)
    wanted = [
        index
        for index, each in enumerate(found)
        if each.name in classes and min(*each.box[:2], plants.width - each.box[2], plants.height - each.box[3]) >= 1
    ]
    if not wanted:
        return plants
    green = all_vegetation(image, None, 1)
    for index in sorted(wanted, key=lambda index: found[index].box[1])[:_MOST_BOXES]:
        found[index] = _with_stem(found[index], green)
    return replace(plants, detections=tuple(found))


def compile_stems() -> None:
    """Now, and not on the first frame."""
    image, nothing = np.zeros((40, 40, 3), np.uint8), np.zeros((40, 40), bool)
    image[8:32, 17:23, 1] = image[17:23, 8:32, 1] = 200
    with_stems(Plants(40, 40, nothing, nothing, (Detection("", "weed", 1.0, (5, 5, 35, 35)),)), image, [""])


def _with_stem(detection: Detection, green: np.ndarray) -> Detection:
    x1, y1, x2, y2 = map(round, detection.box)
    if not (inside := np.ascontiguousarray(green[y1:y2, x1:x2])).size or inside.mean() < _LEAST_COVER:
        return detection
    _, patches, stats, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
    areas_px = stats[1:, cv2.CC_STAT_AREA]
    levels = np.append(0, 255 * (areas_px >= _SCRAP_SHARE * areas_px.max())).astype(np.uint8)
    leaf: np.ndarray = levels[np.asarray(patches, np.int32)]
    scale = min(1.0, _MOST_PX / max(leaf.shape))
    size = max(1, round(scale * leaf.shape[1])), max(1, round(scale * leaf.shape[0]))
    if (leaf := cv2.resize(leaf, size, interpolation=cv2.INTER_AREA)).max() <= LEAF_LEVEL:
        return detection
    stem, *others = find_stems(np.pad(leaf, 2))
    if others:  # the box holds a neighbour too, and nothing says which is its own plant
        return detection
    at = x1 + (stem.x_px - 1.5) / scale, y1 + (stem.y_px - 1.5) / scale
    return replace(detection, stem=at, stem_error_px=stem.error_px / scale)
