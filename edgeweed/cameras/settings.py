"""A `[[camera]]` table."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from edgeweed.core.settings import Settings


def _device_for_index(value: Any) -> Any:
    return f"/dev/video{value}" if isinstance(value, int | str) and str(value).isdecimal() else value


class CameraSettings(Settings):
    source: Annotated[str, BeforeValidator(_device_for_index)] = Field(
        min_length=1, description='such as "/dev/video0"'
    )
    view_width_mm: float = Field(ge=10, le=6000, description="the width of ground across the image")
    ahead_mm: float = Field(gt=0, le=6000, description="from the tool forward to the image's centre")
    left_mm: float = Field(0, ge=-6000, le=6000)
    latency_ms: float = Field(0, ge=0, le=2000)
    width_px: int | None = Field(None, ge=16, le=8192)
    height_px: int | None = Field(None, ge=16, le=8192)
    fps: float | None = Field(None, ge=0.1, le=1000)
