"""What the picture checks measure on a thumbnail. None of it depends on the limits."""

import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.perception.thumbnail import (
    BLUE,
    GREEN,
    RED,
    TILE,
    add_colours,
    close_tiles,
    noise_levels,
    planes_of,
    quantile,
)

# Each tile has the mean of each channel, the shares of its samples that are clipped and that are detail, and the mean
# squared steps in green: down and across, between neighbours and then between samples `FAR` apart.
CLIPPED, DETAIL, NEAR_DOWN, NEAR_ACROSS, FAR_DOWN, FAR_ACROSS = range(3, 9)
_MEASURES = 9
FAR = 4
_CLIPPED_LEVEL = 250
_DETAIL_OF_LEVEL, DETAIL_OF_NOISE = 0.03, 3.5  # a step between two samples is detail if it is more than both
_TEXTURED_SHARE = 0.5  # of a tile's steps that are detail
_LEAST_TEXTURED_TILES = 0.15  # of all
_SOIL_PATCH = 4  # samples from one patch of 2 by 2 to the next


class Picture:
    def __init__(self, samples: np.ndarray) -> None:
        self.planes, self.tiles, means, self.noise, self.least_step, self.level, self.is_textured = _measure(samples)
        self.means: list[float] = means.tolist()  # of each measure, over the whole picture


@compiled
def _measure(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, float, float, bool]:
    planes, green = planes_of(samples), 0
    greens, noise = planes[GREEN].reshape(-1), noise_levels(planes)
    for at in range(len(greens)):
        green += greens[at]
    least_step = max(_DETAIL_OF_LEVEL * green / len(greens), DETAIL_OF_NOISE * noise, 1.0)
    tiles = _tile_measures(planes, int(least_step))
    flat, means, textured = tiles.reshape(_MEASURES, -1), np.zeros(_MEASURES), 0
    for at in range(flat.shape[1]):
        textured += flat[DETAIL, at] > _TEXTURED_SHARE
        for measure in range(NEAR_DOWN, _MEASURES):
            flat[measure, at] -= 2 * noise**2  # noise would pass for sharpness
        for measure in range(_MEASURES):
            means[measure] += flat[measure, at] * (1 / flat.shape[1])
    level = quantile(tiles[GREEN], 0.75, 256.0)
    return planes, tiles, means, noise, least_step, level, textured > _LEAST_TEXTURED_TILES * flat.shape[1]


@compiled
def _tile_measures(planes: np.ndarray, least_step: int) -> np.ndarray:
    """The picture is mirrored past its bottom and its right side."""
    height, width = planes.shape[1:]
    tiles = np.empty((_MEASURES, height // TILE, width // TILE), np.float32)
    sums, green = np.empty((_MEASURES, width), np.int32), np.empty(width + FAR, np.uint8)
    for tile_row in range(height // TILE):
        sums.fill(0)
        for row in range(tile_row * TILE, (tile_row + 1) * TILE):
            add_colours(sums, planes, row)
            for column in range(width):
                green[column] = planes[GREEN, row, column]
            for beyond in range(FAR):
                green[width + beyond] = green[width - 2 - beyond]
            for column in range(width):
                sums[CLIPPED, column] += green[column] >= _CLIPPED_LEVEL
                sums[DETAIL, column] += abs(np.int32(green[column + 1]) - np.int32(green[column])) > least_step
            for down, across, apart in ((NEAR_DOWN, NEAR_ACROSS, 1), (FAR_DOWN, FAR_ACROSS, FAR)):
                _add_squared_steps(sums[down], green, planes[GREEN, height - 1 - abs(height - 1 - row - apart)])
                _add_squared_steps(sums[across], green, green[apart:])
        close_tiles(sums, tiles, tile_row)
    return tiles


@compiled
def _add_squared_steps(sums: np.ndarray, these: np.ndarray, those: np.ndarray) -> None:
    for column in range(len(sums)):
        step = np.int32(those[column]) - np.int32(these[column])
        sums[column] += step * step


@compiled
def soil_colour(planes: np.ndarray) -> tuple[float, float]:
    """Its blue and its red, as shares of its green. Soil is taken to be the least green quarter of the view."""
    rows, columns = planes.shape[1] // _SOIL_PATCH, planes.shape[2] // _SOIL_PATCH
    colours, greenness = np.empty((rows, columns, 3), np.float32), np.empty((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            y, x, total = row * _SOIL_PATCH, column * _SOIL_PATCH, 0.0
            for channel in range(3):
                upper = np.int32(planes[channel, y, x]) + np.int32(planes[channel, y, x + 1])
                lower = np.int32(planes[channel, y + 1, x]) + np.int32(planes[channel, y + 1, x + 1])
                colours[row, column, channel] = (upper + lower) / 4 + 1
                total += colours[row, column, channel]
            greenness[row, column] = colours[row, column, GREEN] / total
    most, soil = quantile(greenness, 0.25, 1.0), np.zeros(3)
    for row in range(rows):
        for column in range(columns):
            for channel in range(3):
                soil[channel] += colours[row, column, channel] * (greenness[row, column] <= most)
    return soil[BLUE] / soil[GREEN], soil[RED] / soil[GREEN]


@compiled
def share_clipped_but_for_green(planes: np.ndarray) -> float:
    flat, count = planes.reshape(3, -1), 0
    for at in range(flat.shape[1]):
        count += (max(flat[BLUE, at], flat[RED, at]) >= _CLIPPED_LEVEL) & (flat[GREEN, at] < _CLIPPED_LEVEL)
    return count / flat.shape[1]
