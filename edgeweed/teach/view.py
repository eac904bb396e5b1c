"""A photo as the teacher sees it: a description of each patch, and the colour of each pixel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from edgeweed.teach.taps import Tap, TapRole

VIEW_PX = 640  # its long side, at most
_SAMPLES_A_PATCH = 4  # each way, for a quick estimate of how much of it is plant
_BLACK_SHARE = 0.08  # of the mean brightness; it keeps the noise of deep shadow from passing for colour
_MOST_OPINION = 3.0  # of a model's logits, so that a few taps can overrule it
_COLOUR_SCALES = np.array([8, 4, 1.5], np.float32)  # so that each varies about as much over a field


@dataclass(frozen=True)
class Opinion:
    """What a model that is being improved makes of a photo."""

    classes: dict[str, TapRole]  # its plant classes
    logits: np.ndarray  # [height, width, class] over the view, at any size: soil, and then `classes`

    def covers(self, grid_size: tuple[int, int]) -> np.ndarray:
        """[class, patch]: the share of each patch that it gives to each class."""
        found = self.logits.argmax(axis=2)
        masks = ((found == code).astype(np.float32) for code in range(self.logits.shape[2]))
        return np.array([cv2.resize(mask, grid_size, interpolation=cv2.INTER_AREA).ravel() for mask in masks])

    def logit(self, yes: list[str], no: list[str] | None) -> np.ndarray:
        """Of some classes against others, or against soil. It is against any class that it does not know."""
        names = list(self.classes)
        sides = [[0] if side is None else [names.index(n) + 1 for n in side if n in names] for side in (yes, no)]
        if not all(sides):
            return np.full(self.logits.shape[:2], _MOST_OPINION * (bool(sides[0]) - bool(sides[1])), np.float32)
        for_yes, for_no = (np.max([self.logits[..., at] for at in side], axis=0) for side in sides)
        return (for_yes - for_no).clip(-_MOST_OPINION, _MOST_OPINION)


@dataclass(frozen=True, eq=False)
class View:
    name: str
    image: np.ndarray
    patches: np.ndarray  # float32 [rows, columns, features]
    source_size: tuple[int, int]  # the width and height that taps count in
    opinion: Opinion | None = None

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    @property
    def grid_size(self) -> tuple[int, int]:
        return self.patches.shape[1], self.patches.shape[0]

    @property
    def patch_px(self) -> float:
        return self.size[0] / self.grid_size[0]

    def colours(self) -> np.ndarray:
        """[height, width, 3]: green over red, green over blue, and brightness, as logarithms."""
        smooth = cv2.GaussianBlur(self.image, (5, 5), 0.8)
        mean = max(1.0, float(np.mean(cv2.mean(smooth)[:3])))
        logs = cv2.LUT(smooth, np.log(np.arange(256) / mean + _BLACK_SHARE).astype(np.float32))
        return cv2.transform(logs, np.array([[0, 1, -1], [-1, 1, 0], [0, 1, 0]], np.float32) * _COLOUR_SCALES[:, None])

    @cached_property
    def coarse_colours(self) -> np.ndarray:
        size = [side * _SAMPLES_A_PATCH for side in self.grid_size]
        return cv2.resize(self.colours(), size, interpolation=cv2.INTER_NEAREST_EXACT)

    def colours_at(self, taps: Sequence[Tap]) -> np.ndarray:
        """Kept, since every new tap asks for those of all the earlier ones."""
        if new := [tap for tap in taps if tap not in self._tapped_colours]:
            self._tapped_colours.update(zip(new, self.at(self.colours(), new), strict=True))
        return np.array([self._tapped_colours[tap] for tap in taps], np.float32).reshape(-1, 3)

    @cached_property
    def _tapped_colours(self) -> dict[Tap, np.ndarray]:
        return {}

    def pixel(self, tap: Tap) -> tuple[int, int]:
        (width, height), (source_width, source_height) = self.size, self.source_size
        x, y = (tap.x_px + 0.5) * width / source_width, (tap.y_px + 0.5) * height / source_height
        return min(int(x), width - 1), min(int(y), height - 1)

    def thickest_place(self, mask: np.ndarray, weights: np.ndarray | None = None) -> tuple[int, int]:
        """A place to lead the user to, as taps count: well inside `mask`, where `weights` over the photo are high."""
        depth = np.minimum(
            cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L1, 3)[1:-1, 1:-1], self.patch_px / 2
        )
        around = cv2.GaussianBlur(depth, (0, 0), self.patch_px / 2)
        y, x = np.unravel_index(
            (depth * around * (1 if weights is None else cv2.resize(weights, self.size))).argmax(), depth.shape
        )
        return int(x * self.source_size[0] / self.size[0]), int(y * self.source_size[1] / self.size[1])

    def at(self, raster: np.ndarray, taps: Sequence[Tap]) -> np.ndarray:
        """The values under the taps, of a raster [rows, columns, values] of any size that spans the photo."""
        last = np.array(raster.shape[1::-1]) - 1
        pixels = np.array([self.pixel(tap) for tap in taps]).reshape(-1, 2)
        places = ((pixels + 0.5) * (last + 1) / self.size - 0.5).clip(0, last)
        before = places.astype(int)
        (left, top), (right, bottom) = before.T, np.minimum(before + 1, last).T
        across, down = (places - before).astype(np.float32).T[..., None]
        upper, lower = (raster[row, left] * (1 - across) + raster[row, right] * across for row in (top, bottom))
        return upper * (1 - down) + lower * down
