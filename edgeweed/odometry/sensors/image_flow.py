"""How the ground's fine texture has moved between two small pictures.

A warp is a 3x3 matrix that takes (right_px, down_px, 1) in the earlier picture to the later, from their centres.
"""

import functools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from edgeweed.core.compiled import compiled

_PIXELS = 160 * 120  # every frame is shrunk to about this many, so its size hardly changes the cost
_GREY_FIRST_PIXELS = 1_000_000
_EVERYWHERE = np.ones((0, 0), np.float32)
_MAX_ALONG, _MAX_ACROSS = 0.75, 0.4  # the largest shifts, as shares of the picture
_FLAT_LEVELS = 0.25  # a local contrast below this many grey levels is rounding, not texture
_MIN_TEXTURED = 0.3
_MAX_RIVAL = 0.7  # the next best shift's score, as a share of the best
_PATCH_PX, _PATCH_ROWS, _PATCH_COLUMNS = 18, 4, 5
_MIN_LIKENESS, _MIN_PATCHES = 0.5, 7
_LEAST_SPREAD = 0.02  # of a patch's gradients over their directions; a furrow has none, and cannot show travel
_MISFIT_PX, _MISFIT_SHARE = 0.5, 0.08  # the share of the shift allows for a wide lens, and for plants with height
_SMALL_PX, _OUTLIER = 0.3, 6.0  # a larger misfit is an outlier where its square is this many times the others' mean
_LEAST_NOISE_PX = 0.02


@dataclass(frozen=True, eq=False)
class Texture:
    values: np.ndarray
    bare: bool

    @functools.cached_property
    def spectrum(self) -> np.ndarray:
        """At half the size. With no padding, a long step forward would look like a short one back."""
        half = cv2.pyrDown(self.values)
        downs, rights = _shifts(half.shape)
        rows, columns = cv2.getOptimalDFTSize(len(half) + downs[-1]), cv2.getOptimalDFTSize(half.shape[1] + rights[-1])
        padded = np.zeros((rows, columns), np.float32)
        padded[: half.shape[0], : half.shape[1]] = half
        return cv2.dft(padded)


@dataclass(frozen=True)
class Match:
    warp: np.ndarray
    likeness: float  # the mean correlation of the patches that fit: 1 for the same picture
    zoom_noise: float  # the standard error of the warp's scale


def small_size(width_px: int, height_px: int) -> tuple[int, int]:
    scale = min(1.0, math.sqrt(_PIXELS / (height_px * width_px)))
    return max(16, round(width_px * scale)), max(16, round(height_px * scale))


def small_grey(image: np.ndarray, size_px: tuple[int, int]) -> np.ndarray:
    """Averaging every pixel of a large frame would cost more than all the rest, so only the last halving does."""
    double_px = 2 * size_px[0], 2 * size_px[1]
    if image.shape[0] * image.shape[1] > _GREY_FIRST_PIXELS:
        image = cv2.resize(image, double_px, interpolation=cv2.INTER_LINEAR)
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    if grey.shape[1] > double_px[0]:
        grey = cv2.resize(grey, double_px, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(grey, size_px, interpolation=cv2.INTER_AREA)


def texture_of(grey: np.ndarray, inside: np.ndarray | None = None) -> Texture:
    """`inside` is 1 where the picture shows ground, and 0 elsewhere."""
    values, textured = _level(grey, _EVERYWHERE if inside is None else inside)
    return Texture(values, textured < _MIN_TEXTURED)


def search(before: Texture, after: Texture) -> tuple[float, float] | None:
    """The shift as (right_px, down_px), to about a pixel. None unless one fits much better than any other."""
    shape = tuple((side + 1) // 2 for side in before.values.shape)
    downs, rights = _shifts(shape)
    sums = cv2.idft(cv2.mulSpectrums(after.spectrum, before.spectrum, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    scores = sums[downs][:, rights] * _weights(shape)
    row, column = divmod(int(scores.argmax()), len(rights))
    if not (0 < row < len(downs) - 1 and 0 < column < len(rights) - 1):
        return None
    best, around = scores[row, column], scores[row - 1 : row + 2, column - 1 : column + 2].copy()
    scores[max(0, row - 3) : row + 4, max(0, column - 3) : column + 4] = 0
    if scores.max() >= _MAX_RIVAL * best:
        return None
    return 2 * (rights[column] + _summit(*around[1].tolist())), 2 * (downs[row] + _summit(*around[:, 1].tolist()))


def refine(before: Texture, after: Texture, guess: np.ndarray) -> Match | None:
    """From a warp that is right to a pixel or two. None unless enough patches, all over the overlap, agree."""
    found = _follow_patches(before.values, after.values, guess)
    count, likeness, zoom_noise = _fit_warp(found, warp := guess.copy())
    return Match(warp, likeness, zoom_noise) if count >= _MIN_PATCHES else None


def _shifts(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    down, right = int(shape[0] * _MAX_ALONG), int(shape[1] * _MAX_ACROSS)
    return np.arange(-down, down + 1), np.arange(-right, right + 1)


@functools.lru_cache(maxsize=16)
def _weights(shape: tuple[int, ...]) -> np.ndarray:
    """So that chance scores the same at every shift."""
    downs, rights = _shifts(shape)
    return (np.outer(shape[0] - abs(downs), shape[1] - abs(rights)) ** -0.5).astype(np.float32)


def _summit(left: float, middle: float, right: float) -> float:
    """Where the parabola through three samples peaks, in samples from the middle one."""
    bend = left - 2 * middle + right
    return max(-1.0, min(1.0, (left - right) / (2 * bend))) if bend < 0 else 0.0


@compiled
def _level(grey: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, float]:
    """The fine detail over the local contrast, and the share of the picture that has any.

    With contrast levelled, the wide ground outvotes a hard edge that rides along, such as the robot's shadow. These few
    loops take half as long as the calls to OpenCV that they stand for, once a model has pushed those out of the caches.
    """
    height, width = grey.shape
    detail, sizes = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    line = np.empty(width + 2, np.float32)
    for y in range(height):
        above, row, below, smooth = grey[max(y - 1, 0)], grey[y], grey[min(y + 1, height - 1)], detail[y]
        for x in range(width):
            line[x + 1] = np.float32(above[x]) + np.float32(2) * np.float32(row[x]) + np.float32(below[x])
        line[0], line[width + 1] = line[1], line[width]
        for x in range(width):
            smooth[x] = (line[x] + np.float32(2) * line[x + 1] + line[x + 2]) * np.float32(1 / 16)
    details, means, masks, flat_sizes = detail.ravel(), _box_mean(detail).ravel(), inside.ravel(), sizes.ravel()
    for at in range(len(details)):
        details[at] -= means[at]
    for at in range(len(masks)):
        details[at] *= masks[at]
    for at in range(len(details)):
        flat_sizes[at] = abs(details[at])
    contrasts, textured = _box_mean(sizes).ravel(), 0
    for at in range(len(details)):
        details[at] /= contrasts[at] + np.float32(_FLAT_LEVELS)
        textured += contrasts[at] > np.float32(_FLAT_LEVELS)
    return detail, textured / len(details)


@compiled
def _box_mean(image: np.ndarray) -> np.ndarray:
    """Of the 7x7 pixels around each."""
    height, width = image.shape
    means, line = np.empty((height, width), np.float32), np.empty(width + 6, np.float32)
    for y in range(height):
        for x in range(width + 6):
            line[x] = 0
        for near in range(y - 3, y + 4):
            row = image[min(max(near, 0), height - 1)]
            for x in range(width):
                line[x + 3] += row[x]
        for x in range(3):
            line[x], line[width + 3 + x] = line[3], line[width + 2]
        mean = means[y]
        for x in range(width):
            total = line[x] + line[x + 1] + line[x + 2] + line[x + 3] + line[x + 4] + line[x + 5] + line[x + 6]
            mean[x] = total * np.float32(1 / 49)
    return means


@compiled
def _follow_patches(before: np.ndarray, after: np.ndarray, guess: np.ndarray) -> np.ndarray:
    """For each patch that is found again: its centre, how far from the guess it lies, and its likeness."""
    height, width = before.shape
    middle_x, middle_y = (width - 1) / 2, (height - 1) / 2
    edge_x = 4 + abs(guess[0, 0] - 1) * middle_x + abs(guess[0, 1]) * middle_y
    edge_y = 4 + abs(guess[1, 1] - 1) * middle_y + abs(guess[1, 0]) * middle_x
    left, right = edge_x + max(0.0, -guess[0, 2]), width - _PATCH_PX - edge_x - max(0.0, guess[0, 2])
    top, bottom = edge_y + max(0.0, -guess[1, 2]), height - _PATCH_PX - edge_y - max(0.0, guess[1, 2])
    found, count = np.empty((_PATCH_ROWS * _PATCH_COLUMNS, 5)), 0
    if right - left < _PATCH_PX or bottom < top:
        return found[:0]
    rows = min(_PATCH_ROWS, 2 + int((bottom - top) / _PATCH_PX * 2))
    for row in range(rows):
        for column in range(_PATCH_COLUMNS):
            x, y = (
                int(left + (right - left) * column / (_PATCH_COLUMNS - 1)),
                int(top + (bottom - top) * row / (rows - 1)),
            )
            # Interpolation moves fine texture too little beside a whole pixel, and too much halfway between two, which
            # would put a gentle bend out by a tenth. The patches of a row start at all fractions, so that this cancels.
            aside_px = ((2 * column + row) % _PATCH_COLUMNS + 0.5) / _PATCH_COLUMNS - 0.5
            off_x, off_y, likeness = _follow_patch(before, after, guess, x + aside_px, y)
            if likeness >= _MIN_LIKENESS:
                half = (_PATCH_PX - 1) / 2
                for part, value in enumerate((x + half - middle_x, y + half - middle_y, off_x, off_y, likeness)):
                    found[count, part] = value
                count += 1
    return found[:count]


@compiled
def _follow_patch(before: np.ndarray, after: np.ndarray, guess: np.ndarray, left: float, top: int) -> tuple[float, ...]:
    """Lucas and Kanade's steps, for the patch with this corner."""
    height, width = before.shape
    middle_x, middle_y = (width - 1) / 2, (height - 1) / 2
    patch = np.empty((_PATCH_PX + 2, _PATCH_PX + 2))  # with a border, for the gradients
    for y in range(_PATCH_PX + 2):
        line = before[top + y - 1, int(left) - 1 :]
        for x in range(_PATCH_PX + 2):
            patch[y, x] = line[x] + (left - int(left)) * (line[x + 1] - line[x])
    off_x = off_y = likeness = 0.0
    for _ in range(6):
        xx = xy = yy = pull_x = pull_y = old_old = old_new = new_new = 0.0
        for y in range(1, _PATCH_PX + 1):
            from_x, from_y = left - middle_x, top + y - 1 - middle_y
            u = guess[0, 0] * from_x + guess[0, 1] * from_y + guess[0, 2] + middle_x + off_x
            v = guess[1, 0] * from_x + guess[1, 1] * from_y + guess[1, 2] + middle_y + off_y
            for x in range(1, _PATCH_PX + 1):
                if not (0 <= u < width - 1 and 0 <= v < height - 1):
                    return 0.0, 0.0, 0.0
                column, row = int(u), int(v)
                upper = after[row, column] + (u - column) * (after[row, column + 1] - after[row, column])
                lower = after[row + 1, column] + (u - column) * (after[row + 1, column + 1] - after[row + 1, column])
                old, new = patch[y, x], upper + (v - row) * (lower - upper)
                dx, dy = (patch[y, x + 1] - patch[y, x - 1]) / 2, (patch[y + 1, x] - patch[y - 1, x]) / 2
                xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
                pull_x, pull_y = pull_x + dx * (old - new), pull_y + dy * (old - new)
                old_old, old_new, new_new = old_old + old * old, old_new + old * new, new_new + new * new
                u, v = u + guess[0, 0], v + guess[1, 0]
        spread = xx * yy - xy * xy
        if not spread > _LEAST_SPREAD * (xx + yy) ** 2:
            return 0.0, 0.0, 0.0
        step_x, step_y = (yy * pull_x - xy * pull_y) / spread, (xx * pull_y - xy * pull_x) / spread
        off_x, off_y, likeness = off_x + step_x, off_y + step_y, old_new / math.sqrt(old_old * new_new)
        if abs(step_x) + abs(step_y) < 0.1:
            break
    return off_x, off_y, likeness


@compiled
def _fit_warp(found: np.ndarray, warp: np.ndarray) -> tuple[int, float, float]:
    """Correct the guess by least squares, less the worst patch for as long as one does not fit.

    Returns the count of the patches that are left, their likeness, and the noise of the zoom.
    """
    limit_px = _MISFIT_PX + _MISFIT_SHARE * math.hypot(warp[0, 2], warp[1, 2])
    for count in range(len(found), _MIN_PATCHES - 1, -1):
        means, sums = np.zeros(5), np.zeros((2, 4))  # the sums are of x and y, times x, y and the two offsets
        for patch in range(count):
            for part in range(5):
                means[part] += found[patch, part] / count
        for patch in range(count):
            for axis in range(2):
                for part in range(4):
                    sums[axis, part] += (found[patch, axis] - means[axis]) * (found[patch, part] - means[part])
        # A patch's own size is added, so that a single row of them leaves the guess as it is.
        xx, xy, yy = sums[0, 0] + _PATCH_PX, sums[0, 1], sums[1, 1] + _PATCH_PX
        slopes = np.zeros((2, 2))
        for axis in range(2):
            slopes[axis, 0] = (yy * sums[0, 2 + axis] - xy * sums[1, 2 + axis]) / (xx * yy - xy * xy)
            slopes[axis, 1] = (xx * sums[1, 2 + axis] - xy * sums[0, 2 + axis]) / (xx * yy - xy * xy)
        worst, worst_px2, total_px2 = 0, 0.0, 0.0
        for patch in range(count):
            x, y, misfit_px2 = found[patch, 0] - means[0], found[patch, 1] - means[1], 0.0
            for axis in range(2):
                misfit_px2 += (
                    found[patch, 2 + axis] - means[2 + axis] - slopes[axis, 0] * x - slopes[axis, 1] * y
                ) ** 2
            total_px2 += misfit_px2
            if misfit_px2 > worst_px2:
                worst, worst_px2 = patch, misfit_px2
        if worst_px2 <= min(limit_px**2, max(_SMALL_PX**2, _OUTLIER * (total_px2 - worst_px2) / count)):
            for axis in range(2):
                warp[axis, 0], warp[axis, 1] = warp[axis, 0] + slopes[axis, 0], warp[axis, 1] + slopes[axis, 1]
                warp[axis, 2] += means[2 + axis] - slopes[axis, 0] * means[0] - slopes[axis, 1] * means[1]
            return count, means[4], max(_LEAST_NOISE_PX, math.sqrt(total_px2 / (2 * count - 6))) / math.sqrt(xx)
        for part in range(5):
            found[worst, part] = found[count - 1, part]
    return 0, 0.0, 0.0
