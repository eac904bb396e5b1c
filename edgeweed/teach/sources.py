"""Pictures worth learning from, out of a folder, a video or a recording: the sharpest of each stretch of it."""

import functools
import itertools
import logging
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from edgeweed.cameras.files import decode_reduced, is_photo, photo_bytes, read_video
from edgeweed.core.errors import InputError
from edgeweed.core.inputs import check_plain_file
from edgeweed.datasets.tree import Tree
from edgeweed.recording.folder import is_recording
from edgeweed.recording.messages import read_image
from edgeweed.recording.reader import Recording
from edgeweed.recording.schemas import IMAGE

log = logging.getLogger(__name__)

STRETCHES = 120
LONG_SIDE_PX = 1280  # enough to zoom into, and over twice what the network gets
LEAST_SIDE_PX = 64
_TRIED_A_STRETCH = 3
_LEAST_VIDEO_STRETCH = 3  # frames
_SHARPNESS_PX = 512


@dataclass(frozen=True, eq=False)
class Picture:
    name: str
    image: np.ndarray  # upright BGR, at most LONG_SIDE_PX
    size: tuple[int, int]  # its width and height in the source


@dataclass(frozen=True)
class _Frame:
    name: str
    decode: Callable[[], tuple[np.ndarray, tuple[int, int]]]


class Source:
    def __init__(self, path: Path) -> None:
        """What can be refused without reading all of it is refused here."""
        check_plain_file(path, "photos, a video or a recording")
        if not path.exists():
            raise InputError(f"{path} does not exist; give a folder of photos, a video or a recording")
        if path.is_file() and is_photo(path):
            raise InputError(f"{path} is one photo; give the folder that holds it and others of the field")
        self.path = path
        opener = _recording if is_recording(path) else _folder if path.is_dir() else _video
        self._frames, self._stretch = opener(path)

    def pictures(self, wanted: Collection[str]) -> Iterator[Picture]:
        """In the source's order. Those named in `wanted` are all given, and stand for their stretches."""
        for _, numbered in itertools.groupby(enumerate(self._frames()), lambda pair: int(pair[0] / self._stretch)):
            best, best_sharpness, has_wanted = None, -1.0, False
            for place, (_, frame) in enumerate(numbered):
                is_wanted = frame.name in wanted
                is_tried = not has_wanted and place % math.ceil(self._stretch / _TRIED_A_STRETCH) == 0
                if not (is_wanted or is_tried) or not (picture := _picture(frame)):
                    continue
                if is_wanted:
                    has_wanted = True
                    yield picture
                elif (sharpness := _sharpness(picture.image)) > best_sharpness:
                    best, best_sharpness = picture, sharpness
            if best and not has_wanted:
                yield best


_Opened = tuple[Callable[[], Iterator[_Frame]], float]  # the frames, and how many of them make a stretch


def _folder(folder: Path) -> _Opened:
    tree = Tree(folder)
    # A lesson's own folder may lie among the photos, and holds copies of them.
    lessons = [path.parent for path in tree.files if path.name == "album.json"]
    paths = [path for path in tree.photos if not any(map(path.is_relative_to, lessons))]
    if not paths:
        raise InputError(f"{folder} holds no photos; give a folder of JPEG or PNG files, a video or a recording")

    def decode(path: Path) -> tuple[np.ndarray, tuple[int, int]]:
        return decode_reduced(photo_bytes(path), path, LONG_SIDE_PX)

    frames = [_Frame(path.relative_to(tree.root).as_posix(), functools.partial(decode, path)) for path in paths]
    return frames.__iter__, max(1, len(frames) / STRETCHES)


def _video(path: Path) -> _Opened:
    next(read_video(path))
    capture = cv2.VideoCapture(str(path.resolve()))
    stated = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    capture.release()
    count = stated if stated > 0 else sum(1 for _ in read_video(path))  # a raw stream does not state its length

    def frames() -> Iterator[_Frame]:
        for number, (_, image) in enumerate(read_video(path)):
            yield _Frame(f"{path.name}/{number:06d}", functools.partial(_with_size, image))

    return frames, max(_LEAST_VIDEO_STRETCH, count / STRETCHES)


def _recording(path: Path) -> _Opened:
    recording = Recording(path)

    def decode(values: dict) -> tuple[np.ndarray, tuple[int, int]]:
        with recording.reading():
            return _with_size(read_image(values))

    def frames() -> Iterator[_Frame]:
        with recording.reading():
            for number, item in enumerate(item for item in recording.items([IMAGE]) if item.topic == IMAGE):
                yield _Frame(f"{recording.name}/{number:06d}", functools.partial(decode, item.values))

    if not (count := sum(1 for _ in frames())):
        raise InputError(f"{recording.name} holds no frames; set [record] frames_per_s above 0")
    return frames, max(1, count / STRETCHES)


def _with_size(image: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    return image, (image.shape[1], image.shape[0])


def _picture(frame: _Frame) -> Picture | None:
    if frame.name.encode(errors="replace").decode() != frame.name:
        log.warning("%r is not a name in UTF-8, so no tap could name it; rename it", frame.name)
        return None
    try:
        image, size = frame.decode()
    except InputError as error:
        log.warning("%s", error)
        return None
    image = shrunk(image, LONG_SIDE_PX)
    if min(image.shape[:2]) < LEAST_SIDE_PX:
        log.warning("%s is %dx%d pixels, which is too small or too narrow to learn from", frame.name, *size)
        return None
    return Picture(frame.name, image, size)


def shrunk(image: np.ndarray, long_side_px: int) -> np.ndarray:
    if (scale := long_side_px / max(image.shape[:2])) >= 1:
        return image
    size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def _sharpness(image: np.ndarray) -> float:
    """Along the direction in which it is least sharp, since motion blurs only one."""
    grey = cv2.cvtColor(shrunk(image, _SHARPNESS_PX), cv2.COLOR_BGR2GRAY).astype(np.float32)
    return min(float(np.abs(np.diff(grey, 2, axis)).mean()) for axis in (0, 1)) / (float(grey.mean()) + 1)
