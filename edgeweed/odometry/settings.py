"""The `[odometry]` table."""

from typing import Literal

from pydantic import Field, model_validator

from edgeweed.core.settings import Settings
from edgeweed.odometry.pace import DEFAULT_TOLERANCE

_MIN_COUNTS_PER_M = 50  # coarser counts cannot place a shot within a cell or two


class OdometrySettings(Settings):
    source: Literal["nmea", "encoder", "can", "visual", "fixed"] = Field(
        description='"nmea", "encoder", "can", "visual", or "fixed" for a bench test'
    )
    max_accel_m_s2: float = Field(DEFAULT_TOLERANCE.max_accel_m_s2, ge=0.01, le=10)
    latency_ms: float = Field(0, ge=0, le=300)
    port: str = ""
    baud: int = Field(9600, ge=300, le=4_000_000)
    counts_per_m: float | None = Field(None, ge=-10_000_000, le=10_000_000)
    interface: str = Field("socketcan", min_length=1)
    channel: str = Field("can0", min_length=1)
    bitrate: int = Field(250_000, ge=10_000, le=1_000_000)
    message: Literal["auto", "ground", "wheel", "j1939"] = "auto"
    forward_only: bool = False
    speed_m_s: float | None = Field(None, ge=0, le=20)

    @model_validator(mode="after")
    def _has_what_its_source_needs(self) -> "OdometrySettings":
        if self.source == "nmea" and not self.port:
            raise ValueError('source "nmea" needs a port; add the receiver\'s, such as port = "/dev/ttyACM0"')
        if self.source == "fixed" and self.speed_m_s is None:
            raise ValueError('source "fixed" needs a speed; add speed_m_s')
        if self.source == "encoder" and self.counts_per_m is None:
            raise ValueError('source "encoder" needs its scale; add counts_per_m, counted over a measured 10 m')
        if self.counts_per_m is not None and abs(self.counts_per_m) < _MIN_COUNTS_PER_M:
            raise ValueError(
                f"counts_per_m = {self.counts_per_m:g} is too coarse to place shots; "
                f"check that it is for a metre, or fit an encoder that gives {_MIN_COUNTS_PER_M} or more"
            )
        return self
