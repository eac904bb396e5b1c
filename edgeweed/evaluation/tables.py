"""A study as JSON, and as text."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from edgeweed.evaluation.lighting import LightStudy
from edgeweed.evaluation.pixels import BACKGROUND, PixelScores
from edgeweed.evaluation.precision import ObjectScores
from edgeweed.evaluation.score import Report
from edgeweed.evaluation.spraying import KINDS
from edgeweed.evaluation.study import MOST_CROP_HIT, Study

REPORT_VERSION = 1


def as_json(study: Study) -> dict[str, Any]:
    settings, advice = study.examiner.see.settings, study.advice
    return {
        "version": REPORT_VERSION,
        "mode": settings.mode,
        "model": str(settings.model) if settings.model else None,
        "conf": study.examiner.conf,
        **_report(study.report),
        "subsets": {name: _report(report) for name, report in study.subsets.items()},
        "thresholds": [asdict(trial) for trial in study.trials],
        "recommended": {**asdict(advice.trial), "reason": advice.reason} if advice else None,
        "worst": [{"path": str(outcome.sample.photo), "wrong_cells": wrong} for outcome, wrong in study.worst],
    }


def as_text(study: Study) -> Iterator[str]:
    report, cells = study.report, asdict(study.report.cells)
    rows = [(kind, cells[f"{kind}_f1"], cells[f"{kind}_f1_all_marked"]) for kind in KINDS]
    yield from _table(("cells", "F1", "all marked"), rows)
    yield f"Sprayed cells hold {_share(cells['weed_hit'])} of the weed and {_share(cells['crop_hit'])} of the crop.\n"
    for title, scores in (("boxes", report.boxes), ("masks", report.masks)):
        if scores:
            sizes = [(f"{size} size", row) for size, row in scores.by_size.items()]
            named = [("all", scores.all), *scores.by_class.items(), *sizes]
            header = (title, "labels", "precision", "recall", "mAP50", "mAP50-95")
            yield from _table(header, [(name, *asdict(row).values()) for name, row in named])
    if pixels := report.pixels:
        by_class = [(name, iou, pixels.accuracy[name]) for name, iou in pixels.iou.items()]
        yield from _table(("pixels", "IoU", "accuracy"), [("mean", pixels.miou, pixels.macc), *by_class])
    if study.subsets:
        figures = {name: _headline(subset) for name, subset in study.subsets.items()}
        columns = list(_headline(report))
        yield from _table(("subset", *columns), [(name, *map(row.get, columns)) for name, row in figures.items()])
    if study.advice:
        trial = study.advice.trial
        verdict = "Recommended" if (trial.crop_hit or 0) <= MOST_CROP_HIT else "No threshold is safe. The least harmful"
        yield f"{verdict} conf: {trial.conf:g} ({study.advice.reason})."
        yield f"There, weed cell F1 is {_cell(trial.weed_f1)} and {_share(trial.crop_hit)} of the crop is hit.\n"


def light_as_text(study: LightStudy) -> Iterator[str]:
    header = ("light", "group", "weed F1", "crop F1", "plant F1", "crop called weed", "crop hit", "unseen")
    rows = []
    for name, scores in study.conditions.items():
        shares = map(_share, (scores.crop_called_weed, scores.crop_hit, scores.unseen))
        rows.append((name, scores.group, scores.weed_f1, scores.crop_f1, scores.vegetation_f1, *shares))
    yield from _table(header, rows)
    yield f"Blur is drawn for photos that are {study.view_width_mm:g} mm of ground wide (--view-width-mm)."


def _report(report: Report) -> dict[str, Any]:
    return {
        "photos": report.photos,
        "cells": asdict(report.cells),
        "boxes": _objects(report.boxes) if report.boxes else None,
        "masks": _objects(report.masks) if report.masks else None,
        "pixels": _pixels(report.pixels) if report.pixels else None,
    }


def _objects(scores: ObjectScores) -> dict[str, Any]:
    return {
        **asdict(scores.all),
        "by_class": {name: asdict(row) for name, row in scores.by_class.items()},
        "by_size": {name: asdict(row) for name, row in scores.by_size.items()},
        "confusion": {"classes": [BACKGROUND, *scores.by_class], "counts": scores.confusion.tolist()},
    }


def _pixels(scores: PixelScores) -> dict[str, Any]:
    return asdict(scores) | {"confusion": {"classes": list(scores.iou), "counts": scores.confusion.tolist()}}


def _headline(report: Report) -> dict[str, Any]:
    cells = report.cells
    figures: dict[str, Any] = {"photos": report.photos, "weed F1": cells.weed_f1, "crop F1": cells.crop_f1}
    figures |= {"plant F1": cells.vegetation_f1, "crop hit": _share(cells.crop_hit)}
    for title, scores in (("box", report.boxes), ("mask", report.masks)):
        if scores:
            figures |= {f"{title} mAP50": scores.all.map50, f"{title} 50-95": scores.all.map50_95}
    return figures | ({"mIoU": report.pixels.miou} if report.pixels else {})


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Iterator[str]:
    lines = [list(header), *([_cell(value) for value in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, *cells in lines:
        yield name.ljust(max(first, 12)) + "".join(map(str.rjust, cells, [width + 2 for width in widths]))
    yield ""


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else printable(str(value))


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.1%}"


def printable(text: str) -> str:
    """A name from a user's file must not steer the terminal, or break a plot."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
