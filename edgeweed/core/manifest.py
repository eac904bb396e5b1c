"""What the runtime must know about a model to feed it and to read its outputs."""

from dataclasses import dataclass
from typing import Literal

# raw: [1, 4+classes, anchors]. v5: [1, anchors, 5+classes]. final: [1, detections, 6]. semantic: a class a pixel.
Layout = Literal["raw", "v5", "final", "semantic"]


@dataclass(frozen=True)
class Manifest:
    classes: tuple[str, ...]
    height_px: int
    width_px: int
    stride_px: int | None  # a dynamic model takes any multiple of this; None for a static one
    layout: Layout | None  # as stated by the file or the user; None where only the shapes can tell
