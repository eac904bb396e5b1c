"""A study's folder: its charts and report.json."""

import json
from pathlib import Path
from typing import Any

from edgeweed.core.outputs import OutFolder
from edgeweed.core.seal import is_sealed
from edgeweed.evaluation.plots import render
from edgeweed.evaluation.study import Study

REPORT = "report.json"
_REPORT_KEYS = {"version", "data", "format", "mode", "cells", "subsets", "thresholds", "worst"}
_MAX_REPORT_BYTES = 1 << 26


def open_folder(path: Path) -> OutFolder:

    def is_ours(file: Path) -> bool:
        return _is_report(file) if file.suffix == ".json" else is_sealed(file)

    return OutFolder(path, is_ours)


def save_study(folder: OutFolder, study: Study, record: dict[str, Any]) -> Path:
    """Returns the report's path. An earlier chart that this model has none of goes, or it would pass for its own."""
    return folder.write_all({REPORT: json.dumps(record, indent=1).encode(), **dict(render(study))})[REPORT]


def _is_report(path: Path) -> bool:
    try:
        report = path.stat().st_size <= _MAX_REPORT_BYTES and json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(report, dict) and report.keys() >= _REPORT_KEYS
