"""The seam between the pipeline and anything that gives frames."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


@dataclass(frozen=True)
class Picture:
    image: np.ndarray
    exposed_host_s: float
    skipped: int = 0  # frames that the camera gave since the last picture, and that were dropped unread


class CameraLost(Exception):
    """The camera cannot be read now. The message says why."""


class Camera(Protocol):
    name: str  # safe to print: it holds no password
    recorded: bool

    def open(self) -> None:
        """Connect, or raise CameraLost."""

    def read(self) -> Picture | None:
        """Wait for the next picture. None at the end of a recording. Raises CameraLost."""

    def close(self) -> None: ...
