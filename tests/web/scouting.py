"""The scouting service inside the test's own process, and photos with known contents."""

import contextlib
import io

import httpx
import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from edgeweed.config.perception import PerceptionSettings
from edgeweed.config.services import WebSettings
from edgeweed.core.vision.plants import Plants
from edgeweed.perception.perceiver import Survey
from edgeweed.web.history import History
from edgeweed.web.scout import Scout
from edgeweed.web.server import Server
from tests.support import soil

LEAF = (40, 160, 60)


class DoubtsTheDark:
    """A perceiver with exact results: LEAF is weed, and black is not seen."""

    settings = PerceptionSettings(mode="green")

    def __call__(self, frame):
        weed, seen = (frame == LEAF).all(axis=2), frame.max(axis=2) >= 10
        doubt = None if seen.all() else "it is too dark"
        return Plants(frame.shape[1], frame.shape[0], weed, np.zeros_like(weed), seen=seen, doubt=doubt)

    def survey(self, frame):
        return Survey(None, lambda conf: self(frame))


@contextlib.contextmanager
def serving(history, see=None, token=None):
    """Gives an HTTP client for the API, with the page's address as `address`."""
    settings = WebSettings(port=0, token=token)
    site = Scout(see or DoubtsTheDark(), History(history)).site(settings)
    headers = {"authorization": f"Bearer {token}"} if token else {}
    with (
        contextlib.closing(Server(settings)) as server,
        server.serving(site),
        httpx.Client(base_url=server.address + "api/", headers=headers, timeout=60) as http,
    ):
        http.address = server.address
        yield http


def photo(weed_percent=0, dark_percent=0, taken=None, offset=None, gps=None, kind="PNG"):
    """Weed along the top, and darkness from the bottom up."""
    image, exif = soil(100, 160), Image.Exif()
    image[:weed_percent], image[100 - dark_percent :] = LEAF, 0
    times = {Base.DateTimeOriginal: taken, Base.OffsetTimeOriginal: offset}
    exif[IFD.Exif], exif[IFD.GPSInfo] = {tag: text for tag, text in times.items() if text}, gps or {}
    Image.fromarray(np.ascontiguousarray(image[..., ::-1])).save(file := io.BytesIO(), kind, exif=exif.tobytes())
    return file.getvalue()


def gps_tags(latitude=(33, 51, 36), north="S", longitude=(70, 30, 0), east="W", status="A"):
    position = {GPS.GPSLatitude: latitude, GPS.GPSLongitude: longitude}
    return position | {GPS.GPSLatitudeRef: north, GPS.GPSLongitudeRef: east, GPS.GPSStatus: status}


def post(http, name, data, **options):
    return http.post("photos", params={"name": name}, content=data, **options).raise_for_status().json()


def names(http, **query):
    return [each["image"] for each in http.get("photos", params=query).json()["photos"]]
