"""The tuned keys beside their values in the config file, and the saving of them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from edgeweed.config.editing import Change, ConfigFile
from edgeweed.config.tuning import Knob


class TuningFile:
    """A key's saved value is the one that this run started with, or last wrote."""

    def __init__(self, path: Path | None, at_start: Sequence[Knob]) -> None:
        self._path = path
        self._saved = {knob.key: knob.value for knob in at_start}

    def as_json(self, now: Sequence[Knob]) -> dict[str, Any]:
        saved = self._saved
        return {
            "knobs": [asdict(knob) | {"saved": saved[knob.key]} for knob in now],
            "can_save": self._path is not None,
            "unsaved": any(knob.value != saved[knob.key] for knob in now),
        }

    def save(self, now: Sequence[Knob], shown: Mapping[str, object]) -> None:
        """`shown` has the values that the operator agreed to. If it is empty, all that was tuned is saved.

        No other key is written, so that edits made to the file meanwhile are kept. For one thread at a time.
        """
        if self._path is None:
            raise HTTPException(409, "this run has no config file to save to")
        values = {knob.key: knob.value for knob in now}
        for key, value in shown.items():
            if key not in values or values[key] != value:
                raise HTTPException(409, f"the robot is not running with that {key[:40]}; look again, and then save")
        keys = shown or [key for key, value in values.items() if value != self._saved[key]]
        changes = [Change(knob.table, knob.table_key, knob.value, knob.index) for knob in now if knob.key in keys]
        ConfigFile(self._path).apply(changes)
        self._saved = self._saved | {key: values[key] for key in keys}
