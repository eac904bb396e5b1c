"""A recording, paced as a camera would give it."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgeweed.cameras.camera import Picture
from edgeweed.cameras.files import list_photos, read_photo
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.core.errors import InputError

log = logging.getLogger(__name__)

_MAX_BEHIND_S = 0.1


class Playback:
    """`frames` gives each image with its time in seconds from the start. Each is handed over `latency_s` later."""

    recorded = True

    def __init__(self, name: str, frames: Iterator[tuple[float, np.ndarray]], latency_s: float = 0.0) -> None:
        self.name, self._frames, self._latency_s = name, frames, latency_s
        self._start_host_s: float | None = None

    def open(self) -> None:
        """There is nothing to connect to."""

    def read(self) -> Picture | None:
        for skipped, (at_s, image) in enumerate(self._frames):
            if self._start_host_s is None:
                self._start_host_s = now_s() - at_s
            early_s = self._start_host_s + at_s + self._latency_s - now_s()
            # Skip to catch up, but never every frame, as that would blind a machine that decodes slowly.
            if early_s > -_MAX_BEHIND_S or skipped:
                sleep_until(self._start_host_s + at_s + self._latency_s)
                return Picture(image, self._start_host_s + at_s, skipped)
        return None

    def close(self) -> None:
        """The file closes as its iterator ends."""


def folder_frames(folder: Path, fps: float) -> Iterator[tuple[float, np.ndarray]]:
    """A bad photo is reported and leaves a gap in time. A folder of nothing else is an error."""
    faults: list[InputError] = []
    any_good = False
    for index, path in enumerate(list_photos(folder)):
        try:
            image = read_photo(path)
        except InputError as error:
            faults.append(error)
        else:
            any_good = True
            yield index / fps, image
        while any_good and faults:
            log.warning("%s", faults.pop(0))
    if faults:
        raise faults[0]
