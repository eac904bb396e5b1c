"""The photos of a build: some to calibrate on, and the rest kept back for the gate."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeweed.cameras.files import list_photos, read_photo, read_video
from edgeweed.core.errors import InputError
from edgeweed.core.inputs import check_plain_file
from edgeweed.core.vision.manifest import Manifest
from edgeweed.perception.letterbox import Letterbox
from edgeweed.recording.folder import is_recording

log = logging.getLogger(__name__)

MIN_PHOTOS, MAX_PHOTOS = 8, 320
_BLOCKS = 16  # neighbouring frames are nearly the same, so whole runs of them are kept back
_BLANK_SPREAD = 3.0  # grey levels


@dataclass(frozen=True)
class Photos:
    """Each is already scaled as the runtime would scale it."""

    calibration: list[np.ndarray]
    held_out: list[np.ndarray]
    digest: str  # of the files' bytes, so it is the same on any machine


def load_photos(source: Path, manifest: Manifest) -> Photos:
    check_plain_file(source, "a video or a recording")
    digest, blank = hashlib.sha256(), 0
    images: list[np.ndarray] = []
    step, reader = 1, _recording if is_recording(source) else _folder if source.is_dir() else _video
    for index, image in enumerate(reader(source, digest)):
        if index % step:
            continue
        letterbox = Letterbox.fit(image.shape[1], image.shape[0], manifest)
        image = cv2.resize(image, (letterbox.width, letterbox.height), interpolation=cv2.INTER_LINEAR)
        if cv2.meanStdDev(cv2.blur(image, (3, 3)))[1].max() < _BLANK_SPREAD:
            blank += 1
            continue
        images.append(image)
        if len(images) > MAX_PHOTOS:  # a video's length is not known ahead, so thin it out as it comes
            images, step = images[::2], step * 2
    if len(images) < MIN_PHOTOS:
        cause = f" ({blank} are black or blank)" if blank else ""
        raise InputError(
            f"{source} has {len(images)} usable pictures{cause}; give at least {MIN_PHOTOS} from the field"
        )
    if blank:
        log.warning("%d black or blank pictures in %s were left out", blank, source)
    held = [index * min(_BLOCKS, len(images)) // len(images) % 4 == 2 for index in range(len(images))]
    calibration, held_out = (
        [i for i, kept in zip(images, held, strict=True) if kept == side] for side in (False, True)
    )
    return Photos(calibration, held_out, digest.hexdigest())


def _folder(folder: Path, digest: "hashlib._Hash") -> Iterator[np.ndarray]:
    paths = list_photos(folder)
    for index in np.linspace(0, len(paths) - 1, min(len(paths), MAX_PHOTOS)).round().astype(int):
        try:
            yield read_photo(paths[index])
        except InputError as error:
            log.warning("%s", error)
        else:
            digest.update(paths[index].read_bytes())


def _recording(path: Path, digest: "hashlib._Hash") -> Iterator[np.ndarray]:
    from edgeweed.recording.reader import Recording

    for image in Recording(path).images():
        digest.update(image.data)
        yield image


def _video(path: Path, digest: "hashlib._Hash") -> Iterator[np.ndarray]:
    yield from (image for _, image in read_video(path))
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
