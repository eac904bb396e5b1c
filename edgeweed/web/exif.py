"""When and where a photo was taken, as its camera wrote it."""

import contextlib
import io
import struct
import warnings
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from edgeweed.cameras.files import open_picture
from edgeweed.core.errors import InputError

_YEARS = range(1971, 3000)  # a camera whose clock was never set writes 1970 or zeros
_DAMAGED = (InputError, LookupError, TypeError, ValueError, ArithmeticError, struct.error)

# Pillow warns of each damaged tag. A photo is recognised without them, and its time or place is then None.
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")


def time_and_place(photo: bytes) -> dict[str, Any]:
    """As JSON gives them, with None for what the photo does not state."""
    found = dict.fromkeys(("taken", "latitude_deg", "longitude_deg"))
    for directory, read in ((IFD.Exif, _time), (IFD.GPSInfo, _place)):
        with contextlib.suppress(*_DAMAGED), open_picture(io.BytesIO(photo), "the photo") as picture:
            found |= read(picture.getexif().get_ifd(directory))
    return found


def _time(tags: Mapping[int, Any]) -> dict[str, Any]:
    """By the camera's own clock. It has an offset from UTC only if the camera wrote one."""
    text = str(tags[Base.DateTimeOriginal]).strip("\0 ")
    taken = datetime.strptime(text, "%Y:%m:%d %H:%M:%S")
    with contextlib.suppress(*_DAMAGED):
        taken = datetime.strptime(text + str(tags[Base.OffsetTimeOriginal]).strip("\0 "), "%Y:%m:%d %H:%M:%S%z")
    return {"taken": taken.isoformat()} if taken.year in _YEARS else {}


def _place(tags: Mapping[int, Any]) -> dict[str, Any]:
    latitude_deg = _degrees(tags[GPS.GPSLatitude]) * {"N": 1, "S": -1}[tags[GPS.GPSLatitudeRef]]
    longitude_deg = _degrees(tags[GPS.GPSLongitude]) * {"E": 1, "W": -1}[tags[GPS.GPSLongitudeRef]]
    # A receiver without a fix writes zeros, or the status V for void.
    has_fix = (latitude_deg or longitude_deg) and tags.get(GPS.GPSStatus) != "V"
    if has_fix and abs(latitude_deg) <= 90 and abs(longitude_deg) <= 180:
        return {"latitude_deg": latitude_deg, "longitude_deg": longitude_deg}
    return {}


def _degrees(parts: tuple[Any, ...]) -> float:
    degrees, minutes, seconds = map(float, parts)
    return round(degrees + minutes / 60 + seconds / 3600, 8)
