"""What a network found in one frame, before roles turn it into weed and crop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgeweed.core.masks.patch import Patch
from edgeweed.core.vision.manifest import Keypoints
from edgeweed.core.vision.plants import Detection, Role, grow_mask, resize_mask
from edgeweed.perception.decode import Boxes
from edgeweed.perception.letterbox import Letterbox
from edgeweed.perception.rasters import instance_masks, paint_boxes, paint_classes, paint_instances

_VISIBLE = 0.5
_STEM_LEEWAY = 0.25  # of a box's longer side. A plant that leans has its stem outside its leaves


@dataclass(frozen=True, eq=False)
class ClassMap:
    roles: tuple[Role, ...]
    indices: np.ndarray  # spans the frame; an index past the last class is the background of a lone class

    def detections(self) -> tuple[Detection, ...]:
        return ()

    def paint(self, wanted: tuple[Role, ...]) -> np.ndarray:
        return paint_classes(self.indices, _having(self.roles, wanted))

    def cover(self, wanted: tuple[Role, ...], width: int, height: int, margin_px: int = 0) -> np.ndarray:
        mask = resize_mask(self.paint(wanted), width, height)
        return grow_mask(mask, margin_px) if margin_px else mask

    def above(self, conf: float) -> "ClassMap":
        return self

    def kept(self) -> "ClassMap":
        return replace(self, indices=self.indices.copy())


@dataclass(frozen=True, eq=False)
class Instances:
    names: tuple[str, ...]
    roles: tuple[Role, ...]
    boxes: Boxes  # best first, in the frame's pixels
    prototypes: np.ndarray | None  # None for a model without masks
    letterbox: Letterbox
    keypoints: Keypoints | None = None

    def detections(self) -> tuple[Detection, ...]:
        boxes = self.boxes
        rows = zip(boxes.classes.tolist(), boxes.scores.tolist(), boxes.corners.tolist(), self._stems(), strict=True)
        return tuple(Detection(self.names[i], self.roles[i], score, tuple(box), stem) for i, score, box, stem in rows)

    def paint(self, wanted: tuple[Role, ...]) -> np.ndarray:
        """The raster of all that has one of these roles: its masks if there are any, else its boxes."""
        chosen, letterbox = self._chosen(wanted), self.letterbox
        if self.prototypes is not None:
            return paint_instances(chosen.corners, chosen.coefficients, self.prototypes, letterbox)
        return paint_boxes(chosen.corners, (letterbox.frame_width, letterbox.frame_height), letterbox.raster_shape())

    def cover(self, wanted: tuple[Role, ...], width: int, height: int, margin_px: int = 0) -> np.ndarray:
        """Whole boxes, at the frame's size, each grown by the margin."""
        corners = self._chosen(wanted).corners + np.array([-1, -1, 1, 1]) * margin_px
        return paint_boxes(corners.clip(0), (width, height), (height, width))

    def masks(self) -> Iterator[Patch]:
        """Each detection's own mask, at the frame's size."""
        assert self.prototypes is not None
        shape = self.letterbox.frame_height, self.letterbox.frame_width
        return instance_masks(self.boxes.corners, self.boxes.coefficients, self.prototypes, self.letterbox, shape)

    def pick(self, which: np.ndarray) -> "Instances":
        return replace(self, boxes=self.boxes.pick(which))

    def above(self, conf: float) -> "Instances":
        """NMS goes from the best box down, so this is what a higher threshold would have found."""
        return self.pick(self.boxes.scores > conf)

    def kept(self) -> "Instances":
        """A copy that outlives the back end's buffers."""
        return replace(self, prototypes=None if self.prototypes is None else self.prototypes.copy())

    def _stems(self) -> list[tuple[float, float] | None]:
        """None where the model says that the stem is hidden, or puts it well away from its own plant."""
        if not (keypoints := self.keypoints):
            return [None] * len(self.boxes.scores)
        stems = self.boxes.coefficients.reshape(-1, keypoints.count, keypoints.values)[:, keypoints.stem]
        points = self.letterbox.points_to_frame(stems[:, :2])
        low, high = self.boxes.corners[:, :2], self.boxes.corners[:, 2:]
        leeway = _STEM_LEEWAY * (high - low).max(axis=1, keepdims=True)
        found = ((points >= low - leeway) & (points <= high + leeway)).all(axis=1)
        found &= (stems[:, 2:] >= _VISIBLE).all(axis=1)
        return [(x, y) if is_found else None for (x, y), is_found in zip(points.tolist(), found, strict=True)]

    def _chosen(self, wanted: tuple[Role, ...]) -> Boxes:
        return self.boxes.pick(_having(self.roles, wanted)[self.boxes.classes])


Findings = ClassMap | Instances


def _having(roles: tuple[Role, ...], wanted: tuple[Role, ...]) -> np.ndarray:
    return np.array([role in wanted for role in roles])
