"""The whole config, and the checks that span its tables."""

from collections.abc import Mapping
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from edgeweed.config.board import BoardSettings
from edgeweed.config.boom import BoomSettings, check_boom
from edgeweed.config.camera import CameraSettings
from edgeweed.config.coverage import beside_mm, check_cameras, lanes_seen
from edgeweed.config.field import FieldSettings, check_field
from edgeweed.config.map_size import check_map_size
from edgeweed.config.odometry import OdometrySettings
from edgeweed.config.perception import PerceptionSettings
from edgeweed.config.ports import check_ports
from edgeweed.config.sections import SectionSettings, check_sections
from edgeweed.config.services import RecordSettings, WebSettings
from edgeweed.config.tool import ToolSettings, ValveSettings
from edgeweed.config.tool_checks import as_tables, check_tools, in_order
from edgeweed.core.settings import Settings
from edgeweed.link.boards import BoardLink

V = TypeVar("V", bound=ValveSettings)
B = TypeVar("B", bound="_ToolsOnABoard")


class SafetySettings(Settings):
    bench_test: bool = False
    arm_on_start: bool = False
    needs_lane_check: bool = False


class _ToolsOnABoard(Settings, Generic[V]):
    version: Literal[1] = 1
    tools: Annotated[tuple[V, ...], BeforeValidator(as_tables), AfterValidator(in_order)] = Field(alias="tool")
    board: BoardSettings

    @model_validator(mode="after")
    def _board_has_the_outputs(self: "B") -> "B":
        self.link()
        return self

    @property
    def tool(self) -> V:
        """The first, from which the cameras and the other tools are measured."""
        return self.tools[0]

    @property
    def outputs(self) -> int:
        """How many the board must have. Some may lie unused between two tools."""
        return max(1, *(tool.outputs.stop for tool in self.tools))

    @property
    def shortest_pulse_s(self) -> float:
        """Of any tool."""
        return min(tool.min_on_ms for tool in self.tools) / 1000

    def link(self) -> BoardLink:
        return self.board.link(self.outputs)


class Config(_ToolsOnABoard[ToolSettings]):
    camera: list[CameraSettings]
    perception: PerceptionSettings
    odometry: OdometrySettings
    field: FieldSettings | None = None
    sections: SectionSettings | None = None
    boom: BoomSettings | None = None
    safety: SafetySettings = SafetySettings()
    web: WebSettings | None = None
    record: RecordSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _point_tools_need_no_board(cls, tables: Any) -> Any:
        tools = as_tables(tables.get("tool")) if isinstance(tables, dict) else [None]
        are_points = all(isinstance(tool, Mapping) and tool.get("kind") == "point" for tool in tools)
        return {"board": {"kind": "none"}} | tables if are_points else tables

    @model_validator(mode="after")
    def _tables_agree(self) -> "Config":
        check_tools(self.tools, self.perception.mode)
        check_cameras(self.camera, self.tools)
        check_map_size(self.camera, self.tools)
        check_boom(self.boom, self.odometry, self.field, self.safety.arm_on_start, self.board.switch_pin is not None)
        check_field(self.field, self.odometry)
        check_sections(self.sections, self.tools)
        if any(self.perception.view_width_mm not in (None, camera.view_width_mm) for camera in self.camera):
            raise ValueError("[perception] view_width_mm differs from the camera's; remove it from [perception]")
        if self.odometry.source == "visual" and self.camera[0].calibration:
            raise ValueError(
                "visual odometry needs a first camera that looks straight down, with view_width_mm and no calibration; "
                "use another [odometry] source"
            )
        check_ports(self.odometry, self.board)
        return self

    def with_tool(self, index: int, **keys: Any) -> "Config":
        """With some keys of one tool changed, unchecked."""
        tools = (tool.model_copy(update=keys) if at == index else tool for at, tool in enumerate(self.tools))
        return self.model_copy(update={"tools": tuple(tools)})

    def for_tool(self, index: int) -> "Config":
        """The robot as one tool sees it: that tool alone, with the cameras and the axle measured from it."""
        tool, odometry = self.tools[index], self.odometry
        cameras = [each.model_copy(update={"ahead_mm": each.ahead_mm + tool.behind_mm}) for each in self.camera]
        odometry = odometry.model_copy(update={"axle_ahead_mm": odometry.axle_ahead_mm + tool.behind_mm})
        return self.model_copy(update={"tools": (tool,), "camera": cameras, "odometry": odometry})

    def lanes_out_of_view(self) -> list[int]:
        seen = lanes_seen(self.camera, self.tool, beside_mm(self.tool, self.perception.mode))
        return [lane for lane in range(self.tool.lanes) if lane not in seen]

    def scaled_perception(self) -> PerceptionSettings:
        """The perception settings, with the first camera's scale for their sizes in millimetres."""
        return self.perception.model_copy(update={"view_width_mm": self.camera[0].view_width_mm})


class BridgeConfig(_ToolsOnABoard[ValveSettings]):
    odometry: OdometrySettings | None = None  # only for the lane test

    @model_validator(mode="after")
    def _tables_agree(self) -> "BridgeConfig":
        if self.odometry:
            check_ports(self.odometry, self.board)
        return self
