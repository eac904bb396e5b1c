"""Fit a frame into a network's input as Ultralytics does, and take boxes back again."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from edgeweed.core.vision.manifest import Manifest


@dataclass(frozen=True)
class Letterbox:
    frame_width: int
    frame_height: int
    input_width: int
    input_height: int
    width: int  # the frame's part of the input
    height: int
    scale: float
    balanced: bool = False

    @classmethod
    def fit(cls, frame_width: int, frame_height: int, manifest: Manifest) -> "Letterbox":
        input_width, input_height = manifest.width_px, manifest.height_px
        scale = min(input_height / frame_height, input_width / frame_width)
        width, height = max(1, round(frame_width * scale)), max(1, round(frame_height * scale))
        if stride := manifest.stride_px:  # a dynamic model needs padding only up to its stride
            input_width, input_height = -(-width // stride) * stride, -(-height // stride) * stride
        return cls(frame_width, frame_height, input_width, input_height, width, height, scale, manifest.balanced)

    def top_rows(self, height_px: int) -> "Letterbox":
        """For the top of the frame only: as much as fills an input of this height, at the same scale."""
        frame_height = max(1, round(height_px * self.frame_height / self.height))
        return replace(self, frame_height=frame_height, input_height=height_px, height=height_px)

    @property
    def input_size(self) -> tuple[int, int]:
        return self.input_height, self.input_width

    @property
    def left(self) -> int:
        return (self.input_width - self.width) // 2

    @property
    def top(self) -> int:
        return (self.input_height - self.height) // 2

    def content(self, padded: np.ndarray, step: int = 1) -> np.ndarray:
        """The view that holds the frame, of an array with a pixel for each `step` of the input's."""
        top, left = self.top // step, self.left // step
        return padded[top : top + self.height // step, left : left + self.width // step]

    def write(self, image: np.ndarray, pixels: np.ndarray) -> None:
        """Resize straight into the network's input. The padding is left as it is."""
        if pixels.shape == image.shape:
            pixels[:] = image
        else:
            pixels = self.content(pixels)
            cv2.resize(image, (self.width, self.height), dst=pixels, interpolation=cv2.INTER_LINEAR)
        if self.balanced:
            from edgeweed.core.vision.balance import balance  # Numba is slow to load, and other models need none

            balance(pixels, (self.height, self.width))

    def to_frame(self, boxes: np.ndarray) -> np.ndarray:
        """Corner boxes, from the input's pixels to the frame's."""
        moved = self.points_to_frame(boxes.reshape(-1, 2)).reshape(-1, 4)
        return moved.clip(0, (self.frame_width, self.frame_height) * 2)

    def points_to_frame(self, points: np.ndarray) -> np.ndarray:
        return (points - (self.left, self.top)) / self.scale

    def raster_shape(self) -> tuple[int, int]:
        """The frame's shape, divided by the largest whole number that keeps all the detail that the network saw."""
        divisor = max(1, int(1 / self.scale))
        return max(1, round(self.frame_height / divisor)), max(1, round(self.frame_width / divisor))
