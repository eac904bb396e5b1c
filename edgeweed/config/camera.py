"""A `[[camera]]` table."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from edgeweed.core.errors import InputError
from edgeweed.core.optics import CameraCalibration, check_resolution, read_calibration
from edgeweed.core.settings import Settings, validate


def _device_for_index(value: Any) -> Any:
    return f"/dev/video{value}" if isinstance(value, int | str) and str(value).isdecimal() else value


def _number_or(least: float, most: float, *words: str) -> BeforeValidator:
    """One plain error, where a union would give one for each of its members."""

    def check(value: Any) -> Any:
        if value is None or value in words:
            return value
        if type(value) in (int, float) and least <= value <= most:
            return float(value)
        choices = " or ".join(f'"{word}"' for word in words)
        raise ValueError(f"= {value!r}: it should be a number from {least:g} to {most:g}, or {choices}")

    return BeforeValidator(check)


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
    latency_ms: float | None = Field(None, ge=0, le=2000)  # left out, it is unknown
    width_px: int | None = Field(None, ge=16, le=8192)
    height_px: int | None = Field(None, ge=16, le=8192)
    fps: float | None = Field(None, ge=0.1, le=1000)
    # Left out, the first two are "auto" on a source that has controls, and the white balance is not touched.
    exposure_ms: Annotated[float | Literal["auto", "camera"] | None, _number_or(0.1, 300, "auto", "camera")] = None
    gain: Annotated[float | Literal["auto"] | None, _number_or(0, 65535, "auto")] = None
    white_balance_k: Annotated[float | Literal["auto"] | None, _number_or(2000, 10000, "auto")] = None

    @property
    def latency_s(self) -> float:
        """What is taken off a frame's arrival, where its driver gives no true time."""
        return (self.latency_ms or 0.0) / 1000

    @property
    def has_own_stamps(self) -> bool:
        """Its kind of source tells when each frame was exposed."""
        return is_path(self.source) or self.source.startswith("picamera://")

    @model_validator(mode="after")
    def _gain_needs_the_exposure(self) -> "CameraSettings":
        if self.exposure_ms == "camera" and self.gain is not None:
            raise ValueError('exposure_ms = "camera" leaves the gain to the camera too; remove gain')
        return self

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
