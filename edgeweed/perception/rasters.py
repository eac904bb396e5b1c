"""Paint boxes, instance masks and class maps as boolean rasters that span the frame."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from edgeweed.core.masks.patch import Patch
from edgeweed.core.vision.band import CONTEXT_PX
from edgeweed.perception.decode import check_classes
from edgeweed.perception.letterbox import Letterbox


def paint_boxes(boxes: np.ndarray, frame_size: tuple[int, int], shape: tuple[int, int]) -> np.ndarray:
    """Fill every raster pixel that a box touches. Boxes are in the pixels of a frame of (width, height)."""
    raster = np.zeros(shape, bool)
    for x1, y1, x2, y2 in _to_raster(boxes, frame_size, shape).tolist():
        raster[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)] = True
    return raster


def paint_instances(
    boxes: np.ndarray, coefficients: np.ndarray, prototypes: np.ndarray, letterbox: Letterbox
) -> np.ndarray:
    raster = np.zeros(letterbox.raster_shape(), bool)
    for mask in instance_masks(boxes, coefficients, prototypes, letterbox, letterbox.raster_shape()):
        raster[mask.window] |= mask.pixels
    return raster


def instance_masks(
    boxes: np.ndarray, coefficients: np.ndarray, prototypes: np.ndarray, letterbox: Letterbox, shape: tuple[int, int]
) -> Iterator[Patch]:
    """Each box's mask in a raster of `shape`, worked out and enlarged inside that box only."""
    _, rows, columns = prototypes.shape
    per_input_x, per_input_y = columns / letterbox.input_width, rows / letterbox.input_height
    # Prototype coordinate = step * raster coordinate + origin, between pixel centres.
    step_x, step_y = letterbox.width / shape[1] * per_input_x, letterbox.height / shape[0] * per_input_y
    origin_x = letterbox.left * per_input_x + (step_x - 1) / 2
    origin_y = letterbox.top * per_input_y + (step_y - 1) / 2
    scaled = np.ceil(_to_raster(boxes, (letterbox.frame_width, letterbox.frame_height), shape)).astype(int)
    for (x1, y1, x2, y2), weights in zip(scaled.tolist(), coefficients, strict=True):
        if x2 <= x1 or y2 <= y1:
            yield Patch(0, 0, np.zeros((0, 0), bool))
            continue
        u, v = step_x * x1 + origin_x, step_y * y1 + origin_y
        left, top = max(0, int(u)), max(0, int(v))
        patch = prototypes[:, top : int(step_y * y2 + origin_y) + 2, left : int(step_x * x2 + origin_x) + 2]
        logits = cv2.warpAffine(
            np.einsum("k,kyx->yx", weights, patch),
            np.array([[step_x, 0, u - left], [0, step_y, v - top]]),
            (x2 - x1, y2 - y1),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        yield Patch(x1, y1, logits > 0)


def class_map(output: np.ndarray, classes: int, letterbox: Letterbox) -> np.ndarray:
    """The classes in the frame's part of the input. `classes` stands for the background of a lone class."""
    size = (letterbox.input_width, letterbox.input_height)
    if output.ndim == 3:
        logits = np.stack([letterbox.content(cv2.resize(plane, size)) for plane in output])
        return logits.argmax(axis=0) if classes > 1 else (logits[0] <= 0).astype(np.uint8)
    check_classes(output, max(classes, 2))
    content = frame_part(output, letterbox)
    return content if classes > 1 else 1 - content


def frame_part(output: np.ndarray, letterbox: Letterbox) -> np.ndarray:
    """A map that is coarser than the input stays so, unless padding or a band's context would end inside its pixels."""
    size = (letterbox.input_width, letterbox.input_height)
    step = letterbox.input_width // output.shape[1]
    edges = letterbox.top, letterbox.left, letterbox.height, letterbox.width, CONTEXT_PX
    if not step or (output.shape[1] * step, output.shape[0] * step) != size or any(edge % step for edge in edges):
        output, step = cv2.resize(output.astype(np.uint16), size, interpolation=cv2.INTER_NEAREST), 1
    return letterbox.content(output, step)


def paint_classes(indices: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The pixels of a class map whose class is marked in `wanted`."""
    if len(marked := wanted.nonzero()[0]) == 1:
        return indices == int(marked[0])
    table = np.zeros(max(256, len(wanted) + 1), np.uint8)
    table[: len(wanted)] = wanted
    return (cv2.LUT(indices, table[:256]) if indices.dtype == np.uint8 else table[indices]).view(bool)


def _to_raster(boxes: np.ndarray, frame_size: tuple[int, int], shape: tuple[int, int]) -> np.ndarray:
    return np.minimum(boxes * ((shape[1] / frame_size[0], shape[0] / frame_size[1]) * 2), shape[::-1] * 2)
