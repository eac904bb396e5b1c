"""A recording's frames as a data set, with a model's labels for someone to correct."""

import base64
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import yaml

from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError
from edgeweed.core.outputs import BUSY_FILE, OutFolder, create_file
from edgeweed.core.vision.plants import Plants, Role
from edgeweed.datasets.dataset import IGNORED
from edgeweed.datasets.legend_files import LEGEND_FILE
from edgeweed.datasets.mask_writer import MaskWriter
from edgeweed.perception.findings import Instances
from edgeweed.perception.perceiver import Perceiver
from edgeweed.recording.messages import read_image
from edgeweed.recording.reader import Recording
from edgeweed.recording.schemas import IMAGE

_NOTE = "These labels are model-labelled, from the run {run}. Correct them before you train on them.\n"


def export_frames(recording: Recording, config: Config, see: Perceiver, folder: Path) -> int:
    """YOLO boxes or outlines from a detector, and colour masks from all else. Returns the number of frames."""
    with _filling(folder) as write:
        return _export(recording, config, see, write)


@contextlib.contextmanager
def _filling(folder: Path) -> Iterator[Callable[[str, bytes], None]]:
    """A failure takes back what was written, since half a data set would pass for a whole one, and block a retry."""
    with contextlib.ExitStack() as undo:

        def write(name: str, data: bytes) -> None:
            if not (path := folder / name).parent.exists():
                undo.callback(_remove, path.parent)
            create_file(path, data)
            undo.callback(_remove, path)

        if not folder.exists():
            undo.callback(_remove, folder)
        with OutFolder(folder).held():
            if any(path.name != BUSY_FILE for path in folder.iterdir()):
                raise InputError(f"{folder} is not empty, and may hold corrected labels; export into a new folder")
            yield write
        undo.pop_all()


def _remove(path: Path) -> None:
    """A folder goes only if it is empty."""
    with contextlib.suppress(OSError):
        path.rmdir() if path.is_dir() else path.unlink()


def _export(recording: Recording, config: Config, see: Perceiver, write: Callable[[str, bytes], None]) -> int:
    count, as_yolo = 0, see.gives_scores and see.settings.mode == "model"
    classes = _plant_classes(see)
    masks = MaskWriter(classes)
    with recording.reading():
        for item in recording.items([IMAGE]):
            if item.topic != IMAGE:
                continue
            count, camera = count + 1, int(item.values["frame_id"].removeprefix("camera"))
            name = f"{recording.name}-camera{camera}-{count:06d}"
            survey = see.at_scale(config.camera[camera - 1].view_width_mm).survey(read_image(item.values))
            plants = survey.plants(0.0)
            write(f"images/{name}.jpg", base64.b64decode(item.values["data"]))
            if as_yolo and isinstance(survey.findings, Instances):
                write(f"labels/{name}.txt", _yolo_lines(survey.findings, plants).encode())
            else:
                write(f"masks/{name}.png", masks.png(_class_map(plants, classes)))
    if not count:
        raise InputError(f"{recording.name} holds no frames; set [record] frames_per_s above 0")
    note = _NOTE.format(run=recording.name)
    write("README.txt", note.encode())
    if as_yolo:
        names = yaml.safe_dump({"train": "images", "names": dict(enumerate(see.classes))}, allow_unicode=True)
        write("data.yaml", names.encode())
    else:
        write(LEGEND_FILE, masks.legend())
    return count


def _plant_classes(see: Perceiver) -> dict[str, Role]:
    """The model's own species, so that the set can be learnt together with the one that the model came from."""
    if see.settings.mode != "model":  # what is found by its colour has no species
        crops = {name: role for name, role in zip(see.classes, see.roles, strict=True) if role == "crop"}
        return {**(crops or {"crop": "crop"}), "weed": "weed"}
    return {name: role for name, role in zip(see.classes, see.roles, strict=True) if role != "soil"}


def _class_map(plants: Plants, classes: dict[str, Role]) -> np.ndarray:
    """Where the picture cannot be trusted, a weed would pass for soil, so nothing is labelled there."""
    class_map = np.where(plants.seen_mask, 0, IGNORED).astype(np.uint8)
    for code, name in enumerate(classes, 1):
        class_map[plants.class_mask(name)] = code
    return class_map


def _yolo_lines(found: Instances, plants: Plants) -> str:
    size, corners = (plants.width, plants.height), found.boxes.corners.reshape(-1, 2, 2)
    if found.prototypes is None:
        shapes = [np.stack([box.mean(axis=0), box[1] - box[0]]) for box in corners]
    else:
        shapes = [
            _outline(mask.pixels, (mask.left, mask.top), box) for mask, box in zip(found.masks(), corners, strict=True)
        ]
    rows = zip(found.boxes.classes.tolist(), shapes, corners, strict=True)
    return "".join(
        f"{index} {' '.join(f'{share:.5f}' for share in (shape / size).ravel())}\n"
        for index, shape, box in rows
        if (box[1] - box[0]).min() >= 1
    )


def _outline(pixels: np.ndarray, corner: tuple[int, int], box: np.ndarray) -> np.ndarray:
    """Of a mask's largest piece, or else of its box."""
    pieces = (
        cv2.findContours(pixels.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0] if pixels.any() else ()
    )
    largest = max(pieces, key=cv2.contourArea, default=None)
    if largest is None or not cv2.contourArea(largest):
        return box[[[0, 0], [1, 0], [1, 1], [0, 1]], [0, 1]]
    return largest[:, 0] + corner + 0.5
