"""`edgeweed detect`."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import edgeweed
from edgeweed.cli.options import (
    Backend,
    Classes,
    Conf,
    Crop,
    Iou,
    Json,
    Layout,
    Mode,
    Model,
    ViewWidth,
    Weed,
    given,
    warn_of_unstated,
)
from edgeweed.cli.output import complain, make_folder, print_json, write_picture
from edgeweed.core.errors import InputError, ModelOutputError

if TYPE_CHECKING:
    import numpy as np

    from edgeweed.core.plants import CellRule, Plants


@dataclass(frozen=True)
class _Shot:
    path: Path
    frame: int | None  # of a video
    image: "np.ndarray"


def detect(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Photos, folders of photos, or videos.")],
    model: Model = None,
    mode: Mode = None,
    crop: Crop = None,
    weed: Weed = None,
    conf: Conf = None,
    iou: Iou = None,
    backend: Backend = None,
    classes: Classes = None,
    layout: Layout = None,
    view_width_mm: ViewWidth = None,
    grid: Annotated[str, typer.Option(help="Rows x columns of the weed map.")] = "6x8",
    cells: Annotated[str, typer.Option(help="area: all cells that a weed covers. centroid: its middle one.")] = "area",
    out: Annotated[Path | None, typer.Option(help="A folder for overlay pictures.")] = None,
    json: Json = False,
) -> None:
    """Find the weed cells in photos or video."""
    from edgeweed.perception.overlay import draw_overlay

    rows, columns = _parse_grid(grid)
    if cells not in ("area", "centroid"):
        raise InputError(f"--cells {cells} is not a rule; choose from area, centroid")
    faults: list[Exception] = []
    files = _list_files(inputs, faults)
    if not files:
        raise faults[0]
    keys = given(mode=mode, crop=crop, weed=weed, conf=conf, iou=iou, backend=backend, classes=classes, layout=layout)
    see = edgeweed.load(model, **keys, view_width_mm=view_width_mm)
    warn_of_unstated(see)
    if out:
        make_folder(out)
    taken = {path.resolve() for path in files}
    for fault in faults:
        complain(fault)
    for shot in _read(files, faults):
        try:
            plants = see(shot.image)
        except ModelOutputError as error:
            complain(ModelOutputError(f"{shot.path}: {error}"))
            faults.append(error)
            continue
        marked = plants.weed_cells(rows, columns, cast("CellRule", cells))
        if json:
            print_json(_record(shot, plants, marked))
        else:
            print(_sentence(shot, plants, marked))
        if out:
            overlay = draw_overlay(shot.image, plants, marked, see.settings.crop_margin_px(plants.width))
            write_picture(_free_name(out, shot, taken), overlay)
    raise typer.Exit(max((getattr(fault, "exit_status", 1) for fault in faults), default=0))


def _parse_grid(text: str) -> tuple[int, int]:
    from edgeweed.core.cells import check_grid

    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7]\s*(\d{1,9})\s*", text)):
        raise InputError(f"--grid {text} is not rows x columns; write it like 6x8")
    check_grid(int(match[1]), int(match[2]))
    return int(match[1]), int(match[2])


def _list_files(inputs: list[Path], faults: list[Exception]) -> list[Path]:
    from edgeweed.cameras.files import list_photos

    files = []
    for path in inputs:
        try:
            if not path.exists():
                raise InputError(f"{path} does not exist; check the path")
            files += list_photos(path) if path.is_dir() else [path]
        except InputError as error:
            faults.append(error)
    return files


def _read(files: list[Path], faults: list[Exception]) -> Iterator[_Shot]:
    from edgeweed.cameras.files import is_photo, read_photo, read_video

    for path in files:
        try:
            if is_photo(path):
                yield _Shot(path, None, read_photo(path))
            else:
                yield from (_Shot(path, frame, image) for frame, (_, image) in enumerate(read_video(path)))
        except InputError as error:
            complain(error)
            faults.append(error)


def _record(shot: _Shot, plants: "Plants", marked: "np.ndarray") -> dict[str, Any]:
    return {
        **given(image=shot.path.name, path=str(shot.path), frame=shot.frame),
        "width": plants.width,
        "height": plants.height,
        "weed_cells": [[int(row), int(column)] for row, column in zip(*marked.nonzero(), strict=True)],
        "detections": [
            {"class": d.name, "role": d.role, "score": round(d.score, 4), "box": [round(edge, 2) for edge in d.box]}
            for d in plants.detections
        ],
    }


def _sentence(shot: _Shot, plants: "Plants", marked: "np.ndarray") -> str:
    name = str(shot.path) if shot.frame is None else f"{shot.path} frame {shot.frame}"
    counts = Counter(detection.name for detection in plants.detections)
    found = "".join(f", {count} {kind}" for kind, count in counts.most_common())
    return f"{name}: {marked.sum()} of {marked.size} cells hold weed{found}"


def _free_name(folder: Path, shot: _Shot, taken: set[Path]) -> Path:
    """Never that of an input, or of another overlay of this run."""
    stem = shot.path.stem + ("" if shot.frame is None else f"_{shot.frame:06d}") + "_weeds"
    path, copy = folder / f"{stem}.jpg", 1
    while path.resolve() in taken:
        copy += 1
        path = folder / f"{stem}_{copy}.jpg"
    taken.add(path.resolve())
    return path
