"""The robot's config file."""

import os
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import Field, model_validator
from tomlkit.exceptions import TOMLKitError

from edgeweed.actuation.settings import BoardSettings, ToolSettings
from edgeweed.cameras.settings import CameraSettings
from edgeweed.cameras.sources import is_path
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.folders import engines_folder
from edgeweed.core.settings import Settings, validate
from edgeweed.odometry.settings import OdometrySettings
from edgeweed.odometry.source import SpeedSource
from edgeweed.odometry.sources import make_source
from edgeweed.perception.settings import PerceptionSettings
from edgeweed.perception.starter import is_starter
from edgeweed.runtime.coverage import check_cameras, lanes_seen
from edgeweed.runtime.service_settings import RecordSettings, WebSettings
from edgeweed.runtime.speed_input import check_ports

MAX_CONFIG_BYTES = 1 << 16
_PATH_KEYS = (
    ("camera", "source"),
    ("camera", "calibration"),
    ("perception", "model"),
    ("perception", "engines"),
    ("odometry", "port"),
    ("odometry", "right_port"),
    ("odometry", "heading_port"),
    ("board", "port"),
    ("record", "folder"),
)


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
        if any(self.perception.view_width_mm not in (None, camera.view_width_mm) for camera in self.camera):
            raise ValueError("[perception] view_width_mm differs from the camera's; remove it from [perception]")
        if self.odometry.source == "visual" and self.camera[0].calibration:
            raise ValueError(
                "visual odometry needs a first camera that looks straight down, with view_width_mm and no calibration; "
                "use another [odometry] source"
            )
        check_ports(self.odometry, self.board)
        return self

    def lanes_out_of_view(self, lost_camera: int | None = None) -> list[int]:
        """Those that the cameras do not cover, or would not without the one that has this index."""
        seen = lanes_seen([camera for index, camera in enumerate(self.camera) if index != lost_camera], self.tool)
        return [lane for lane in range(self.tool.lanes) if lane not in seen]

    def sees_the_buffer_beside_the_tool(self) -> bool:
        wider = self.tool.model_copy(update={"nozzle_width_mm": self.tool.footprint_mm + 2 * self.tool.crop_buffer_mm})
        return lanes_seen(self.camera, wider) == lanes_seen(self.camera, self.tool)

    def scaled_perception(self) -> PerceptionSettings:
        """The perception settings, with the first camera's scale for their sizes in millimetres."""
        return self.perception.model_copy(update={"view_width_mm": self.camera[0].view_width_mm})

    def speed_source(self, start_host_s: float) -> SpeedSource:
        return make_source(
            self.odometry,
            min_speed_m_s=self.tool.min_speed_m_s,
            margin_mm=self.tool.margin_mm,
            view_width_mm=self.camera[0].view_width_mm,
            start_host_s=start_host_s,
        )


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


def load_config(path: Path) -> Config:
    return validate(Config, read_tables(path), str(path))


def load_bridge_config(path: Path) -> BridgeConfig:
    """A whole robot's config will do: what only the pipeline needs is passed over."""
    values = _without(read_tables(path), Config, BridgeConfig)
    if isinstance(values.setdefault("tool", {}), dict):
        values["tool"] = _without(values["tool"], ToolSettings, ValveSettings)
    return validate(BridgeConfig, values, str(path))


def _without(values: dict[str, Any], whole: type[Settings], part: type[Settings]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in part.model_fields or key not in whole.model_fields}


def read_tables(path: Path) -> dict[str, Any]:
    """Unchecked, but with their paths made absolute."""
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(
                f"{path} is over the limit of {MAX_CONFIG_BYTES >> 10} kB for a config; give the TOML file"
            )
        values = tomlkit.parse(path.read_text(encoding="utf-8-sig")).unwrap()
    except OSError as error:
        raise InputError(f"cannot read the config {path}: {first_line(error)}; check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except TOMLKitError as error:
        mend = "put text in straight quotes, and write numbers with a decimal point and no unit"
        raise InputError(f"{path} is not valid TOML: {first_line(error)}; {mend}") from None
    _anchor_paths(values, path.absolute().parent)
    return values


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """Paths in a config are relative to it."""
    if isinstance(perception := values.get("perception"), dict):
        perception.setdefault("engines", str(engines_folder(folder)))
    if isinstance(record := values.get("record"), dict):
        record.setdefault("folder", RecordSettings.model_fields["folder"].default)
    for name, key in _PATH_KEYS:
        tables = values.get(name)
        for table in tables if isinstance(tables, list) else [tables]:
            if not (isinstance(table, dict) and isinstance(text := table.get(key), str)):
                continue
            is_name = text.isdecimal() if key == "source" else key == "model" and is_starter(text)
            if text and is_path(text) and not is_name:
                table[key] = str(folder / os.path.expanduser(text))
