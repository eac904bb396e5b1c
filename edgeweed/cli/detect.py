"""`edgeweed detect`."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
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
    Unused,
    ViewWidth,
    Weed,
    given,
    warn_of_unstated,
)
from edgeweed.cli.output import complain, print_json
from edgeweed.core.errors import InputError, ModelOutputError
from edgeweed.core.outputs import OutFolder

if TYPE_CHECKING:
    import numpy as np

    from edgeweed.core.vision.plants import CellRule
    from edgeweed.perception.perceiver import Perceiver

log = logging.getLogger(__name__)

_MANY_PHOTOS = 100


@dataclass(frozen=True)
class _Input:
    path: Path
    frame: int | None = None  # of a video
    image: "np.ndarray | None" = None  # a photo is read later, on another thread

    @property
    def name(self) -> str:
        return str(self.path) if self.frame is None else f"{self.path} frame {self.frame}"

    @property
    def overlay_name(self) -> str:
        return self.path.stem + ("" if self.frame is None else f"_{self.frame:06d}") + "_weeds.jpg"

    def picture(self, least_px: float | None) -> tuple["np.ndarray", tuple[int, int]]:
        """It may be reduced, so its true width and height come with it."""
        from edgeweed.cameras.files import decode_reduced, photo_bytes

        if self.image is None:
            return decode_reduced(photo_bytes(self.path), self.path, least_px)
        return self.image, (self.image.shape[1], self.image.shape[0])


def detect(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Photos, folders of photos, or videos.")],
    model: Model = None,
    mode: Mode = None,
    crop: Crop = None,
    weed: Weed = None,
    ignore: Unused = None,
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
    import cv2

    from edgeweed.cameras.files import read_photo
    from edgeweed.core.masks.cells import parse_grid
    from edgeweed.core.prefetch import prefetch
    from edgeweed.perception.instances import describe
    from edgeweed.perception.overlay import draw_overlay

    (rows, columns), rule = parse_grid(grid), cast("CellRule", cells)
    if cells not in ("area", "centroid"):
        raise InputError(f"--cells {cells} is not a rule; choose from area, centroid")
    faults: list[Exception] = []
    files = _list_files(inputs, faults)
    if not files:
        raise faults[0]
    keys = given(mode=mode, crop=crop, weed=weed, ignore=ignore, conf=conf, iou=iou, backend=backend)
    keys |= given(classes=classes, layout=layout, view_width_mm=view_width_mm)
    eyes = _load_for_threads(len(files), model, keys)
    folder = OutFolder(out, inputs=files) if out else None
    for fault in faults:
        complain(fault)

    def work(shot: _Input) -> tuple[dict[str, Any], bytes]:
        see = eyes.get()
        try:
            image, size = shot.picture(see.enough_px)
            plants = see(image).at_size(*size)
        finally:
            eyes.put(see)
        found = describe(plants, (rows, columns), rule) | {"doubt": plants.doubt}
        if not out:
            return found, b""
        image = image if image.shape[1] == plants.width else read_photo(shot.path)
        margin_px = see.settings.crop_margin_px(plants.width)
        overlay = draw_overlay(image, plants, plants.weed_cells(rows, columns, rule), margin_px)
        return found, cv2.imencode(".jpg", overlay)[1].tobytes()

    doubts: set[tuple[Path, str]] = set()  # a video has one warning for each reason
    for shot, done in prefetch(work, _shots(files, faults)):
        try:
            found, overlay = done.result()
        except (InputError, ModelOutputError) as error:
            complain(error if isinstance(error, InputError) else ModelOutputError(f"{shot.path}: {error}"))
            faults.append(error.with_traceback(None))
            continue
        if (doubt := found["doubt"]) and (shot.path, doubt) not in doubts:
            doubts.add((shot.path, doubt))
            log.warning("%s: %s; no weed is reported where the picture cannot be trusted", shot.name, doubt)
        if json:
            print_json(given(image=shot.path.name, path=str(shot.path), frame=shot.frame) | found)
        else:
            print(_sentence(shot, found, rows * columns))
        if folder:
            folder.write(shot.overlay_name, overlay)
    raise typer.Exit(max((getattr(fault, "exit_status", 1) for fault in faults), default=0))


def _load_for_threads(files: int, model: Path | None, keys: dict[str, Any]) -> "SimpleQueue[Perceiver]":
    """A perceiver for each thread. For many photos on a CPU, a copy each beats sharing the cores within each photo."""
    import cv2

    from edgeweed.backends.choose import CPU_BACKENDS
    from edgeweed.core.prefetch import THREADS, cores

    many, eyes = files >= _MANY_PHOTOS, SimpleQueue["Perceiver"]()
    keys = keys | {"threads": cores() // THREADS if many else 0}
    eyes.put(see := edgeweed.load(model, **keys))
    warn_of_unstated(see)
    copies = many and see.backend in (*CPU_BACKENDS, "none")
    for _ in range(THREADS - 1):
        eyes.put(edgeweed.load(model, **keys | {"backend": see.backend if model else "auto"}) if copies else see)
    if copies:
        cv2.setNumThreads(1)
    return eyes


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


def _shots(files: list[Path], faults: list[Exception]) -> Iterator[_Input]:
    from edgeweed.cameras.files import is_photo, read_video

    for path in files:
        try:
            if is_photo(path):
                yield _Input(path)
            else:
                yield from (_Input(path, frame, image) for frame, (_, image) in enumerate(read_video(path)))
        except InputError as error:
            complain(error)
            faults.append(error)


def _sentence(shot: _Input, found: dict[str, Any], cells: int) -> str:
    counts = Counter(detection["class"] for detection in found["detections"])
    plants = "".join(f", {count} {kind}" for kind, count in counts.most_common())
    return f"{shot.name}: {len(found['weed_cells'])} of {cells} cells hold weed{plants}"
