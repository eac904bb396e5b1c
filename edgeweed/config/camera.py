"""A `[[camera]]` table."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from edgeweed.core.errors import InputError
from edgeweed.core.optics import CameraCalibration, check_resolution, read_calibration
from edgeweed.core.settings import Settings, validate


def _device_for_index(value: Any) -> Any:
    return f"/dev/video{value}" if isinstance(value, int | str) and str(value).isdecimal() else value


class CameraSettings(Settings):
    source: Annotated[str, BeforeValidator(_device_for_index)] = Field(
        min_length=1, description='such as "/dev/video0"'
    )
    calibration: CameraCalibration | None = None  # given as a file's path; it supplies the view's width and the mode
    view_width_mm: float = Field(
        ge=10, le=6000, description="the width of ground across the image; or run edgeweed calibrate"
    )
    ahead_mm: float = Field(gt=0, le=6000, description="from the tool forward to the image's centre")
    left_mm: float = Field(0, ge=-6000, le=6000)
    latency_ms: float = Field(0, ge=0, le=2000)
    width_px: int | None = Field(None, ge=16, le=8192)
    height_px: int | None = Field(None, ge=16, le=8192)
    fps: float | None = Field(None, ge=0.1, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _follow_the_calibration(cls, keys: Any) -> Any:
        if not isinstance(keys, dict) or (calibration := keys.get("calibration")) is None:
            return keys
        if isinstance(calibration, str):
            calibration = read_calibration(Path(calibration))
        elif isinstance(calibration, dict):
            calibration = validate(CameraCalibration, calibration)
        elif not isinstance(calibration, CameraCalibration):
            raise InputError(f"calibration = {calibration!r}: give the file's path, in quotes")
        implied = {key: getattr(calibration, key) for key in ("view_width_mm", "width_px", "height_px")}
        keys = implied | keys | {"calibration": calibration}
        if keys["view_width_mm"] != implied["view_width_mm"]:
            raise InputError("has both calibration and view_width_mm; remove view_width_mm")
        check_resolution(calibration, keys["width_px"], keys["height_px"])
        return keys


def is_path(source: str) -> bool:
    return "://" not in source and not source.startswith("gst:")
