"""The whole config, and the checks that span its tables."""

from typing import Literal

from pydantic import Field, model_validator

from edgeweed.config.board import BoardSettings
from edgeweed.config.camera import CameraSettings
from edgeweed.config.coverage import beside_mm, check_cameras, lanes_seen
from edgeweed.config.map_size import check_map_size
from edgeweed.config.odometry import OdometrySettings
from edgeweed.config.perception import PerceptionSettings
from edgeweed.config.ports import check_ports
from edgeweed.config.services import RecordSettings, WebSettings
from edgeweed.config.tool import ToolSettings
from edgeweed.core.settings import Settings


class SafetySettings(Settings):
    bench_test: bool = False
    arm_on_start: bool = False


class Config(Settings):
    version: Literal[1] = 1
    camera: list[CameraSettings]
    perception: PerceptionSettings
    odometry: OdometrySettings
    tool: ToolSettings
    board: BoardSettings
    safety: SafetySettings = SafetySettings()
    web: WebSettings | None = None
    record: RecordSettings | None = None

    @model_validator(mode="after")
    def _tables_agree(self) -> "Config":
        check_cameras(self.camera, self.tool)
        check_map_size(self.camera, self.tool)
        if any(self.perception.view_width_mm not in (None, camera.view_width_mm) for camera in self.camera):
            raise ValueError("[perception] view_width_mm differs from the camera's; remove it from [perception]")
        if self.odometry.source == "visual" and self.camera[0].calibration:
            raise ValueError(
                "visual odometry needs a first camera that looks straight down, with view_width_mm and no calibration; "
                "use another [odometry] source"
            )
        check_ports(self.odometry, self.board)
        return self

    def lanes_out_of_view(self) -> list[int]:
        seen = lanes_seen(self.camera, self.tool, beside_mm(self.tool, self.perception.mode))
        return [lane for lane in range(self.tool.lanes) if lane not in seen]

    def scaled_perception(self) -> PerceptionSettings:
        """The perception settings, with the first camera's scale for their sizes in millimetres."""
        return self.perception.model_copy(update={"view_width_mm": self.camera[0].view_width_mm})


class ValveSettings(Settings):
    """The keys of `[tool]` that the bridge needs when it runs alone."""

    lanes: int = Field(ge=1, le=64, description="the number of valves")
    min_on_ms: float = Field(ToolSettings.model_fields["min_on_ms"].default, ge=1, le=1000)


class BridgeConfig(Settings):
    version: Literal[1] = 1
    tool: ValveSettings
    board: BoardSettings
    odometry: OdometrySettings | None = None  # only for the lane test

    @model_validator(mode="after")
    def _tables_agree(self) -> "BridgeConfig":
        if self.odometry:
            check_ports(self.odometry, self.board)
        return self
