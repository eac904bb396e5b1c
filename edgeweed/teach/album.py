"""The lesson's own copies of its photos, so that the taps outlive a deleted recording or a wiped card."""

import json
from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np
from pydantic import Field

from edgeweed.cameras.files import read_photo
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.folders import write_whole
from edgeweed.core.settings import Settings
from edgeweed.teach.sources import Picture, shrunk

ALBUM_FILE, ALBUM_VERSION = "album.json", 1
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)
_LOOK_SIZE = (32, 24)
_SAME_LOOK = 0.98  # the correlation of two thumbnails
_BLANK_SPREAD = 1.5  # grey levels


class Photo(Settings):
    number: int = Field(ge=0)
    name: str  # as the taps name it
    width_px: int = Field(gt=0)  # in the source, as the taps count
    height_px: int = Field(gt=0)


class _AlbumFile(Settings):
    version: int = ALBUM_VERSION
    source: str = ""  # the first that was given
    photos: list[Photo] = Field(default_factory=list)


def first_source(folder: Path) -> str | None:
    return _read(folder).source if (folder / ALBUM_FILE).exists() else None


class Album:
    """One thread adds photos, and any may read."""

    def __init__(self, folder: Path, source: Path) -> None:
        self._folder = folder
        stored = _read(folder) if (folder / ALBUM_FILE).exists() else _AlbumFile(source=str(source.resolve()))
        self._source, self.photos = stored.source, tuple(stored.photos)
        self._looks: dict[int, np.ndarray] = {}
        self._save(self.photos)

    def named(self, name: str) -> Photo | None:
        return next((photo for photo in self.photos if photo.name == name), None)

    def path(self, photo: Photo) -> Path:
        return self._folder / "photos" / f"{photo.number}.jpg"

    def image(self, photo: Photo) -> np.ndarray:
        return read_photo(self.path(photo))

    def add(self, picture: Picture, tapped: Collection[str]) -> bool:
        """Blanks and repeats are left out, unless they are tapped. Returns False if another photo has its name.

        Cameras count from 1 again, so such a photo is kept under a name of its own, where no earlier tap can reach it.
        """
        look, name = _look(picture.image), picture.name
        if namesake := self.named(name):
            if picture.size == (namesake.width_px, namesake.height_px) and self._is_like(look, namesake):
                return True
            name = f"{name} ({len(self.photos)})"
        is_blank = cv2.meanStdDev(shrunk(picture.image, 160))[1].max() < _BLANK_SPREAD
        if name in tapped or not (is_blank or any(self._is_like(look, photo) for photo in self.photos)):
            photo = Photo(number=len(self.photos), name=name, width_px=picture.size[0], height_px=picture.size[1])
            write_whole(self.path(photo), cv2.imencode(".jpg", picture.image, _JPEG)[1].tobytes())
            self._looks[photo.number] = look
            self._save((*self.photos, photo))
        return not namesake

    def _is_like(self, look: np.ndarray, photo: Photo) -> bool:
        if photo.number not in self._looks:
            self._looks[photo.number] = _look(self.image(photo))
        return float(look @ self._looks[photo.number]) > _SAME_LOOK

    def _save(self, photos: tuple[Photo, ...]) -> None:
        stored = _AlbumFile(source=self._source, photos=list(photos))
        write_whole(self._folder / ALBUM_FILE, json.dumps(stored.model_dump(), indent=1).encode())
        self.photos = photos


def _look(image: np.ndarray) -> np.ndarray:
    """A thumbnail's detail, of length 1. Its broad shading is taken out, since a hood or a lamp gives all the same."""
    small = cv2.resize(image, _LOOK_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = (small - cv2.blur(small, (7, 7))).ravel() + 0.01  # so that two even pictures are alike
    return detail / np.linalg.norm(detail)


def _read(folder: Path) -> _AlbumFile:
    path = folder / ALBUM_FILE
    try:
        stored = _AlbumFile.model_validate(json.loads(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {first_line(error)}; choose another folder with --out") from None
    if stored.version != ALBUM_VERSION:
        raise InputError(f"{path} has version {stored.version}, not {ALBUM_VERSION}; upgrade edgeweed")
    return stored
