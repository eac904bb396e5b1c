"""A `[tool]` table, or one of several `[[tool]]` tables."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from edgeweed.config.perception import Names
from edgeweed.core.settings import Settings
from edgeweed.core.vision.roles import class_key

MAX_TOOL_WIDTH_MM = 12_000
MAX_OUTPUTS = 256  # of all the boards together
WEED, CROP = "weed", "crop"  # in `treat` and `spare`, these stand for every class of that role

_POINT_DEFAULTS = {"lanes": 1, "open_ms": 0, "close_ms": 0}
_NOT_FOR_KIND = {
    "spray": ("clear_ms", "lead_ms", "spot_mm"),
    "hoe": ("treat", "min_plant_mm2", "when_blind", "flow_l_min", "rate_l_ha", "lead_ms", "spot_mm"),
    "point": ("when_blind", "flow_l_min", "rate_l_ha", "clear_ms"),
}


class ValveSettings(Settings):
    """The keys of a tool that the bridge needs when it runs alone."""

    name: str = "tool"
    kind: Literal["spray", "hoe", "point"] = "spray"
    lanes: int = Field(ge=1, le=MAX_OUTPUTS, description="the number of valves")
    first_output: int = Field(0, ge=0, lt=MAX_OUTPUTS)
    min_on_ms: float = Field(20, ge=1, le=1000)

    @model_validator(mode="before")
    @classmethod
    def _a_point_tool_has_no_valves(cls, keys: Any) -> Any:
        if not (isinstance(keys, Mapping) and keys.get("kind") == "point"):
            return keys
        return {key: value for key, value in _POINT_DEFAULTS.items() if key in cls.model_fields} | dict(keys)

    @field_validator("name")
    @classmethod
    def _can_be_shown(cls, name: str) -> str:
        if not (0 < len(name := name.strip()) <= 40 and name.isprintable()):
            raise ValueError("must be one line of 1 to 40 characters")
        return name

    @property
    def outputs(self) -> range:
        """The board's output for each lane. A point tool has none."""
        return range(self.first_output, self.first_output + (0 if self.kind == "point" else self.lanes))


class ToolSettings(ValveSettings):
    treat: Names = (WEED,)
    spare: Names = (CROP,)
    behind_mm: float = Field(0, ge=0, le=10_000)
    lane_width_mm: float = Field(ge=5, le=2000, description="the width that one valve treats")
    open_ms: float = Field(ge=0, le=1000, description="from command to liquid on the ground")
    close_ms: float = Field(ge=0, le=1000, description="from command to the last drop")
    clear_ms: float = Field(0, ge=0, le=1000)
    lead_ms: float = Field(100, ge=0, le=5000)
    spot_mm: float = Field(0, ge=0, le=500)
    nozzle_width_mm: float | None = Field(None, ge=1, le=4000)
    nozzle_length_mm: float = Field(0, ge=0, le=500)
    margin_mm: float = Field(10, ge=0, le=500)
    crop_buffer_mm: float = Field(20, ge=0, le=500)
    min_off_ms: float = Field(10, ge=0, le=1000)
    min_speed_m_s: float = Field(0.2, ge=0.01, le=20)
    cell_mm: float = Field(10, ge=4, le=100)
    vote_share: float = Field(0.4, gt=0, le=1)
    min_plant_mm2: float = Field(0, ge=0, le=1e6)
    when_blind: Literal["close", "open"] = "close"
    flow_l_min: float | None = Field(None, gt=0, le=100)
    rate_l_ha: float | None = Field(None, gt=0, le=10_000)

    @model_validator(mode="after")
    def _keys_agree(self) -> "ToolSettings":
        if self.width_mm > MAX_TOOL_WIDTH_MM:
            raise ValueError(
                f"is {self.width_mm:g} mm wide, over the limit of {MAX_TOOL_WIDTH_MM}; check lane_width_mm"
            )
        for key in _NOT_FOR_KIND[self.kind]:  # a recording states every default, so a default is let through
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f'{key} does not apply to kind = "{self.kind}"; remove it')
        if not self.treat:
            raise ValueError('treat is empty, so the tool would never work; name a class, or "weed"')
        if both := [name for name in self.treat if class_key(name) in map(class_key, self.spare)]:
            raise ValueError(
                f"both treats and spares {both[0]!r}; to treat it, leave it out of spare, as in spare = []"
            )
        if self.when_blind == "open" and self.spare:
            raise ValueError(
                f'when_blind = "open" would spray unseen {self.spare[0]}, which the tool is to spare; '
                "remove when_blind, or set spare = [] if the liquid does it no harm"
            )
        if self.rate_l_ha and not self.flow_l_min:
            raise ValueError("rate_l_ha needs flow_l_min; add one nozzle's flow at your pressure")
        if self.clear_ms > self.open_ms:
            raise ValueError("clear_ms is longer than open_ms, by which time the blade is fully in; lower it")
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
