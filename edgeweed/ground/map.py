"""The rolling map: squares fixed to the ground around the robot, each holding what the cameras saw there."""

import math

import cv2
import numpy as np

from edgeweed.core.compiled import compiled
from edgeweed.core.errors import InputError
from edgeweed.core.motion import Pose
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.crop_evidence import FAINT_SHARE, FOR_GOOD, crop_weights, faint_crop
from edgeweed.ground.view import View

# A square's flags. These stay once set. Between the first and last are sightings: weed, crop's inside, its outline.
SEEN, SIGHTED, CROP_SIGHTED, EDGE_SIGHTED, TREATED = 1, 2, 64, 128, 32
# These are what the votes make of the three kinds of sighting, and may be taken back.
WEED, CROP, CROP_EDGE = 4, 8, 16
_ANY_CROP = CROP_SIGHTED | EDGE_SIGHTED
_FAINT = 4  # in a sighting's layers only
SQUARES_A_CELL = 2
DOTS = 8  # a square that crop's outline crosses has a bit for each of DOTS x DOTS places in it
_SLACK_MM = 400.0
_FINEST_MM = 0.7
_ROLL_SQUARES = 16
_MOST_SQUARES = 8192
_MOST_SIGHTINGS = 255
# A sighting votes for the ground within a cell of its weeds too, since timing noise moves a weed from frame to frame.
_NEAR = np.ones((2 * SQUARES_A_CELL + 1,) * 2, np.uint8)
_TO_CENTRES = np.array([0, 0, 0.5])


class GroundMap:
    """Holds at least the ground within `reach_mm` of the robot.

    The arrays wrap around: the square that holds (x_mm, y_mm) is [x_mm // square_mm % size, y_mm // square_mm % size],
    for the `size` squares each way from `first`. `_counts` is stale unless SEEN is set, `dots` unless EDGE_SIGHTED is,
    and `_crop_weights` unless the square was seen or had crop sighted.
    """

    def __init__(self, square_mm: float, reach_mm: float, vote_share: float, least_weed_mm2: float = 0.0) -> None:
        """A weed counts only in the sightings that show `least_weed_mm2` of it."""
        self._least_weed_mm2 = least_weed_mm2
        self.square_mm, self.reach_mm, self.vote_share = square_mm, reach_mm, float(vote_share)
        self._size = size = 1 << math.ceil(math.log2(2 * ((reach_mm + _SLACK_MM) / square_mm + _ROLL_SQUARES)))
        if size > _MOST_SQUARES:  # the config's own check cannot know the shape of a camera's frames
            raise InputError(f"the map cannot reach {reach_mm / 1000:.1f} m in cells this fine; raise [tool] cell_mm")
        self.flags = np.zeros((size, size), np.uint8)
        self.dots = np.zeros((size, size), np.int64)
        self._counts = np.zeros((size, size, 2), np.uint8)  # sightings, and those of them that vote for a weed
        self._crop_weights = np.zeros((size, size), np.uint8)
        self.first = (-size // 2, -size // 2)

    def forget(self) -> None:
        self.flags[:] = 0

    def follow(self, pose: Pose) -> None:
        x, y = (round(at_mm / self.square_mm) - self._size // 2 for at_mm in (pose.x_mm, pose.y_mm))
        if max(abs(x - self.first[0]), abs(y - self.first[1])) < _ROLL_SQUARES:
            return
        for flags, old, new in zip((self.flags, self.flags.T), self.first, (x, y), strict=True):
            start, count = min(old, new) % self._size, min(abs(new - old), self._size)
            flags[start : start + count] = flags[: max(0, start + count - self._size)] = 0
        self.first = (x, y)

    def add(
        self, plants: Plants, view: View, pose: Pose, votes: bool = True, scale: float = 1.0, turn_rad: float = 0.0
    ) -> None:
        """Without `votes`, a sighting counts only for new ground, and for crop that outweighs what is there.

        `scale` and `turn_rad` are how the camera has been measured to differ from its view.
        """
        weed, seen, robot_from_raster = view.top_down(plants.weed, plants.rows)
        if scale != 1 or turn_rad:
            robot_from_raster = view.true_from_stated(scale, turn_rad) @ robot_from_raster
        crop = view.top_down(plants.crop, plants.rows)[0]
        weed, crop = (np.ascontiguousarray(raster).view(np.uint8) for raster in (weed, crop))
        if self._least_weed_mm2:
            weed = _large_regions(weed, self._least_weed_mm2 / abs(np.linalg.det(robot_from_raster[:2, :2])))
        doubted = None if plants.seen is None else view.top_down(~plants.seen, plants.rows)[0].view(np.uint8)
        faint = None if (raster := faint_crop(plants)) is None else view.top_down(raster, plants.rows)[0].view(np.uint8)
        # A 4K mask is far finer than a square's dots, and would hold the control thread up.
        if seen is None and (step := int(_FINEST_MM / np.abs(robot_from_raster[:2, :2]).max())) > 1:
            weed, crop = _any_in_blocks(weed, step), _any_in_blocks(crop, step)
            doubted, faint = (None if each is None else _any_in_blocks(each, step) for each in (doubted, faint))
            robot_from_raster = robot_from_raster @ [[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2], [0, 0, 1]]
        layers = cv2.addWeighted(crop, CROP_SIGHTED, weed, SIGHTED, SEEN)
        if seen is not None:
            layers *= seen
        if doubted is not None:
            np.bitwise_and(layers, CROP_SIGHTED, out=layers, where=doubted > 0)
        if faint is not None:
            np.bitwise_or(layers, _FAINT, out=layers, where=faint > 0)
        squares_from_raster = (pose.ground_from_robot() @ robot_from_raster)[:2] / self.square_mm
        rows, columns = layers.shape
        corners = squares_from_raster @ [[-0.5, -0.5, columns - 0.5, columns - 0.5], [-0.5, rows - 0.5] * 2, [1] * 4]
        (x, x_count), (y, y_count) = map(self._squares_between, corners.tolist(), self.first)
        if min(x_count, y_count) <= 0:
            return
        squares_from_raster[0, 2] -= x
        squares_from_raster[1, 2] -= y
        centres_from_raster = (squares_from_raster - _TO_CENTRES)[::-1].copy()  # OpenCV takes the column first
        patch = cv2.warpAffine(layers, centres_from_raster, (y_count, x_count), flags=cv2.INTER_NEAREST)
        # The squares' centres find a plant's inside, and its outline finds the rest, down to a single pixel.
        _trace_weeds(patch, _outline(weed), columns, squares_from_raster)
        outline, held = _outline(crop), (self.flags, self._crop_weights)
        _trace_crop(*held, self.dots, x, y, patch.shape, outline, columns, squares_from_raster * DOTS)
        if len(outline):
            (a, b, _), (c, d, _), _ = robot_from_raster.tolist()
            pixel_mm2 = abs(a * d - b * c)
            area_mm2 = _crop_area(patch, outline, columns, squares_from_raster, pixel_mm2, self.square_mm**2)
            weights = crop_weights(area_mm2, self.square_mm, pixel_mm2)
        else:
            weights = np.zeros_like(patch)
        near = cv2.dilate(np.bitwise_and(patch, SIGHTED), _NEAR)
        _vote(*held, self._counts, x, y, patch, near, weights, votes, self.vote_share)

    def _squares_between(self, corners: list[float], first: int) -> tuple[int, int]:
        """Along one axis: the first square of the map that these corners enclose, and how many they do."""
        low = max(math.floor(min(corners)), first)
        return low, min(math.ceil(max(corners)), first + self._size) - low

    def flags_at(self, pose: Pose, robot_mm: np.ndarray) -> np.ndarray:
        """Under a float32 picture of (ahead_mm, left_mm) that lies within reach. Another thread may look."""
        squares = pose.ground_from_robot()[:2] / self.square_mm
        squares[:, 2] = squares[:, 2] % self._size - 0.5
        where = cv2.transform(robot_mm, squares[::-1].copy())  # OpenCV takes the column first
        return cv2.remap(self.flags, where, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_WRAP)  # type: ignore[call-overload]

    def mark_treated(self, points_mm: np.ndarray) -> None:
        squares = np.floor(points_mm / self.square_mm).astype(int)
        held = ((squares >= self.first) & (squares < np.add(self.first, self._size))).all(axis=1)
        self.flags[tuple((squares[held] % self._size).T)] |= TREATED


def _large_regions(raster: np.ndarray, least_px: float) -> np.ndarray:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(raster, connectivity=8)
    return raster & (stats[:, cv2.CC_STAT_AREA] >= least_px).take(np.asarray(labels, np.int32))


def _any_in_blocks(raster: np.ndarray, side: int) -> np.ndarray:
    rows = raster[::side].copy()
    for offset in range(1, side):
        later = raster[offset::side]
        rows[: len(later)] |= later
    return np.ascontiguousarray(cv2.dilate(rows, np.ones((1, side), np.uint8), anchor=(0, 0))[:, ::side])


def _outline(raster: np.ndarray) -> np.ndarray:
    """The flat indices of the pixels at the edge of a region."""
    if not raster.view(bool).any():
        return np.empty(0, np.intp)
    fixed = raster.view()
    fixed.flags.writeable = False  # or Numba would compile again, in a control step, for a caller's read-only mask
    return _edge_pixels(fixed)


@compiled
def _edge_pixels(raster: np.ndarray) -> np.ndarray:
    """One pass, in which bare ground goes by a word at a time. Eroding and comparing take three, a byte at a time."""
    rows, columns = raster.shape
    found, count = np.empty(raster.size, np.intp), 0  # only the pages that are written take memory
    is_edge = np.zeros(-(-columns // 8) * 8, np.uint8)
    eights, inner = is_edge.view(np.uint64), is_edge[1:]
    for row in range(rows):
        here, last = raster[row], columns - 1
        if 0 < row < rows - 1:
            above, middle, right, below = raster[row - 1, 1:], here[1:], here[2:], raster[row + 1, 1:]
            for at in range(columns - 2):
                inner[at] = middle[at] > min(min(above[at], below[at]), min(here[at], right[at]))
            is_edge[0], is_edge[last] = here[0], here[last]
        else:
            is_edge[:columns] = here
        for word in range(len(eights)):
            for column in range(8 * word, 8 * word + 8 * (eights[word] != 0)):
                if is_edge[column]:
                    found[count], count = row * columns + column, count + 1
    return found[:count]


@compiled
def _square_of(pixel: int, columns: int, to_squares: np.ndarray) -> tuple[int, int]:
    row, column = divmod(pixel, columns)
    x = math.floor(to_squares[0, 0] * column + to_squares[0, 1] * row + to_squares[0, 2])
    y = math.floor(to_squares[1, 0] * column + to_squares[1, 1] * row + to_squares[1, 2])
    return x, y


@compiled
def _trace_weeds(patch: np.ndarray, pixels: np.ndarray, columns: int, to_squares: np.ndarray) -> None:
    for pixel in pixels:
        x, y = _square_of(pixel, columns, to_squares)
        if 0 <= x < patch.shape[0] and 0 <= y < patch.shape[1]:
            patch[x, y] |= SIGHTED


@compiled
def _crop_area(
    patch: np.ndarray, outline: np.ndarray, columns: int, to_squares: np.ndarray, pixel_mm2: float, square_mm2: float
) -> np.ndarray:
    """Near enough, in each square: its pixels of the outline, or else all of it if its centre is crop."""
    area_mm2 = np.zeros(patch.shape, np.float32)
    for pixel in outline:
        x, y = _square_of(pixel, columns, to_squares)
        if 0 <= x < patch.shape[0] and 0 <= y < patch.shape[1]:
            area_mm2[x, y] += pixel_mm2
    areas, layers = area_mm2.ravel(), patch.ravel()
    for at in range(len(areas)):
        inside_mm2 = np.float32(square_mm2 if layers[at] & CROP_SIGHTED else 0)
        areas[at] = (areas[at] if areas[at] else inside_mm2) * np.float32(FAINT_SHARE if layers[at] & _FAINT else 1)
    return area_mm2


@compiled
def _trace_crop(
    flags: np.ndarray,
    crop_weights: np.ndarray,
    dots: np.ndarray,
    first_x: int,
    first_y: int,
    shape: tuple[int, int],
    pixels: np.ndarray,
    columns: int,
    to_dots: np.ndarray,
) -> None:
    """A pixel is crop out to its sides, which are dotted a third of a square apart or closer."""
    wrap = len(flags) - 1
    steps = math.ceil(
        3 * max(math.hypot(to_dots[0, 0], to_dots[1, 0]), math.hypot(to_dots[0, 1], to_dots[1, 1])) / DOTS
    )
    for pixel in pixels:
        row, column = divmod(pixel, columns)
        for step in range(steps):
            along = step / steps - 0.5
            for right, down in ((along, -0.5), (0.5, along), (-along, 0.5), (-0.5, -along)):
                u, v = column + 0.999 * right, row + 0.999 * down  # a side that lies between two dots takes the inner
                x = math.floor(to_dots[0, 0] * u + to_dots[0, 1] * v + to_dots[0, 2])
                y = math.floor(to_dots[1, 0] * u + to_dots[1, 1] * v + to_dots[1, 2])
                if 0 <= x < shape[0] * DOTS and 0 <= y < shape[1] * DOTS:
                    at = np.uint64((first_x + x // DOTS) & wrap), np.uint64((first_y + y // DOTS) & wrap)
                    dot = 1 << (x % DOTS * DOTS + y % DOTS)
                    if flags[at] & EDGE_SIGHTED:
                        dots[at] |= dot
                        continue
                    if not flags[at] & (SEEN | _ANY_CROP):
                        crop_weights[at] = 0
                    dots[at], flags[at] = dot, flags[at] | EDGE_SIGHTED


@compiled
def _vote(
    flags: np.ndarray,
    crop_weights: np.ndarray,
    counts: np.ndarray,
    first_x: int,
    first_y: int,
    patch: np.ndarray,
    near: np.ndarray,
    weights: np.ndarray,
    votes: bool,
    vote_share: float,
) -> None:
    wrap = flags.shape[0] - 1
    for row in range(patch.shape[0]):
        x = np.uint64((first_x + row) & wrap)
        for column in range(patch.shape[1]):
            y, new = np.uint64((first_y + column) & wrap), patch[row, column] & ~_FAINT
            old, added = flags[x, y], weights[row, column]
            if not old & (SEEN | _ANY_CROP):
                crop_weights[x, y] = 0
            sightings, ayes = (int(counts[x, y, 0]), int(counts[x, y, 1])) if old & SEEN else (0, 0)
            merged, is_vote = old | new & CROP_SIGHTED, new & SEEN and (votes or not old & SEEN)
            if is_vote:
                if sightings == _MOST_SIGHTINGS:
                    sightings, ayes = sightings // 2, ayes // 2
                sightings, ayes = sightings + 1, ayes + (near[row, column] > 0)
                counts[x, y, 0], counts[x, y, 1] = sightings, ayes
                merged = (old | new) & ~WEED
                if merged & SIGHTED and ayes >= vote_share * sightings - 1e-9:
                    merged |= WEED
            if added or merged & _ANY_CROP:
                held = int(crop_weights[x, y])
                crop_weights[x, y] = weight = min(held + int(added), FOR_GOOD) if is_vote else max(held, int(added))
                merged &= ~(CROP | CROP_EDGE)
                if weight >= sightings:
                    merged |= (CROP if merged & CROP_SIGHTED else 0) | (CROP_EDGE if merged & EDGE_SIGHTED else 0)
            flags[x, y] = merged
