"""The `[tool]` table."""

from pydantic import Field, model_validator

from edgeweed.core.settings import Settings

MAX_TOOL_WIDTH_MM = 12_000


class ToolSettings(Settings):
    lanes: int = Field(ge=1, le=64, description="the number of valves")
    lane_width_mm: float = Field(ge=5, le=2000, description="the width that one valve treats")
    open_ms: float = Field(ge=0, le=1000, description="from command to liquid on the ground")
    close_ms: float = Field(ge=0, le=1000, description="from command to the last drop")
    nozzle_width_mm: float | None = Field(None, ge=1, le=4000)
    nozzle_length_mm: float = Field(0, ge=0, le=500)
    margin_mm: float = Field(10, ge=0, le=500)
    crop_buffer_mm: float = Field(20, ge=0, le=500)
    min_on_ms: float = Field(20, ge=1, le=1000)
    min_off_ms: float = Field(10, ge=0, le=1000)
    min_speed_m_s: float = Field(0.2, ge=0.01, le=20)
    cell_mm: float = Field(10, ge=4, le=100)
    vote_share: float = Field(0.4, gt=0, le=1)

    @model_validator(mode="after")
    def _fits_the_map(self) -> "ToolSettings":
        if self.width_mm > MAX_TOOL_WIDTH_MM:
            raise ValueError(
                f"is {self.width_mm:g} mm wide, over the limit of {MAX_TOOL_WIDTH_MM}; check lane_width_mm"
            )
        return self

    @property
    def width_mm(self) -> float:
        return self.lanes * self.lane_width_mm

    @property
    def footprint_mm(self) -> float:
        """The width of ground that one open nozzle wets."""
        return self.nozzle_width_mm or self.lane_width_mm

    def lane_left_mm(self, lane: int) -> float:
        """From the tool's middle to the lane's."""
        return self.width_mm / 2 - (lane + 0.5) * self.lane_width_mm
