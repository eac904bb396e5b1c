"""Photos and video files."""

import contextlib
import io
import logging
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from edgeweed.cameras.jpeg_stream import is_cut_short
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.inputs import check_plain_file, read_input

log = logging.getLogger(__name__)

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"})
_UNREADABLE_PHOTO_SUFFIXES = frozenset({".heic", ".heif", ".dng"})  # listed so that they are reported, not passed over
_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
READ_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
MAX_MEGAPIXELS = 80
_MAX_PHOTO_BYTES = 512 << 20
_FALLBACK_FPS = 30.0
_SPARE_S = 0.5  # its sound may run on past its pictures

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # our own limit is lower


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES | _UNREADABLE_PHOTO_SUFFIXES


def list_photos(folder: Path) -> list[Path]:
    """A folder's photos without hidden files, in counting order: 2.jpg comes before 10.jpg."""
    try:
        paths = [path for path in folder.iterdir() if is_photo(path) and not path.name.startswith(".")]
    except OSError as error:
        raise InputError(f"cannot list {folder}: {first_line(error)}; give a folder of photos") from None
    if not paths:
        raise InputError(f"{folder} holds no photos; give the folder that has the JPEG or PNG files themselves")
    return sorted(paths, key=lambda path: counting_order(path.name))


def counting_order(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(24), name), name


def decode_photo(data: bytes, name: object) -> np.ndarray:
    """Upright 8-bit BGR, whether the data is grey, RGBA, 16-bit or turned by EXIF."""
    return decode_reduced(data, name, None)[0]


def decode_reduced(data: bytes, name: object, least_px: float | None) -> tuple[np.ndarray, tuple[int, int]]:
    """A JPEG is decoded at a half, a quarter or an eighth of its size, if that leaves its long side `least_px`.

    With it come its true width and height.
    """
    with open_picture(io.BytesIO(data), name) as header, contextlib.suppress(cv2.error):
        divisor = 1
        if least_px and header.format in ("JPEG", "MPO"):
            divisor = max((n for n in READ_FLAGS if max(header.size) / n >= least_px), default=1)
        # OpenCV 4 would fill the rest of a cut JPEG with grey.
        image = None if is_cut_short(data) else cv2.imdecode(np.frombuffer(data, np.uint8), READ_FLAGS[divisor])
        if image is not None:
            is_turned = image.shape[1] != -(-header.width // divisor)
            return image, (header.height, header.width) if is_turned else header.size
    raise _damaged(name)


def photo_bytes(path: Path) -> bytes:
    try:
        return read_input(path, "a photo", _MAX_PHOTO_BYTES, "save it as JPEG")
    except OSError as error:
        raise InputError(f"cannot read {path}: {first_line(error)}; check the path") from None


def read_photo(path: Path) -> np.ndarray:
    return decode_photo(photo_bytes(path), path)


@contextlib.contextmanager
def open_picture(source: Path | io.BytesIO, name: object = None) -> Iterator[Image.Image]:
    """This reads only the header, so a picture that is too large is refused before it takes any memory."""
    name = name or source
    if isinstance(source, Path):
        check_plain_file(source, "a photo")
    too_large = InputError(f"{name} has over {MAX_MEGAPIXELS} megapixels; cut it into tiles")
    try:
        with Image.open(source, formats=_FORMATS) as picture:
            if picture.width * picture.height > MAX_MEGAPIXELS * 1e6:
                raise too_large
            yield picture
    except Image.DecompressionBombError:
        raise too_large from None
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError) as error:
        if getattr(error, "errno", None):
            raise InputError(f"cannot read {name}: {first_line(error)}; check the path") from None
        raise _damaged(name) from None


def _damaged(name: object) -> InputError:
    return InputError(f"{name} is damaged or is not a readable image; copy it again or save it as JPEG or PNG")


def read_video(path: Path) -> Iterator[tuple[float, np.ndarray]]:
    """Every frame, with its time in seconds from the first."""
    check_plain_file(path, "a video or photo")
    if not path.is_file():
        raise InputError(f"{path} does not exist; check the path")
    capture = cv2.VideoCapture(str(path.resolve()))
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        good, image = capture.read()
        if not good:
            raise InputError(f"{path} is damaged or is not a readable video or photo; copy it again or save it as MP4")
        fps = capture.get(cv2.CAP_PROP_FPS)
        period_s = 1 / (fps if fps > 0 else _FALLBACK_FPS)
        first_s, at_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, 0.0
        stated, count, last_s = capture.get(cv2.CAP_PROP_FRAME_COUNT), 0, 0.0
        while good:
            yield at_s, image
            (good, image), count, last_s = capture.read(), count + 1, at_s
            stamp_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 - first_s
            at_s = stamp_s if stamp_s > at_s else at_s + period_s  # some containers hold no times
        # With a variable rate the stated count may be a guess, so the time must fall short too.
        if max(count * period_s, last_s) < stated * period_s - _SPARE_S:
            log.warning(
                "%s ends after %d of its %d frames; unless it was trimmed, it is cut short", path, count, stated
            )
    finally:
        capture.release()
