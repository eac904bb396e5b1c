"""One training picture from one photo or four. Each photo is resampled once, straight into the picture."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from edgeweed.graphs.fuse_input import PADDING_GREY
from edgeweed.networks.registry import Task
from edgeweed.training.examples import Example
from edgeweed.training.recipes import Augmentation

_MOSAIC_CORNERS = ((1, 1), (0, 1), (1, 0), (0, 0))  # the corner of each photo at which the four meet
_LEAST_SIDE_PX = 2.0
_LEAST_VISIBLE = 0.1


def compose(
    photos: Sequence[Example], task: Task, size: tuple[int, int], how: Augmentation, random: np.random.Generator
) -> Example:
    """Four photos make a mosaic."""
    extent = np.array(size[::-1], float)
    linear = _random_linear(how, random)
    image = np.full((*size, 3), PADDING_GREY, np.uint8)
    raster = None if photos[0].raster is None else np.zeros(size, photos[0].raster.dtype)
    at = extent * (random.random(2) if len(photos) > 1 else 0.5 + random.uniform(-how.shift, how.shift, 2))
    boxes, first_instance = [], 0
    for photo, corner in zip(photos, _MOSAIC_CORNERS, strict=False):
        own = np.array(photo.image.shape[1::-1], float)
        anchor = own * corner if len(photos) > 1 else own / 2
        if how.window_px:
            anchor = _window_centre(photo, how.window_px / photo.scale, random)
        turn = linear * photo.scale
        offset = at - turn @ anchor
        matrix = np.column_stack([turn, offset + turn.sum(axis=1) / 2 - 0.5])  # OpenCV counts from pixel centres
        cv2.warpAffine(photo.image, matrix, size[::-1], image, cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT)
        if raster is not None and photo.raster is not None:
            placed = cv2.warpAffine(photo.raster, matrix, size[::-1], flags=cv2.INTER_NEAREST)
            np.copyto(raster, placed + first_instance, where=placed > 0)
        corners = photo.boxes[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] @ turn.T + offset
        boxes.append(np.hstack([corners.min(axis=1), corners.max(axis=1)]))
        first_instance += len(photo.boxes) if task == "segment" else 0
    picture = Example(image, np.concatenate(boxes), np.concatenate([photo.classes for photo in photos]), raster)
    return picture if task == "semantic" else _keep_visible(picture, extent)


def paste_weeds(picture: Example, donor: Example, is_weed: np.ndarray) -> None:
    """Lay the donor's weeds on the picture's soil. `is_weed` is by the values of a class map."""
    assert picture.raster is not None
    assert donor.raster is not None
    pasted = (is_weed[donor.raster] & (picture.raster == 0)).view(np.uint8)
    cv2.copyTo(donor.image, pasted, picture.image)
    cv2.copyTo(donor.raster, pasted, picture.raster)


def _window_centre(photo: Example, side_px: float, random: np.random.Generator) -> np.ndarray:
    """Half of the windows hold a plant that was picked at random, however much bare soil there is around it."""
    own = np.array(photo.image.shape[1::-1], float)
    rim = np.minimum(0.4 * side_px, own / 2)  # under half a window, so that plants at the photo's edge are seen too
    if not len(photo.boxes) or random.random() < 0.5:
        return random.uniform(rim, own - rim)
    alike = photo.boxes[photo.classes == random.choice(np.unique(photo.classes))]  # so that a rare class is met often
    plant = alike[random.integers(len(alike))].reshape(2, 2).mean(axis=0)
    return (plant + random.uniform(-0.4, 0.4, 2) * side_px).clip(rim, own - rim)


def _random_linear(how: Augmentation, random: np.random.Generator) -> np.ndarray:
    angle, scale = how.turn_degrees * random.uniform(-1, 1), 1 + how.scale * random.uniform(-1, 1)
    flips = np.where((random.random(2) < 0.5) & np.array([how.mirror, how.upside_down]), -1, 1)
    return cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2] * flips


def _keep_visible(picture: Example, extent: np.ndarray) -> Example:
    boxes = picture.boxes.clip(0, np.tile(extent, 2))
    kept = _sides(boxes).prod(axis=1) >= _LEAST_VISIBLE * _sides(picture.boxes).prod(axis=1)
    if (raster := picture.raster) is not None:  # a turned box is too large, and its mask gives the true one
        boxes = _instance_boxes(raster, len(boxes))
    kept &= _sides(boxes).min(axis=1) >= _LEAST_SIDE_PX
    if raster is not None:
        raster = np.concatenate([[0], np.cumsum(kept) * kept]).astype(raster.dtype)[raster]
    return replace(picture, boxes=boxes[kept], classes=picture.classes[kept], raster=raster)


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def _instance_boxes(instances: np.ndarray, count: int) -> np.ndarray:
    """An instance with no pixel gets a box with negative sides."""
    rows, columns = np.nonzero(instances)
    owners, boxes = instances[rows, columns] - 1, np.tile([*instances.shape[::-1], 0, 0], (count, 1))
    for axis, values in enumerate((columns, rows)):
        np.minimum.at(boxes[:, axis], owners, values)
        np.maximum.at(boxes[:, axis + 2], owners, values + 1)
    return boxes.astype(float)
