"""MJPEG over HTTP."""

import contextlib
import http.client
import threading
import urllib.parse
import urllib.request

from edgeweed.cameras.camera import CameraLost, Picture
from edgeweed.cameras.jpeg import read_jpeg
from edgeweed.cameras.jpeg_stream import JpegSplitter
from edgeweed.config.camera import CameraSettings
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.mailbox import LatestMailbox
from edgeweed.core.priority import STAMPING_PRIORITY, raise_priority

_TIMEOUT_S = 2.0
_NETWORK_ERRORS = (OSError, http.client.HTTPException, ValueError)

Arrival = tuple[bytes, float, int] | CameraLost  # a JPEG, when it began to arrive and its number; or why none will


class MjpegCamera:
    """A thread of its own keeps the socket empty, so that slow decoding cannot make frames wait there and grow old."""

    recorded = False

    def __init__(self, name: str, url: str, settings: CameraSettings) -> None:
        self.name, self._latency_s = name, settings.latency_s
        parts = urllib.parse.urlsplit(url)
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        if parts.username:
            user, password = (urllib.parse.unquote(text or "") for text in (parts.username, parts.password))
            self._passwords.add_password(None, self._url, user, password)
        self._closed = threading.Event()
        self.fill_px: tuple[int, int] | None = None

    def decode_to_fill(self, width_px: int, height_px: int) -> None:
        self.fill_px = width_px, height_px

    def open(self) -> None:
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPBasicAuthHandler(self._passwords),
            urllib.request.HTTPDigestAuthHandler(self._passwords),
        )
        try:
            response = opener.open(self._url, timeout=_TIMEOUT_S)
        except _NETWORK_ERRORS as error:
            reason = getattr(error, "reason", None)
            raise CameraLost(first_line(reason if isinstance(reason, OSError) else error)) from None
        self._newest: LatestMailbox[Arrival] = LatestMailbox()
        self._closed, self._number = threading.Event(), 0
        arguments = (response, self._newest, self._closed)
        threading.Thread(target=_receive, args=arguments, name="mjpeg", daemon=True).start()

    def read(self) -> Picture:
        deadline_s = now_s() + _TIMEOUT_S
        while (left_s := deadline_s - now_s()) > 0 and (arrival := self._newest.take(left_s)) is not None:
            if isinstance(arrival, CameraLost):
                raise arrival
            data, arrived_host_s, number = arrival
            with contextlib.suppress(InputError):
                pixels = read_jpeg(data, self.name, self.fill_px)
                skipped, self._number = number - self._number - 1, number
                return Picture(pixels, arrived_host_s - self._latency_s, skipped, stamped=False)
        raise CameraLost("it sends no JPEG frames")

    def close(self) -> None:
        self._closed.set()


def _receive(response: http.client.HTTPResponse, newest: LatestMailbox[Arrival], closed: threading.Event) -> None:
    raise_priority(STAMPING_PRIORITY)  # a frame that waits for the processor is stamped late, and so misplaced
    splitter, number = JpegSplitter(), 0
    try:
        with response:
            while not closed.is_set() and (data := response.read1(1 << 20)):
                for jpeg, arrived_host_s in splitter.feed(data, now_s()):
                    number += 1
                    newest.put((jpeg, arrived_host_s, number))
        newest.put(CameraLost("the stream ended; check that the address is of an MJPEG stream"))
    except (*_NETWORK_ERRORS, CameraLost) as error:
        newest.put(CameraLost(first_line(error)))
