"""Colour normalisation: each channel is divided by its mean over the ground around it.

Exposure, white balance and a shadow all multiply a channel, so the quotient is nearly the same in any light. Only
nearby pixels count, so a band is balanced as a whole frame is. Trained weights depend on every constant here.
"""

import cv2
import numpy as np

from edgeweed.core.compiled import compiled

_TILE_PX = 16  # of the network's input; a tile has one gain for each channel
_TILES_AROUND = (7, 7)
_SAMPLES_A_SIDE = 4  # of a tile
_GREY = 104.0  # what the mean becomes, which leaves room for a bright leaf
_BLACK = 6.0  # added to the mean, so that darkness is not raised into noise without limit
_GAIN_BITS = 8


def balance(image: np.ndarray, input_size: tuple[int, int] | None = None) -> None:
    """In place. `input_size` is the height and width at which the network gets the picture, if not its own."""
    rows, columns = (max(1, round(side / _TILE_PX)) for side in input_size or image.shape[:2])
    pixels = np.ascontiguousarray(image)  # a copy only of a picture that has padding at its sides
    lines = pixels.reshape(len(pixels), -1)
    _scale_tiles(lines, cv2.blur(_tile_means(lines, rows, columns), _TILES_AROUND, borderType=cv2.BORDER_REFLECT))
    if pixels is not image:
        image[:] = pixels


@compiled
def _tile_means(lines: np.ndarray, rows: int, columns: int) -> np.ndarray:
    means = np.zeros((rows, columns, 3), np.float32)
    height, width = len(lines), lines.shape[1] // 3
    across, down = columns * _SAMPLES_A_SIDE, rows * _SAMPLES_A_SIDE
    starts = (2 * np.arange(across) + 1) * width // (2 * across) * 3
    for sample_row in range(down):
        line, sums = lines[(2 * sample_row + 1) * height // (2 * down)], means[sample_row // _SAMPLES_A_SIDE]
        for column in range(columns):
            blue = green = red = 0
            for sample in range(_SAMPLES_A_SIDE):
                at = np.uint64(starts[column * _SAMPLES_A_SIDE + sample])  # unsigned, so it needs no check for a wrap
                blue, green, red = blue + line[at], green + line[at + np.uint64(1)], red + line[at + np.uint64(2)]
            sums[column, 0] += blue
            sums[column, 1] += green
            sums[column, 2] += red
    return means / np.float32(_SAMPLES_A_SIDE**2)


@compiled
def _scale_tiles(lines: np.ndarray, means: np.ndarray) -> None:
    """The gains are laid out as a line of pixels is, so that the inner loop is a vector multiplication."""
    rows, columns, _ = means.shape
    height, width = len(lines), lines.shape[1] // 3
    gains = (np.float32(_GREY * 2**_GAIN_BITS) / (means + np.float32(_BLACK))).astype(np.uint16)
    along = np.empty(3 * width, np.uint16)
    for row in range(rows):
        for column in range(columns):
            blue, green, red = gains[row, column, 0], gains[row, column, 1], gains[row, column, 2]
            part = along[column * width // columns * 3 : (column + 1) * width // columns * 3]
            for x in range(len(part) // 3):
                part[3 * x], part[3 * x + 1], part[3 * x + 2] = blue, green, red
        for line in lines[row * height // rows : (row + 1) * height // rows]:
            for at in range(len(along)):
                line[at] = min(np.uint16(np.uint32(line[at]) * along[at] >> _GAIN_BITS), np.uint16(255))
