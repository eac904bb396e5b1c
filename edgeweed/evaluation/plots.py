"""A study's charts."""

import io
import warnings
from collections.abc import Callable, Iterator

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgeweed.evaluation.cells import MIN_COVERAGE
from edgeweed.evaluation.gallery import draw_worst
from edgeweed.evaluation.pixels import BACKGROUND
from edgeweed.evaluation.study import MOST_CROP_HIT, Study
from edgeweed.evaluation.tables import printable

_MOST_NUMBERED_CLASSES = 30


def render(study: Study) -> Iterator[tuple[str, bytes | None]]:
    """Each picture's file name, and its bytes if it applies to this model."""
    for name, draw in _PICTURES.items():
        # A dollar sign in a class's name is text, and a letter that the font lacks needs no warning.
        with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            data = io.BytesIO()
            if figure := draw(study):
                figure.savefig(data, format=name.rpartition(".")[2], dpi=100)
        yield name, data.getvalue() or None


def _row(panels: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    figure = Figure((width * panels, height), layout="constrained")
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def _curves(study: Study) -> Figure | None:
    both = {"Boxes": study.report.boxes, "Masks": study.report.masks}
    shown = {title: scores for title, scores in both.items() if scores and scores.curves}
    if not shown:
        return None
    figure, panels = _row(len(shown), 7.5, 5.5)
    for axes, (title, scores) in zip(panels, shown.items(), strict=True):
        lines = [
            axes.plot(np.linspace(0, 1, len(curve)), curve, linestyle=("-", "--", ":")[index // 10 % 3])[0]
            for index, curve in enumerate(scores.curves.values())
        ]
        labels = [f" {_short(name)}  {curve.mean():.3f}" for name, curve in scores.curves.items()]
        axes.legend(lines[:30], labels[:30], title="AP50", loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
        axes.set(title=f"{title}, at IoU 0.5", xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
    return figure


def _confusion(study: Study) -> Figure | None:
    boxes, pixels = study.report.boxes, study.report.pixels
    shown = [("Boxes", [BACKGROUND, *boxes.by_class], boxes.confusion)] if boxes else []
    shown += [("Pixels, in percent", list(pixels.iou), pixels.confusion)] if pixels else []
    if not shown:
        return None
    side = min(16, 4 + 0.3 * max(len(names) for _, names, _ in shown))
    figure, panels = _row(len(shown), side + 0.5, side)
    for axes, (title, names, counts) in zip(panels, shown, strict=True):
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(names)), [_short(name) for name in names], rotation=45, ha="right")
        axes.set_yticks(range(len(names)), [_short(name) for name in names])
        axes.set(title=title, xlabel="found as", ylabel="labelled as")
        for row, column in np.argwhere(counts) if len(names) <= _MOST_NUMBERED_CLASSES else ():
            text = f"{counts[row, column]}" if title == "Boxes" else f"{100 * shares[row, column]:.1f}"
            ink = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, text, ha="center", va="center", color=ink, fontsize=10 if len(names) < 9 else 7)
    return figure


def _thresholds(study: Study) -> Figure | None:
    if not study.trials:
        return None
    figure, (scores, harm) = _row(2, 6, 4.5)
    confs = [trial.conf for trial in study.trials]
    for key, label in (("weed_f1", "weed cell F1"), ("weed_hit", "share of weed hit"), ("box_f1", "box F1")):
        scores.plot(confs, np.array([getattr(trial, key) for trial in study.trials], float), ".-", label=label)
    hit = np.array([trial.crop_hit for trial in study.trials], float)
    harm.plot(confs, 100 * hit, ".-", color="tab:red", label="crop hit")
    harm.axhline(100 * MOST_CROP_HIT, color="tab:red", linestyle=":", label="limit")
    for axes, unit, top in ((scores, "score", 1), (harm, "percent of the crop", None)):
        if study.advice:
            axes.axvline(study.advice.trial.conf, color="black", linestyle="--", label="recommended")
        axes.set(xlabel="confidence threshold", ylabel=unit, xlim=(0, 1), ylim=(0, top))
        axes.grid(alpha=0.3)
        axes.legend()
    return figure


def _error_map(study: Study) -> Figure:
    """Errors that gather at an edge or a corner point to the light or the lens, and not to the model."""
    true = np.stack([outcome.labelled for outcome in study.outcomes]) >= MIN_COVERAGE
    cells = [outcome.cells[study.examiner.conf] for outcome in study.outcomes]
    marked, sprayed = np.stack([cell.marked[0] for cell in cells]), np.stack([cell.sprayed for cell in cells])
    errors = {
        "Weed missed": true[:, 0] & ~marked,
        "Soil marked as weed": marked & ~true[:, 2],
        "Crop sprayed": sprayed & true[:, 1],
    }
    figure, panels = _row(len(errors), 4.8, 3.4)
    for axes, (title, wrong) in zip(panels, errors.items(), strict=True):
        percent = 100 * wrong.mean(axis=0)
        image = axes.imshow(percent, cmap="inferno", vmin=0, vmax=max(1, percent.max()))
        figure.colorbar(image, label="percent of photos", shrink=0.8)
        axes.set(title=title, xticks=[], yticks=[])
    figure.suptitle("Where in the frame the errors are")
    return figure


def _short(name: str) -> str:
    return printable(name if len(name) <= 30 else f"{name[:27]}...")


_PICTURES: dict[str, Callable[[Study], Figure | None]] = {
    "pr-curves.png": _curves,
    "confusion.png": _confusion,
    "thresholds.png": _thresholds,
    "error-map.png": _error_map,
    "worst.png": draw_worst,
}
