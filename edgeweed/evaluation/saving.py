"""A study's folder: its charts and report.json."""

import contextlib
import json
from pathlib import Path
from typing import Any

from edgeweed.core.outputs import OutFolder
from edgeweed.core.seal import is_chart, is_sealed
from edgeweed.evaluation.plots import render
from edgeweed.evaluation.study import Study

REPORT = "report.json"
_REPORT_KEYS = {"version", "data", "format", "mode", "cells", "subsets", "thresholds", "worst"}
_MAX_REPORT_BYTES = 1 << 26
_DRAWING_S = 120


def open_folder(path: Path) -> OutFolder:
    unsealed = _charts_of_release_0_2(path)

    def is_ours(file: Path) -> bool:
        return _is_report(file) if file.suffix == ".json" else file in unsealed or is_sealed(file)

    return OutFolder(path, is_ours)


def save_study(folder: OutFolder, study: Study, record: dict[str, Any]) -> Path:
    """Returns the report's path. An earlier chart that this model has none of goes, or it would pass for its own."""
    return folder.write_all({REPORT: json.dumps(record, indent=1).encode(), **dict(render(study))})[REPORT]


def _charts_of_release_0_2(folder: Path) -> list[Path]:
    """It sealed none, and drew them just after it wrote the report."""
    with contextlib.suppress(OSError):
        charts = list(filter(is_chart, folder.glob("*.png")))
        if (report := folder / REPORT).is_file() and _is_report(report) and not any(map(is_sealed, charts)):
            return [chart for chart in charts if 0 <= chart.stat().st_mtime - report.stat().st_mtime <= _DRAWING_S]
    return []


def _is_report(path: Path) -> bool:
    try:
        report = path.stat().st_size <= _MAX_REPORT_BYTES and json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(report, dict) and report.keys() >= _REPORT_KEYS
