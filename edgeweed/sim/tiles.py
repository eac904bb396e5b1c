"""A field paved with a data set's photos, whose labels are its true plants."""

import functools
import math

import cv2
import numpy as np

from edgeweed.core.errors import InputError
from edgeweed.datasets.dataset import Dataset
from edgeweed.evaluation.truth import BODY_PITCH_MM, Course, TruePlant
from edgeweed.sim.camera import ground_from_pixels
from edgeweed.sim.species import Species

_COLUMNS = 64  # of photos, before a row of them repeats
_KEPT_BYTES = 256 << 20
_SMALLEST_TILE_MM = 50.0
_MOST_TILES = 20_000


class TiledField:
    """Rows of photos, top forward, drawn by lot. Each row is slid sideways, so plants meet the lanes in every way."""

    has_stems = False

    def __init__(
        self, data: Dataset, mm_per_px: float, seed: int, course: Course, extent_mm: tuple[float, float, float]
    ) -> None:
        """`extent_mm` is the start and the end along the course, and the width. The photos go on beyond it."""
        self._data, self._mm_per_px, self._seed = data, mm_per_px, seed
        weeds, crops = ([name for name in data.classes if data.roles[name] == role] for role in ("weed", "crop"))
        self.species = Species.named(weeds, crops)
        self._kinds = {self.species.code(name, name in crops): (name, name in crops) for name in (*weeds, *crops)}
        codes = {name: code for code, (name, _) in self._kinds.items()}
        self._codes = np.array([codes.get(name, 0) for name in data.classes], np.uint8)  # by the data set's numbers
        self._size_px = sorted(sample.size for sample in data.samples)[len(data.samples) // 2]  # others are scaled
        self._wide_mm, self._long_mm = (side * mm_per_px for side in self._size_px)
        start_mm, end_mm, width_mm = extent_mm
        self._origin_mm = start_mm
        step_mm = min(self._wide_mm, self._long_mm)
        if step_mm < _SMALLEST_TILE_MM or end_mm * width_mm / self._wide_mm / self._long_mm > _MOST_TILES:
            raise InputError(
                f"a photo covers {self._wide_mm:g} x {self._long_mm:g} mm, too little to pave this field; "
                "check --mm-per-px, or drive fewer --metres"
            )
        kept = functools.lru_cache(max(8, _KEPT_BYTES // (4 * math.prod(self._size_px))))
        self._image, self._labels = kept(self._read_image), kept(self._read_labels)
        self._row, self._plants_of = functools.cache(self._lay_row), functools.cache(self._read_plants)
        along_mm, across_mm = np.arange(0, end_mm + step_mm, step_mm / 4), width_mm / 2 + step_mm / 4
        points = course.place(
            along_mm[:, None], 0, np.linspace(-across_mm, across_mm, 2 + int(8 * across_mm / step_mm))
        )
        tiles = {self._tile_at(point.real, point.imag) for point in points.ravel().tolist()}
        self.plants = [plant for tile in sorted(tiles) for plant in self._plants_on(*tile)]

    def photograph(
        self, x_mm: float, y_mm: float, view_width_mm: float, width_px: int, height_px: int, heading_rad: float = 0.0
    ) -> np.ndarray:
        matrix = ground_from_pixels(x_mm, y_mm, view_width_mm, width_px, height_px, heading_rad)
        mosaic, matrix = self._mosaic(matrix, width_px, height_px, labels=False)
        if (shrink := round(view_width_mm / width_px / self._mm_per_px)) > 1:  # a camera's pixel averages its ground
            mosaic = cv2.blur(mosaic, (shrink, shrink))
            matrix[:, 2] += (1 - shrink % 2) / 2
        return cv2.warpAffine(mosaic, matrix, (width_px, height_px), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    texture = photograph

    def labels(
        self, x_mm: float, y_mm: float, view_width_mm: float, width_px: int, height_px: int, heading_rad: float = 0.0
    ) -> np.ndarray:
        matrix = ground_from_pixels(x_mm, y_mm, view_width_mm, width_px, height_px, heading_rad)
        mosaic, matrix = self._mosaic(matrix, width_px, height_px, labels=True)
        return cv2.warpAffine(mosaic, matrix, (width_px, height_px), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)

    def _mosaic(self, ground: np.ndarray, width_px: int, height_px: int, labels: bool) -> tuple[np.ndarray, np.ndarray]:
        """The photos' own pixels under a view, and the matrix from the view's to those."""
        scale = 1 / self._mm_per_px
        matrix = np.array([[0, -scale, -0.5], [-scale, 0, self._origin_mm * scale - 0.5]]) @ ground
        corners = matrix @ [[0, 0, width_px, width_px], [0, height_px] * 2, [1] * 4]
        (left, top), (right, bottom) = np.floor([corners.min(axis=1) - 4, corners.max(axis=1) + 6]).astype(int).tolist()
        mosaic = np.empty((bottom - top, right - left, *(() if labels else (3,))), np.uint8)
        wide, long = self._size_px
        for row in range(top // long, (bottom - 1) // long + 1):
            slid, samples = self._row(row)
            for column in range((left - slid) // wide, (right - 1 - slid) // wide + 1):
                tile = (self._labels if labels else self._image)(samples[column % _COLUMNS])
                x, y = column * wide + slid - left, row * long - top
                part = tile[max(0, -y) : bottom - top - y, max(0, -x) : right - left - x]
                mosaic[max(0, y) :, max(0, x) :][: part.shape[0], : part.shape[1]] = part
        return mosaic, matrix - [[0, 0, left], [0, 0, top]]

    def _lay_row(self, row: int) -> tuple[int, list[int]]:
        """How many pixels it is slid to the right, and its photos. Rows count backward, as a picture's do."""
        random = np.random.default_rng([self._seed, row % 2**32])
        return int(random.integers(self._size_px[0])), random.integers(len(self._data.samples), size=_COLUMNS).tolist()

    def _tile_at(self, x_mm: float, y_mm: float) -> tuple[int, int]:
        row = math.floor((self._origin_mm - x_mm) / self._long_mm)
        return row, math.floor((-y_mm / self._mm_per_px - self._row(row)[0]) / self._size_px[0])

    def _plants_on(self, row: int, column: int) -> list[TruePlant]:
        slid, samples = self._row(row)
        corner = np.array([self._origin_mm - row * self._long_mm, -column * self._wide_mm - slid * self._mm_per_px])
        return [
            TruePlant(is_crop, x_mm, y_mm, tuple(corner + leaf for leaf in leaves), corner + body, name)
            for code, centre, leaves, body in self._plants_of(samples[column % _COLUMNS])
            for name, is_crop in [self._kinds[code]]
            for x_mm, y_mm in [(corner + centre).tolist()]
        ]

    def _read_image(self, index: int) -> np.ndarray:
        return cv2.resize(self._data.samples[index].image(), self._size_px, interpolation=cv2.INTER_AREA)

    def _instances(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A number for each plant's pixels, and each number's label. Without masks, a plant fills its box."""
        sample = self._data.samples[index]
        labels = sample.labels()
        if (instances := labels.instances) is None:
            instances = np.zeros(sample.size[::-1], np.uint16)
            boxes = np.round(labels.boxes).astype(int).clip(0)
            for at in np.argsort(-np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)):
                instances[boxes[at, 1] : boxes[at, 3], boxes[at, 0] : boxes[at, 2]] = at + 1
        kinds = [0, *self._codes[labels.classes]]
        return cv2.resize(instances, self._size_px, interpolation=cv2.INTER_NEAREST), np.array(kinds, np.uint8)

    def _read_labels(self, index: int) -> np.ndarray:
        instances, kinds = self._instances(index)
        return kinds[instances]

    def _read_plants(self, index: int) -> list[tuple[int, np.ndarray, list[np.ndarray], np.ndarray]]:
        """Each one's label, centre, outlines and body, in millimetres from the photo's far left corner."""
        instances, kinds = self._instances(index)
        grid_mm = np.mgrid[
            BODY_PITCH_MM / 2 : self._long_mm : BODY_PITCH_MM, BODY_PITCH_MM / 2 : self._wide_mm : BODY_PITCH_MM
        ]
        under = instances[tuple((grid_mm / self._mm_per_px).astype(int))]
        grid_mm, under = grid_mm[:, under > 0], under[under > 0]
        plants, every = [], max(1, round(1 / self._mm_per_px))
        for number in np.flatnonzero(kinds):
            mask = (instances == number).view(np.uint8)
            if contours := cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
                centre = -(cv2.findNonZero(mask).reshape(-1, 2).mean(axis=0)[::-1] + 0.5) * self._mm_per_px
                leaves = [-(contour[::every, 0, ::-1] + 0.5) * self._mm_per_px for contour in contours]
                plants.append((int(kinds[number]), centre, leaves, -grid_mm[:, under == number].T))
        return plants
