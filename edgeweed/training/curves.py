"""The picture of a run: its losses, its validation scores and its learning rate."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from edgeweed.core.folders import write_whole

Rows = Sequence[Mapping[str, float]]


def draw_curves(path: Path, network: str, losses: Rows, scores: Rows) -> None:
    figure = Figure((13, 4), layout="constrained")
    figure.suptitle(f"{network}, after {scores[-1]['minutes']:.1f} minutes")
    panels = (
        ("Training loss", losses, [name for name in losses[-1] if name not in ("epoch", "minutes", "rate")]),
        ("Validation", scores, [name for name in scores[-1] if name not in ("epoch", "minutes")]),
        ("Learning rate", losses, ["rate"]),
    )
    for axes, (title, rows, names) in zip(figure.subplots(1, 3), panels, strict=True):
        for name in names:
            points = [(row["epoch"], row[name]) for row in rows if name in row]
            axes.plot(*zip(*points, strict=True), marker="." if len(points) < 40 else "", label=name)
        axes.set(title=title, xlabel="epoch", xlim=(0, None), ylim=(0, 1 if rows is scores else None))
        axes.grid(alpha=0.3)
        if rows is scores or len(names) > 1:
            axes.legend()
    figure.savefig(picture := io.BytesIO(), format="png", dpi=100)
    write_whole(path, picture.getvalue())
