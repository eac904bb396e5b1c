"""Check a photo and find its size, where possible without decoding it."""

import os
from pathlib import Path

from PIL import ExifTags, Image

from edgeweed.cameras.files import open_picture, read_photo
from edgeweed.core.errors import InputError

_QUARTER_TURNS = (5, 6, 7, 8)
_ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}


def photo_size(path: Path, labelled_as: tuple[int, int] | None = None) -> tuple[int, int]:
    """Width and height when upright. `labelled_as` is the size that its labels were made for."""
    with open_picture(path) as picture:
        stored, orientation = picture.size, _orientation(picture)
        if orientation and _ends_with(path, _ENDINGS.get(picture.format or "")):
            size = stored[::-1] if orientation in _QUARTER_TURNS else stored
        else:
            height, width = read_photo(path).shape[:2]
            size = width, height
    if labelled_as is None or labelled_as == size:
        return size
    told = f"the labels are for {labelled_as[0]}x{labelled_as[1]} pixels, but {path.name} is {size[0]}x{size[1]}"
    if labelled_as == stored:
        raise InputError(f"{told} once its EXIF tag has turned it; if they were drawn unturned, remove the tag")
    raise InputError(f"{told}; use the photo that was labelled")


def _orientation(picture: Image.Image) -> int | None:
    """From EXIF alone, as OpenCV takes it: Pillow's `getexif` heeds XMP too. None if the EXIF is damaged."""
    exif = Image.Exif()
    try:
        exif.load(picture.info.get("exif", b""))
    except (SyntaxError, ValueError):
        return None
    return exif.get(ExifTags.Base.Orientation, 1)


def _ends_with(path: Path, ending: bytes | None) -> bool:
    if ending is None:
        return False
    with path.open("rb") as file:
        file.seek(-len(ending), os.SEEK_END)
        return file.read() == ending
