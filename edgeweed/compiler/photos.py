"""The photos of a build: some to calibrate on, and the rest kept back for the gate."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import cv2
import numpy as np

from edgeweed.cameras.files import list_photos, read_photo, read_video
from edgeweed.core.errors import InputError
from edgeweed.core.inputs import check_plain_file
from edgeweed.core.vision.manifest import Manifest
from edgeweed.datasets.layout import is_part_of_set
from edgeweed.datasets.tree import Tree
from edgeweed.perception.letterbox import Letterbox
from edgeweed.recording.folder import is_recording

log = logging.getLogger(__name__)

MIN_PHOTOS, MAX_PHOTOS = 8, 320
_BLOCKS = 16  # neighbouring frames are nearly the same, so whole runs of them are kept back
_BLANK_SPREAD = 3.0  # grey levels
_ZOOM_MARGIN = 0.07  # cut from the top and the left
_VIEWS = 8

Frames = Iterator[tuple[np.ndarray, Path | None]]  # each with its own file, if it has one


@dataclass(frozen=True)
class Photos:
    """Each is already scaled as the runtime would scale it."""

    source: Path
    calibration: list[np.ndarray]
    held_out: list[np.ndarray]
    held_out_files: list[Path | None]  # None for a frame of a video
    digest: str  # of the files' bytes, so it is the same on any machine


def load_photos(source: Path, manifest: Manifest) -> Photos:
    check_plain_file(source, "a video or a recording")
    digest, blank = hashlib.sha256(), 0
    images: list[np.ndarray] = []
    files: list[Path | None] = []
    step, reader = 1, _recording if is_recording(source) else _folder if source.is_dir() else _video
    for index, (image, file) in enumerate(reader(source, digest)):
        if index % step:
            continue
        letterbox = Letterbox.fit(image.shape[1], image.shape[0], manifest)
        image = cv2.resize(image, (letterbox.width, letterbox.height), interpolation=cv2.INTER_LINEAR)
        if cv2.meanStdDev(cv2.blur(image, (3, 3)))[1].max() < _BLANK_SPREAD:
            blank += 1
            continue
        images.append(image)
        files.append(file)
        if len(images) > MAX_PHOTOS:  # a video's length is not known ahead, so thin it out as it comes
            images, files, step = images[::2], files[::2], step * 2
    if len(images) < MIN_PHOTOS:
        cause = f" ({blank} are black or blank)" if blank else ""
        raise InputError(
            f"{source} has {len(images)} usable pictures{cause}; give at least {MIN_PHOTOS} from the field"
        )
    if blank:
        log.warning("%d black or blank pictures in %s were left out", blank, source)
    held = [index * min(_BLOCKS, len(images)) // len(images) % 4 == 2 for index in range(len(images))]
    calibration = [image for image, is_held in zip(images, held, strict=True) if not is_held]
    return Photos(source, calibration, list(compress(images, held)), list(compress(files, held)), digest.hexdigest())


def choose_views(photos: int, wanted: int) -> list[tuple[int, int]]:
    """Up to `wanted` pairs of a photo's number and a view's, spread over the photos. View 0 is the photo as it is."""
    pairs: list[tuple[int, int]] = []
    for view in range(_VIEWS):
        count = min(photos, wanted - len(pairs))
        pairs += [(index * photos // count, view) for index in range(count)]
    return pairs


def view_of(image: np.ndarray, view: int, interpolation: int = cv2.INTER_LINEAR) -> np.ndarray:
    """Mirrored, turned over or slightly enlarged. A network scores a plant anew in each view, and rounds anew."""
    height, width = image.shape[:2]
    if view & 4:
        inner = image[round(_ZOOM_MARGIN * height) :, round(_ZOOM_MARGIN * width) :]
        image = cv2.resize(inner, (width, height), interpolation=interpolation)
    if view & 1:
        image = cv2.flip(image, 1)
    return cv2.flip(image, 0) if view & 2 else image


def _photos_in(folder: Path) -> list[Path]:
    """Its own photos without their masks or, where it is a data set, those that are not for validation or testing."""
    tree = Tree(folder)
    paths = tree.photos_in(tree.root)
    if not paths and any(is_part_of_set(inner.name) for inner in tree.listing(tree.root)[0]):
        paths = [path for path in tree.photos if tree.split(path) in (None, "train")]
    return paths or list_photos(folder)  # which says that there are none


def _folder(folder: Path, digest: "hashlib._Hash") -> Frames:
    paths = _photos_in(folder)
    for index in np.linspace(0, len(paths) - 1, min(len(paths), MAX_PHOTOS)).round().astype(int):
        try:
            yield read_photo(paths[index]), paths[index]
        except InputError as error:
            log.warning("%s", error)
        else:
            digest.update(paths[index].read_bytes())


def _recording(path: Path, digest: "hashlib._Hash") -> Frames:
    from edgeweed.recording.reader import Recording

    for image in Recording(path).images():
        digest.update(image.data)
        yield image, None


def _video(path: Path, digest: "hashlib._Hash") -> Frames:
    yield from ((image, None) for _, image in read_video(path))
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
