"""The robot's config file."""

import os
from pathlib import Path
from typing import Any, Literal

import tomlkit
from pydantic import model_validator
from tomlkit.exceptions import TOMLKitError

from edgeweed.actuation.settings import BoardSettings, ToolSettings
from edgeweed.cameras.settings import CameraSettings
from edgeweed.cameras.sources import is_path
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.settings import Settings, validate
from edgeweed.odometry.settings import OdometrySettings
from edgeweed.perception.settings import PerceptionSettings

MAX_CONFIG_BYTES = 1 << 16


class SafetySettings(Settings):
    bench_test: bool = False


class Config(Settings):
    version: Literal[1] = 1
    camera: list[CameraSettings]
    perception: PerceptionSettings
    odometry: OdometrySettings
    tool: ToolSettings
    board: BoardSettings
    safety: SafetySettings = SafetySettings()

    @model_validator(mode="after")
    def _tables_agree(self) -> "Config":
        if len(self.camera) != 1:
            raise ValueError(f"there are {len(self.camera)} [[camera]] tables; keep exactly one")
        if len(self.lanes_out_of_view()) == self.tool.lanes:
            raise ValueError("the camera sees no whole lane; check view_width_mm, left_mm and lane_width_mm")
        if self.perception.view_width_mm not in (None, self.camera[0].view_width_mm):
            raise ValueError("[perception] view_width_mm differs from the camera's; remove it from [perception]")
        uses_both_ports = self.odometry.source == "nmea" and self.board.kind != "none"
        if uses_both_ports and os.path.realpath(self.odometry.port) == os.path.realpath(self.board.port):
            raise ValueError(f"[odometry] and [board] both use {self.board.port}; give each its own port")
        return self

    def lanes_out_of_view(self) -> list[int]:
        camera, tool = self.camera[0], self.tool
        leeway_mm = (camera.view_width_mm - tool.lane_width_mm) / 2 + 1
        centres_mm = [
            (tool.width_mm - tool.lane_width_mm) / 2 - lane * tool.lane_width_mm for lane in range(tool.lanes)
        ]
        return [lane for lane, left_mm in enumerate(centres_mm) if abs(left_mm - camera.left_mm) > leeway_mm]

    def scaled_perception(self) -> PerceptionSettings:
        """The perception settings, with the camera's scale for their sizes in millimetres."""
        return self.perception.model_copy(update={"view_width_mm": self.camera[0].view_width_mm})


def load_config(path: Path) -> Config:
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
    return validate(Config, values, str(path))


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """Paths in a config are relative to it."""
    for name, key in (("camera", "source"), ("perception", "model"), ("odometry", "port"), ("board", "port")):
        tables = values.get(name)
        for table in tables if isinstance(tables, list) else [tables]:
            if not (isinstance(table, dict) and isinstance(text := table.get(key), str)):
                continue
            if text and is_path(text) and not (key == "source" and text.isdecimal()):
                table[key] = str(folder / os.path.expanduser(text))
