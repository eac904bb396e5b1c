"""The `[odometry]` table."""

from typing import Literal

from pydantic import Field, model_validator

from edgeweed.core.settings import Settings


class OdometrySettings(Settings):
    source: Literal["nmea", "fixed"] = Field(description='"nmea", or "fixed" for a bench test')
    port: str = ""
    baud: int = Field(9600, ge=300, le=4_000_000)
    latency_ms: float = Field(0, ge=0, le=300)
    speed_m_s: float | None = Field(None, ge=0, le=20)

    @model_validator(mode="after")
    def _has_what_its_source_needs(self) -> "OdometrySettings":
        if self.source == "nmea" and not self.port:
            raise ValueError('source "nmea" needs a port; add the receiver\'s, such as port = "/dev/ttyACM0"')
        if self.source == "fixed" and self.speed_m_s is None:
            raise ValueError('source "fixed" needs a speed; add speed_m_s')
        return self
