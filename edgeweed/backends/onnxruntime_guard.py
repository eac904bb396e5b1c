"""Refuse to import an ONNX Runtime that would abort the process.

On Arm, some releases keep a table with a row for each core that is online, and index it by the numbers of all the cores
that are present. A Jetson's lower power modes take cores offline, and an AGX Orin ships in such a mode.
"""

import importlib.metadata
import platform
import re
import sys
from pathlib import Path

from edgeweed.backends.host import ROOT, cores_online
from edgeweed.core.errors import InputError

# 1.18 counts the offline cores too, and so has rows for them. pyproject.toml keeps a Jetson outside this range.
_FIRST_UNSOUND, _FIRST_SOUND_AGAIN = (1, 19), (1, 32)
_PACKAGES = ("onnxruntime", "onnxruntime-gpu")


def check_safe_to_import(root: Path = ROOT) -> None:
    if platform.machine() != "aarch64":
        return
    online, present = cores_online(root)
    if online < present and (version := next(filter(_is_unsound, _installed_versions()), None)):
        sound = "onnxruntime==1.18.1" if sys.version_info < (3, 11) else "'onnxruntime>=1.32'"
        raise InputError(
            f"onnxruntime {version} crashes while only {online} of the {present} CPU cores are online; "
            f"pip install {sound}, or choose a power mode that has them all, such as: sudo nvpmodel -m 0"
        )


def _installed_versions() -> list[str]:
    found = (next(iter(importlib.metadata.distributions(name=name)), None) for name in _PACKAGES)
    return [package.version for package in found if package]


def _is_unsound(version: str) -> bool:
    return _FIRST_UNSOUND <= tuple(map(int, re.findall(r"\d+", version)[:2])) < _FIRST_SOUND_AGAIN
