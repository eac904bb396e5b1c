"""Read a config file."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from edgeweed.config.camera import is_path
from edgeweed.config.field import FieldSettings
from edgeweed.config.odometry import OdometrySettings
from edgeweed.config.perception import is_starter
from edgeweed.config.robot import BridgeConfig, Config
from edgeweed.config.services import RecordSettings
from edgeweed.config.tool import ToolSettings, ValveSettings
from edgeweed.config.tool_checks import as_tables
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.folders import engines_folder
from edgeweed.core.inputs import read_input
from edgeweed.core.settings import Settings, keys_of, validate

MAX_CONFIG_BYTES = 1 << 16
_PATH_KEYS = (
    ("camera", "source"),
    ("camera", "calibration"),
    ("perception", "model"),
    ("perception", "engines"),
    ("odometry", "port"),
    ("odometry", "right_port"),
    ("odometry", "heading_port"),
    ("odometry", "position_port"),
    ("field", "boundary"),
    ("field", "avoid"),
    ("field", "jobs_folder"),
    ("boom", "key"),
    ("board", "port"),
    ("record", "folder"),
)


def load_config(path: Path) -> Config:
    return validate(Config, read_tables(path), str(path))


def load_bridge_config(path: Path) -> BridgeConfig:
    """A whole robot's config will do: what only the pipeline needs is passed over."""
    values = _without(read_tables(path), Config, BridgeConfig)
    tools = as_tables(values.get("tool", {}))
    values["tool"] = [_without(each, ToolSettings, ValveSettings) if isinstance(each, dict) else each for each in tools]
    return validate(BridgeConfig, values, str(path))


def load_library_config(config: Path | Mapping[str, Any]) -> Config:
    """For `edgeweed.Weeder`. Its caller has the cameras, the speed and the valves, so their keys are passed over."""
    values = read_tables(config) if isinstance(config, Path) else dict(config)
    if isinstance(cameras := values.get("camera"), list | tuple):
        values["camera"] = [{**each, "source": "caller"} if isinstance(each, Mapping) else each for each in cameras]
    if isinstance(odometry := values.get("odometry", {}), Mapping):
        others = OdometrySettings.model_fields.keys() - {
            "max_accel_m_s2",
            "axle_ahead_mm",
            "antenna_ahead_mm",
            "antenna_left_mm",
        }
        values["odometry"] = {key: odometry[key] for key in odometry.keys() - others} | {
            "source": "fixed",
            "speed_m_s": 0,
        }
    values |= {"board": {"kind": "none"}, "boom": None, "web": None, "record": None}
    return validate(Config, values, str(config) if isinstance(config, Path) else "")


def _without(values: dict[str, Any], whole: type[Settings], part: type[Settings]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key in keys_of(part) or key not in keys_of(whole)}


def read_tables(path: Path) -> dict[str, Any]:
    """Unchecked, but with their paths made absolute."""
    _anchor_paths(values := read_toml(path), path.absolute().parent)
    return values


def read_toml(path: Path) -> dict[str, Any]:
    """As it is written."""
    try:
        data = read_input(path, "a config", MAX_CONFIG_BYTES, "give the TOML file")
        return tomlkit.parse(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()).unwrap()
    except OSError as error:
        raise InputError(f"cannot read the config {path}: {first_line(error)}; check the path") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except TOMLKitError as error:
        mend = "put text in straight quotes, and write numbers with a decimal point and no unit"
        raise InputError(f"{path} is not valid TOML: {first_line(error)}; {mend}") from None


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """Paths in a config are relative to it."""
    if isinstance(perception := values.get("perception"), dict):
        perception.setdefault("engines", str(engines_folder(folder)))
    if isinstance(record := values.get("record"), dict):
        record.setdefault("folder", RecordSettings.model_fields["folder"].default)
    if isinstance(field := values.get("field"), dict):
        field.setdefault("jobs_folder", FieldSettings.model_fields["jobs_folder"].default)
        if isinstance(avoid := field.get("avoid"), list):
            field["avoid"] = [
                str(folder / os.path.expanduser(each)) if isinstance(each, str) else each for each in avoid
            ]
    for name, key in _PATH_KEYS:
        tables = values.get(name)
        for table in tables if isinstance(tables, list) else [tables]:
            if not (isinstance(table, dict) and isinstance(text := table.get(key), str)):
                continue
            is_name = text.isdecimal() if key == "source" else key == "model" and is_starter(text)
            if text and is_path(text) and not is_name:
                table[key] = str(folder / os.path.expanduser(text))
