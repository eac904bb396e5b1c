"""The seam between the pipeline and anything that gives frames."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from edgeweed.core.errors import InputError
from edgeweed.core.vision.frame import HasPixels

CHECK_THE_CAMERA = "check its cable, its power and [[camera]] source"
DAMAGED = "its JPEG frames are damaged; check its cable, or give it a USB port of its own"


@dataclass(frozen=True)
class Picture(HasPixels):
    exposed_host_s: float
    skipped: int = 0  # frames that the camera gave since the last picture, and that were dropped unread
    stamped: bool = True  # or else the time of exposure is only worked out from the arrival


class CameraLost(Exception):
    """The camera cannot be read now. The message gives the cause, and after a semicolon any mend."""


class Camera(Protocol):
    name: str  # safe to print: it holds no password
    recorded: bool

    def open(self) -> None:
        """Connect, or raise CameraLost."""

    def read(self) -> Picture | None:
        """Wait for the next picture. None at the end of a recording. Raises CameraLost."""

    def close(self) -> None: ...


@runtime_checkable
class JpegCamera(Protocol):
    """A camera that may send JPEGs, which are cheaper to decode at a smaller size."""

    def decode_to_fill(self, width_px: int, height_px: int) -> None:
        """Before it is opened: a frame that fills this width or this height has detail enough."""


def check_opens(camera: Camera) -> None:
    """For a command that a person is watching, which should fail at once where the daemon would wait."""
    try:
        camera.open()
    except CameraLost as lost:
        cause, _, mend = str(lost).partition("; ")
        raise InputError(f"cannot use the camera {camera.name}: {cause}; {mend or CHECK_THE_CAMERA}") from None
    finally:
        camera.close()
