"""The `[perception]` table, which is also the keywords of `edgeweed.load`."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from edgeweed.core.settings import Settings
from edgeweed.core.vision.manifest import ExportLayout, Precision
from edgeweed.core.vision.roles import split_names

BackendName = Literal["auto", "cpu", "onnxruntime", "openvino", "cuda", "tensorrt", "torch"]
STARTER = "starter"  # the name of the bundled model
STARTER_FORMS: dict[str, Precision | None] = {
    STARTER: None,  # it is left to the back end
    "starter-fp32": "fp32",
    "starter-fp16": "fp16",
    "starter-int8": "int8",
}
EXG_THRESHOLD = 0.1
MIN_WEED_MM2, CROP_MARGIN_MM = 10.8, 4.0  # for the modes that find weed by its colour
SEMANTIC_WEED_CONF = 0.5  # of a semantic model; at this or less, each pixel simply has its likeliest class
PUBLISHED_MM_PER_PX = 0.268  # the rig of the RCW-YOLOv10 paper; it stands in where no view width is known

# Every other key works in every mode, or is a limit that the mode keeps anyway, as `threads` and `bands` are.
_IDLE_KEYS = {
    "model": (),
    "indirect": ("weed_conf",),
    "green": (
        "weed",
        "soil",
        "ignore",
        "conf",
        "weed_conf",
        "iou",
        "classes",
        "layout",
        "crop_margin_mm",
        "crop_share",
    ),
}


def _as_names(value: Any) -> Any:
    if isinstance(value, str):
        return split_names(value)
    return tuple(value) if isinstance(value, list) else value


def _as_path(value: Any) -> Any:
    return Path(value) if isinstance(value, str | os.PathLike) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]
OptionalPath = Annotated[Path | None, BeforeValidator(_as_path)]


class PerceptionSettings(Settings):
    mode: Literal["model", "green", "indirect"] = Field(description='"model", "indirect", or "green" for fallow ground')
    model: OptionalPath = None
    crop: Names = ()
    weed: Names = ()
    soil: Names = ()
    ignore: Names = ()
    backend: BackendName = "auto"
    threads: int = Field(0, ge=0, le=256)
    engines: OptionalPath = None
    conf: float = Field(0.25, gt=0, lt=1)
    weed_conf: float | None = Field(None, gt=0, lt=1)
    iou: float = Field(0.7, gt=0, le=1)
    classes: Names = ()
    layout: ExportLayout | None = None
    bands: bool = True
    exg_threshold: Annotated[float, Field(gt=0, lt=2)] | Literal["otsu"] | None = None
    min_weed_mm2: float | None = Field(None, ge=0, le=1e6)
    crop_margin_mm: float | None = Field(None, ge=0, le=1000)
    crop_share: float | None = Field(None, ge=0, le=1)  # None leaves it to the model
    view_width_mm: float | None = Field(None, ge=10, le=20_000)
    picture_checks: Literal["strict", "lenient", "off"] | None = None  # None leaves it to the model

    @model_validator(mode="after")
    def _model_fits_mode(self) -> "PerceptionSettings":
        if self.mode != "green" and self.model is None:
            raise ValueError(
                f'mode "{self.mode}" needs a model; name an ONNX file or starter, or use mode "green" on fallow ground'
            )
        if self.mode == "green" and (self.model or self.crop):
            raise ValueError(
                'mode "green" treats all vegetation, crop too; remove model and crop, or use mode "model" or "indirect"'
            )
        if self.mode == "green" and self.exg_threshold == "otsu":
            raise ValueError('exg_threshold = "otsu" would split bare soil in two; in mode "green", give a number')
        return self

    def idle_keys(self) -> list[str]:
        """Those that are set and have no effect in this mode. Recordings store every default, so a default is not one.

        A perceiver refuses them. Validation does not, because a recording of any config that once ran must still open.
        """
        defaults = {key: [known.default] for key, known in type(self).model_fields.items()}
        defaults["crop_margin_mm"].append(CROP_MARGIN_MM)
        idle = [key for key in _IDLE_KEYS[self.mode] if getattr(self, key) not in defaults[key]]
        if self.mode == "green" and self.backend not in ("auto", "cpu"):
            idle.append("backend")
        return idle

    def without_idle_keys(self) -> "PerceptionSettings":
        """For the config in a recording, which its user cannot edit."""
        return self.model_copy(update={key: type(self).model_fields[key].default for key in self.idle_keys()})

    def mm_per_px(self, width_px: int) -> float:
        return self.view_width_mm / width_px if self.view_width_mm else PUBLISHED_MM_PER_PX

    def crop_margin_px(self, width_px: int) -> int:
        margin_mm = CROP_MARGIN_MM if self.crop_margin_mm is None else self.crop_margin_mm
        return round(margin_mm / self.mm_per_px(width_px))

    def min_weed_px(self, width_px: int) -> int:
        least_mm2 = MIN_WEED_MM2 if self.min_weed_mm2 is None else self.min_weed_mm2
        return round(least_mm2 / self.mm_per_px(width_px) ** 2)


def is_starter(model: Path | str) -> bool:
    return str(model) in STARTER_FORMS
