"""The `[sections]` table, and which sections each lane lies in."""

import itertools
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from edgeweed.config.tool import ToolSettings
from edgeweed.core.settings import Settings
from edgeweed.link.agopengps import MAX_SECTIONS
from edgeweed.link.network import Address, parse_listen_address, parse_sender

_SLIVER_SHARE = 0.05  # of a lane or a section; an overlap of less is taken for rounding
_FORMS = 'write one such as "0.0.0.0:8888"'


class SectionSettings(Settings):
    source: Literal["agopengps"] = Field(description='"agopengps"')
    count: int = Field(ge=1, le=MAX_SECTIONS, description="the number of sections that AgOpenGPS has")
    widths_mm: list[Annotated[float, Field(ge=10, le=50_000)]] | None = None
    tool_left_mm: float = Field(0, ge=-50_000, le=50_000)
    look_ahead_on_s: float = Field(1.0, ge=0, le=30)  # AgOpenGPS's own default
    listen: str = "0.0.0.0:8888"
    sender: str | None = None

    @field_validator("listen")
    @classmethod
    def _can_be_listened_on(cls, text: str) -> str:
        if ":" in (address := parse_listen_address(text, _FORMS)).host:
            raise ValueError(f"is an IPv6 address, and AgIO sends only to IPv4; {_FORMS}")
        return str(address)

    @field_validator("sender")
    @classmethod
    def _is_one_computer(cls, text: str | None) -> str | None:
        return text if text is None else parse_sender(text)

    @model_validator(mode="after")
    def _keys_agree(self) -> "SectionSettings":
        if self.widths_mm is not None and len(self.widths_mm) != self.count:
            raise ValueError(
                f"has count = {self.count}, but {len(self.widths_mm)} widths_mm; give one for each section"
            )
        if self.tool_left_mm and self.widths_mm is None:
            raise ValueError("has tool_left_mm, so the sections cannot just span the tool; add widths_mm")
        return self

    @property
    def address(self) -> Address:
        return parse_listen_address(self.listen, _FORMS)

    def section_widths_mm(self, tools: Sequence[ToolSettings]) -> list[float]:
        """From the left. Unless they are stated, they share the widest tool equally."""
        return self.widths_mm or [max(tool.width_mm for tool in tools) / self.count] * self.count

    def sections_of_lanes(self, tools: Sequence[ToolSettings]) -> list[list[list[int]]]:
        """By tool and lane, every section that the lane reaches into, counted from 0."""
        widths_mm = self.section_widths_mm(tools)
        edges_mm = list(itertools.pairwise(itertools.accumulate(widths_mm, initial=0.0)))  # from the left end

        def under(tool: ToolSettings, lane: int) -> list[int]:
            low_mm = sum(widths_mm) / 2 - self.tool_left_mm - tool.lane_left_mm(lane) - tool.lane_width_mm / 2
            high_mm = low_mm + tool.lane_width_mm
            if not 0 < (low_mm + high_mm) / 2 < sum(widths_mm):
                return []
            return [
                section
                for section, (left_mm, right_mm) in enumerate(edges_mm)
                if min(high_mm, right_mm) - max(low_mm, left_mm)
                > _SLIVER_SHARE * min(tool.lane_width_mm, right_mm - left_mm)
            ]

        return [[under(tool, lane) for lane in range(tool.lanes)] for tool in tools]


def check_sections(sections: SectionSettings | None, tools: Sequence[ToolSettings]) -> None:
    """For a config's validator."""
    if sections is None:
        return
    for tool, lanes in zip(tools, sections.sections_of_lanes(tools), strict=True):
        if not all(lanes):
            raise ValueError(
                f"[sections] widths_mm come to {sum(sections.section_widths_mm(tools)):g} mm, which leaves lanes of "
                f"the {tool.width_mm:g} mm wide {tool.name} in no section; give the widths in millimetres, and make "
                "AgOpenGPS's tool as wide as the widest here"
            )
