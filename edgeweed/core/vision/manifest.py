"""What the runtime must know about a model to feed it and to read its outputs."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from edgeweed.core.settings import Settings
from edgeweed.core.vision.plants import Role

MANIFEST_VERSION = 5
MAX_SIDE_PX = 8192
MAX_KEYPOINTS = 256

# raw: [1, 4 + classes, anchors]. v5: [1, anchors, 5 + classes]. semantic: a class for each pixel.
# final: [1, detections, 6]. candidates: the same rows, but before NMS.
ExportLayout = Literal["raw", "v5", "final", "semantic"]
Layout = Literal[ExportLayout, "candidates"]
Precision = Literal["fp32", "fp16", "int8"]
Pixels = Annotated[int, Field(gt=0, le=MAX_SIDE_PX)]
Share = Annotated[float, Field(ge=0, le=1)]


class GateResult(Settings):
    """Agreement with FP32 on photos that calibration never saw. With no photos, there are no scores."""

    photos: int
    backend: str
    scores: dict[str, float]


class Reference(Settings):
    """What a build before version 4 kept to check an engine with. An engine is now checked against the CPU itself."""

    photo: str | None  # a JPEG in base64; None for the test pattern
    fingerprint: list[list[float]]


class Build(Settings):
    """What `edgeweed build` made."""

    precision: Precision
    target: Literal["cpu", "gpu"]
    source_sha256: str
    float_layers: tuple[str, ...]  # those that the gate kept out of the lower precision
    hard_swish_layers: tuple[str, ...]  # those that have a fitted HardSwish in place of SiLU
    raw_output: str | None  # the tensor that candidates are chosen from, if its layout is raw
    gate: GateResult
    reference: Reference | None = None


class Keypoints(Settings):
    """A pose model's, which follow each box where a segmenter's mask coefficients would."""

    count: int = Field(ge=1, le=MAX_KEYPOINTS)
    values: Literal[2, 3]  # x and y in the input's pixels, and perhaps the chance that the point is visible
    stem: int = Field(0, ge=0)  # which of them it is

    @model_validator(mode="after")
    def _has_its_stem(self) -> "Keypoints":
        if self.stem >= self.count:
            raise ValueError("the stem is not one of the keypoints")
        return self

    @property
    def columns(self) -> int:
        return self.count * self.values


class Manifest(Settings):
    version: int = MANIFEST_VERSION
    classes: tuple[str, ...] = Field(min_length=1)
    roles: dict[str, Role] = Field(default_factory=dict)
    height_px: Pixels
    width_px: Pixels
    stride_px: Pixels | None = None  # a dynamic model takes any multiple of this
    band_stride_px: Pixels | None = None  # a network that sees only nearby pixels takes any height that is a multiple
    layout: Layout | None = None  # as stated by the file or the user; None where only the shapes can tell
    keypoints: Keypoints | None = None
    nms_free: bool = False  # it was trained to give one box a plant, so its boxes need no NMS
    balanced: bool = False  # it was trained on pictures that went through `balance`
    crop_share: Share | None = None  # crop's share of the plants' area in the labels that it was trained on
    build: Build | None = None  # None for a file as its trainer exported it
