"""The last few frames of each camera, fixed to the ground, and the blobs in them that are not yet part of a track."""

import itertools
import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgeweed.core.masks.bits import Bits
from edgeweed.core.masks.regions import Regions
from edgeweed.core.motion import Motion
from edgeweed.core.placement import ErrorBound, Placement
from edgeweed.core.vision.plants import Detection, Plants
from edgeweed.ground.view import View

UNSEEN, SOIL, FIRST_CLASS = 0, 1, 2  # a sighting's labels
LARGEST_MM = 360.0  # across a plant, or a clump of plants that touch
_FINEST_MM = 0.5
_SIGHTINGS_A_SPOT = 12
_MOST_SIGHTINGS = 96  # of each camera
_MOST_BLOBS = 1000  # of each sighting
_LEAST_BLOB_PX = 3

# Points on the ground are complex, as x_mm + i y_mm. A blob is a patch of pixels, or a detector's box.
BLOB = np.dtype(
    [
        ("centre", complex),
        ("anchor", complex),  # a spot that is on the patch, or a box's keypoint if it has one
        ("radius_mm", float),
        ("area_mm2", float),
        ("is_box", bool),
        ("has_stem", bool),
        ("stem_error_mm", float),  # 0 for a keypoint, which comes with none
        ("label", np.uint8),  # of a box
        ("sighting", int),
    ]
)


@dataclass(frozen=True, eq=False)
class Sighting:
    number: int
    labels: np.ndarray  # as seen from above
    raster_from_ground: np.ndarray  # 2x3, to the column and row
    pixel_mm: float
    error_mm: float  # of its place, by the time that its ground reaches the tool
    far_travelled_mm: float  # when its far edge does

    def pixel_of(self, point: complex) -> tuple[float, float]:
        (a, b, c), (d, e, f) = self.raster_from_ground.tolist()
        return a * point.real + b * point.imag + c, d * point.real + e * point.imag + f

    def inside_mm(self, point: complex) -> float:
        """From the raster's nearest edge, and negative outside."""
        (column, row), (height, width) = self.pixel_of(point), self.labels.shape
        return min(column + 0.5, row + 0.5, width - 0.5 - column, height - 0.5 - row) * self.pixel_mm

    def saw(self, point: complex) -> bool:
        column, row = self.pixel_of(point)
        return self.inside_mm(point) > 0 and self.labels[round(row), round(column)] != UNSEEN


def bound_mm(bound: ErrorBound) -> float:
    return math.hypot(max(bound.early_mm, bound.late_mm), bound.across_mm)


class RecentSightings:
    def __init__(self, cameras: int, unnamed: str) -> None:
        """`unnamed` is the class of a plant that is in none of a result's classes."""
        self.names = [unnamed]  # by label, from FIRST_CLASS
        self.blobs = np.zeros(0, BLOB)
        self.count = 0
        self._cameras = [deque[Sighting](maxlen=_MOST_SIGHTINGS) for _ in range(cameras)]
        self._kept_at_mm = [math.inf] * cameras
        self._near_mm: dict[int, float] = {}
        self._has_keypoints = False

    def __iter__(self) -> Iterator[Sighting]:
        return itertools.chain.from_iterable(self._cameras)

    @property
    def near_mm(self) -> float:
        """Ground that is less far ahead of the tool than this will not be seen again."""
        return min(self._near_mm.values(), default=0.0)

    def forget(self) -> None:
        self.blobs, self._kept_at_mm = self.blobs[:0], [math.inf] * len(self._cameras)
        for sightings in self._cameras:
            sightings.clear()

    def add(self, plants: Plants, view: View, motion: Motion, placement: Placement, camera: int) -> None:
        """Frames are kept by distance, so that a standstill cannot outvote the rest."""
        far_mm, near_mm = map(view.ahead_mm_at, plants.rows)
        spacing_mm = (far_mm - near_mm) / _SIGHTINGS_A_SPOT
        if motion.speed_mm_s < 0 or abs(motion.travelled_mm - self._kept_at_mm[camera]) < spacing_mm:
            return
        if plants.seen is not None and not plants.seen.any():
            return
        self._kept_at_mm[camera], self._near_mm[camera] = motion.travelled_mm, near_mm
        self.count += 1
        ground_from_robot = motion.pose.ground_from_robot() @ view.true_from_stated(placement.scale, placement.turn_rad)
        labels, robot_from_raster = self._labels(plants, view)
        ground_from_raster = ground_from_robot @ robot_from_raster
        pixel_mm = math.sqrt(abs(np.linalg.det(ground_from_raster)))
        if boxes := self._boxes(plants):
            blobs = self._box_blobs(boxes, view, ground_from_robot)
        else:
            blobs = _patch_blobs(labels, ground_from_raster, pixel_mm)
        blobs["sighting"] = self.count
        place = np.linalg.inv(ground_from_raster)[:2], pixel_mm, bound_mm(placement.bound)
        self._cameras[camera].append(Sighting(self.count, labels, *place, motion.travelled_mm + far_mm))
        for sightings in self._cameras:
            while sightings and sightings[0].far_travelled_mm < motion.travelled_mm + self.near_mm - 2 * LARGEST_MM:
                sightings.popleft()
        self.blobs = np.concatenate([self.blobs, blobs])

    def _label_of(self, name: str) -> int:
        if name not in self.names and len(self.names) < 256 - FIRST_CLASS:
            self.names.append(name)
        return FIRST_CLASS + (self.names.index(name) if name in self.names else 0)

    def _labels(self, plants: Plants, view: View) -> tuple[np.ndarray, np.ndarray]:
        """With them comes `robot_from_raster`."""
        step = max(1, int(_FINEST_MM * plants.weed.shape[1] / view.width_mm))

        def above(raster: np.ndarray) -> np.ndarray:
            return view.top_down(raster, plants.rows)[0][::step, ::step]

        weed, in_view, robot_from_raster = view.top_down(plants.weed, plants.rows)
        weed = np.ascontiguousarray(weed[::step, ::step])
        labels = weed.view(np.uint8) + np.uint8(SOIL)
        for name, raster in plants.by_class.items():
            if (found := above(raster) & weed).any():
                np.copyto(labels, self._label_of(name), where=found)
        if in_view is not None:
            labels *= in_view[::step, ::step]
        if plants.seen is not None:
            labels *= ~above(~plants.seen)
        return labels, robot_from_raster @ np.diag([step, step, 1])

    def _boxes(self, plants: Plants) -> list[Detection]:
        """The detections that the tool treats, if they have keypoints or the rasters hold nothing finer."""
        (height, width), (top, bottom) = plants.weed.shape, plants.rows
        x_scale, y_scale = width / plants.width, height / plants.height / (bottom - top)
        self._has_keypoints = self._has_keypoints or any(each.stem for each in plants.detections)
        found = []
        for each in plants.detections:
            if each.name in plants.by_class:
                x1, y1, x2, y2 = (
                    round(at) - shift for at, shift in zip(each.box, (0, top * plants.height) * 2, strict=True)
                )
                window = np.s_[
                    max(0, int(y1 * y_scale)) + 1 : int(y2 * y_scale) - 1, int(x1 * x_scale) + 1 : int(x2 * x_scale) - 1
                ]
                if plants.weed[window].any():
                    if not (self._has_keypoints or plants.by_class[each.name][window].all()):
                        return []
                    found.append(each)
        return found[:_MOST_BLOBS]

    def _box_blobs(self, boxes: list[Detection], view: View, ground_from_robot: np.ndarray) -> np.ndarray:
        # Boxes and stems are rounded as a recording keeps them, so that a replay decides the same.
        corners = np.round([each.box for each in boxes]).reshape(-1, 2, 2)
        stems = [
            [round(at, 2) for at in each.stem] if each.stem else box.mean(axis=0)
            for each, box in zip(boxes, corners, strict=True)
        ]
        pixels = np.concatenate([corners, np.array(stems)[:, None]], axis=1) - 0.5
        robot_mm = view.robot_from_pixels(pixels.reshape(-1, 2))
        first, last, anchors = _on_ground(ground_from_robot, robot_mm).reshape(-1, 3).T
        blobs = np.zeros(len(boxes), BLOB)
        blobs["centre"], blobs["anchor"], blobs["radius_mm"] = (first + last) / 2, anchors, np.abs(last - first) / 2
        blobs["area_mm2"] = np.abs(robot_mm[0::3] - robot_mm[1::3]).prod(axis=1)
        blobs["is_box"], blobs["has_stem"] = True, [bool(each.stem) for each in boxes]
        blobs["stem_error_mm"] = [round(each.stem_error_px or 0, 2) * view.width_mm / view.width_px for each in boxes]
        blobs["label"] = [self._label_of(each.name) for each in boxes]
        return blobs[np.isfinite(first + last + anchors)]


def _patch_blobs(labels: np.ndarray, ground_from_raster: np.ndarray, pixel_mm: float) -> np.ndarray:
    regions = Regions(Bits.of(labels >= FIRST_CLASS))
    kept = np.argsort(-regions.areas_px, kind="stable")[:_MOST_BLOBS]
    kept = kept[regions.areas_px[kept] >= _LEAST_BLOB_PX]
    first, last, anchors = (_on_ground(ground_from_raster, each[kept]) for each in regions.extents())
    blobs = np.zeros(len(kept), BLOB)
    blobs["centre"], blobs["anchor"], blobs["radius_mm"] = (first + last) / 2, anchors, np.abs(last - first) / 2
    blobs["area_mm2"] = regions.areas_px[kept] * pixel_mm**2
    return blobs


def _on_ground(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y, offset = matrix[0] + 1j * matrix[1]
    return points[:, 0] * x + points[:, 1] * y + offset
