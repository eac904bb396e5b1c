"""The commented configs that `edgeweed init` writes."""

import secrets
from pathlib import Path

from edgeweed.core.errors import InputError, suggest

_PLAIN = Path(__file__).with_name("robot.toml")
_PRESETS = {"owl": _PLAIN.with_name("presets") / "owl.toml", "jetson": _PLAIN.with_name("presets") / "jetson.toml"}
_COMMON_FROM = "\n[safety]\n"  # a preset has the machine's tables, and takes the rest from the plain config


def template(preset: str | None = None) -> str:
    text = _PLAIN.read_text(encoding="utf-8").replace("{token}", secrets.token_hex(12))
    if preset is None:
        return text
    if preset not in _PRESETS:
        raise InputError(f"there is no preset {preset!r}; {suggest(preset, _PRESETS)}")
    return _PRESETS[preset].read_text(encoding="utf-8") + text[text.index(_COMMON_FROM) :]
