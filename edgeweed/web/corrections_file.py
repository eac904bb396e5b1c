"""The keys that the self-check has measured, and the saving of them."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from edgeweed.config.editing import Change, ConfigFile
from edgeweed.control.rig_findings import Correction

_NEAR_SHARE, _NEAR = 0.02, 10  # an estimate goes on moving a little while the operator reads it


class CorrectionsFile:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._saved: dict[str, float] = {}

    def marked(self, self_check: dict[str, Any] | None) -> dict[str, Any] | None:
        """The status's `self_check`, with whether each correction has been saved."""
        for each in self_check["corrections"] if self_check else ():
            each["saved"] = _is_near(self._saved.get(each["name"]), each["measured"])
        return self_check

    def save(self, now: Sequence[Correction], shown: Mapping[str, Any]) -> None:
        """`shown` has the values that the operator agreed to, by name; with none, all are saved. For one thread."""
        if self._path is None:
            raise HTTPException(409, "this run has no config file to save to")
        offered = {each.name: each for each in now}
        if not (values := shown or {name: each.measured for name, each in offered.items()}):
            raise HTTPException(409, "nothing that has been measured differs from the config")
        for name, value in values.items():
            if name not in offered or not _is_near(value, offered[name].measured):
                raise HTTPException(409, f"the robot has not measured that {name[:40]}; look again, and then save")
        changes = [
            Change(offered[name].table, offered[name].key, value, offered[name].camera)
            for name, value in values.items()
        ]
        ConfigFile(self._path).apply(changes)
        self._saved = self._saved | dict(values)


def _is_near(value: Any, measured: float) -> bool:
    return (
        type(value) in (int, float)
        and abs(value) < 1e6
        and math.isclose(value, measured, rel_tol=_NEAR_SHARE, abs_tol=_NEAR)
    )
