"""A photo's size, from its header alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import ExifTags, Image

from edgeweed.core.errors import InputError, first_line

MAX_MEGAPIXELS = 80
_QUARTER_TURNS = (5, 6, 7, 8)


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    too_large = InputError(f"{path} has over {MAX_MEGAPIXELS} megapixels; cut it into tiles")
    try:
        with Image.open(path) as picture:
            if picture.width * picture.height > MAX_MEGAPIXELS * 1e6:
                raise too_large
            yield picture
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError) as error:
        if getattr(error, "errno", None):
            raise InputError(f"cannot read {path}: {first_line(error)}; check the path") from None
        raise InputError(
            f"{path} is damaged or not a readable image; copy it again or save it as JPEG or PNG"
        ) from None


def photo_size(path: Path, labelled_as: tuple[int, int] | None = None) -> tuple[int, int]:
    """Width and height when upright. `labelled_as` is the size that its labels were made for."""
    with open_picture(path) as picture:
        stored = picture.size
        # Asking a PNG that has no EXIF in its header for it would decode all its pixels.
        exif = picture.getexif() if picture.format != "PNG" or "exif" in picture.info else {}
        size = stored[::-1] if exif.get(ExifTags.Base.Orientation) in _QUARTER_TURNS else stored
    if labelled_as in (None, size):
        return size
    assert labelled_as
    told = f"the labels are for {labelled_as[0]}x{labelled_as[1]} pixels, but {path.name} is {size[0]}x{size[1]}"
    if labelled_as == stored:
        raise InputError(f"{told} once its EXIF tag has turned it; if they were drawn unturned, remove the tag")
    raise InputError(f"{told}; use the photo that was labelled")
