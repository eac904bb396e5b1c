"""The `[odometry]` table."""

from typing import Literal

from pydantic import Field, model_validator

from edgeweed.core.settings import Settings
from edgeweed.link.network import parse_sender
from edgeweed.link.nmea_address import nmea_address

MAX_ACCEL_M_S2 = 0.4
_MIN_COUNTS_PER_M = 50  # coarser counts cannot place a shot within a cell or two


class OdometrySettings(Settings):
    source: Literal["nmea", "encoder", "can", "visual", "fixed", "leader"] = Field(
        description='"nmea", "encoder", "can", "visual", or "fixed" for a bench test'
    )
    max_accel_m_s2: float = Field(MAX_ACCEL_M_S2, ge=0.01, le=10)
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
    right_port: str = ""
    right_counts_per_m: float | None = Field(None, ge=-10_000_000, le=10_000_000)
    track_mm: float | None = Field(None, ge=100, le=6000)
    heading_port: str = ""
    heading_baud: int = Field(9600, ge=300, le=4_000_000)
    position_port: str = ""
    position_baud: int = Field(9600, ge=300, le=4_000_000)
    sender: str | None = None
    use_course: bool = True
    axle_ahead_mm: float = Field(0, ge=-10_000, le=10_000)
    antenna_ahead_mm: float | None = Field(None, ge=-20_000, le=20_000)
    antenna_left_mm: float = Field(0, ge=-20_000, le=20_000)

    @property
    def receiver(self) -> tuple[str, int] | None:
        """The GNSS receiver's port and baud rate, if there is one."""
        ports = (self.port if self.source == "nmea" else "", self.heading_port, self.position_port)
        named = zip(ports, (self.baud, self.heading_baud, self.position_baud), strict=True)
        return next((each for each in named if each[0]), None)

    @property
    def antenna_mm(self) -> tuple[float, float]:
        """Ahead and left of the first tool's middle. Where it is not stated, it is taken to be above the axle."""
        return self.axle_ahead_mm if self.antenna_ahead_mm is None else self.antenna_ahead_mm, self.antenna_left_mm

    @model_validator(mode="after")
    def _has_what_its_source_needs(self) -> "OdometrySettings":
        if self.source == "nmea" and not self.port:
            raise ValueError('source "nmea" needs a port; add the receiver\'s, such as port = "/dev/ttyACM0"')
        if self.source == "fixed" and self.speed_m_s is None:
            raise ValueError('source "fixed" needs a speed; add speed_m_s')
        if self.source == "encoder" and self.counts_per_m is None:
            raise ValueError('source "encoder" needs its scale; add counts_per_m, counted over a measured 10 m')
        for key in ("counts_per_m", "right_counts_per_m"):
            if (counts := getattr(self, key)) is not None and abs(counts) < _MIN_COUNTS_PER_M:
                raise ValueError(
                    f"{key} = {counts:g} is too coarse to place shots; "
                    f"check that it is for a metre, or fit an encoder that gives {_MIN_COUNTS_PER_M} or more"
                )
        return self

    @model_validator(mode="after")
    def _has_a_sound_address(self) -> "OdometrySettings":
        for key in ("port", "heading_port", "position_port", "right_port"):
            try:
                address = nmea_address(getattr(self, key))
            except ValueError as error:
                raise ValueError(f"{key} {error}") from None
            if address and self.source == "encoder" and key in ("port", "right_port"):
                raise ValueError(f"{key} is the serial port of an encoder's board; give a receiver as heading_port")
        if self.sender is None:
            return self
        address = nmea_address(self.receiver[0]) if self.receiver else None
        if not address or address.scheme != "udp":
            raise ValueError("sender is only for a receiver on udp://; remove it")
        try:
            parse_sender(self.sender)
        except ValueError as error:
            raise ValueError(f"sender {error}") from None
        return self

    @model_validator(mode="after")
    def _has_one_whole_source_of_heading(self) -> "OdometrySettings":
        second = {
            "right_port": self.right_port,
            "right_counts_per_m": self.right_counts_per_m,
            "track_mm": self.track_mm,
        }
        if any(second.values()) and self.source != "encoder":
            raise ValueError(f'a second encoder needs source = "encoder"; set that, or remove {", ".join(second)}')
        if any(second.values()) and (missing := [key for key, value in second.items() if not value]):
            raise ValueError(f"a second encoder needs {' and '.join(missing)} too; add what is missing")
        if self.heading_port and (self.right_port or self.source == "nmea"):
            raise ValueError("has two sources of heading; remove heading_port")
        if self.position_port and (self.heading_port or self.source == "nmea"):
            raise ValueError("already has a receiver, which gives the positions too; remove position_port")
        if self.heading_port and not self.use_course:
            raise ValueError("has heading_port, but use_course = false; remove one of them")
        return self
