"""A Raspberry Pi's camera, through picamera2. OpenCV's V4L2 capture gets no frames from one."""

import concurrent.futures
import contextlib
import math
import os
from typing import Any

from edgeweed.cameras.camera import CameraLost, Picture
from edgeweed.cameras.controlled import USUAL_FPS, ControlledCamera
from edgeweed.cameras.picamera_controls import PiCameraControls
from edgeweed.config.camera import CameraSettings
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError, first_line

_TIMEOUT_S = 2.0
_BUFFERS = 4  # picamera2 keeps only the newest finished frame, so more buffers do not make a frame older
_USUAL_MOST_WIDTH_PX = 1024
_GLOBAL_SHUTTERS = ("imx296", "ov9281", "ar0234")
_ERRORS = (RuntimeError, OSError, IndexError)  # older releases give IndexError for a camera that is not there
_CHECK_THE_RIBBON = "with the power off, check its ribbon cable; rpicam-hello --list-cameras shows what is found"


def load_picamera2(name: str) -> Any:
    os.environ.setdefault("LIBCAMERA_LOG_LEVELS", "*:ERROR")  # or it prints a paragraph at each opening
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # a module that was built for another numpy raises either
        if getattr(error, "name", None) == "picamera2":
            mend = "run sudo apt install python3-picamera2, and make the venv with --system-site-packages"
        else:
            mend = "if pip has replaced the system's numpy, make the venv anew with deploy/pi/make_venv.sh"
        raise InputError(
            f"the camera {name} needs picamera2, which does not load ({first_line(error)}); {mend}"
        ) from None
    return Picamera2


class PiCamera(ControlledCamera):
    recorded = False
    controls: PiCameraControls

    def __init__(self, name: str, number: int, settings: CameraSettings) -> None:
        self.name, self._number, self._settings = name, number, settings
        self._picamera2 = load_picamera2(name)
        self.controls = PiCameraControls(name, settings)
        self._camera: Any = None
        self._last_stamp_s: float | None = None
        self._half_readout_s = 0.0

    def open(self) -> None:
        self._last = self._last_stamp_s = None
        try:
            # picamera2 leaks a pipe at each refusal, and this is tried four times a second.
            if self._number >= len(self._picamera2.global_camera_info()):
                raise CameraLost(f"it is not found; {_CHECK_THE_RIBBON}")
            self._camera = self._picamera2(self._number)
            self._configure()
            self._camera.start()
        except _ERRORS as error:
            raise CameraLost(
                f"it cannot be started ({first_line(error.__cause__ or error)}); "
                "close what else uses it, such as owl.py or edgeweed run, and add this user to the video group"
            ) from None

    def close(self) -> None:
        camera, self._camera = self._camera, None
        if camera:
            with contextlib.suppress(*_ERRORS):
                camera.cancel_all_and_flush()  # a capture that timed out would hold up the stop for good
                camera.close()

    def _configure(self) -> None:
        camera, settings = self._camera, self._settings
        mode = _whole_view_mode(camera.sensor_modes, settings)
        if (fps := settings.fps or min(USUAL_FPS, mode["fps"])) > math.ceil(mode["fps"]):
            raise CameraLost(f"it gives at most {mode['fps']:.0f} fps at this size; lower fps, or width_px")
        size = _size_px(mode["size"], settings)
        camera.configure(
            camera.create_video_configuration(
                main={"format": "RGB888", "size": size},  # libcamera names a word's bytes, so this is BGR in memory
                raw={"format": str(mode["format"]), "size": mode["size"]},
                buffer_count=_BUFFERS,
                controls={"FrameDurationLimits": (round(1e6 / fps),) * 2},
            )
        )
        if (given := tuple(camera.camera_configuration()["main"]["size"])) != size:
            raise CameraLost(
                "it gives {}x{}, not the width_px and height_px asked for; ".format(*given)
                + "choose even numbers, up to {}x{}".format(*mode["size"])
            )
        is_global = str(camera.camera_properties.get("Model")).startswith(_GLOBAL_SHUTTERS)
        self._half_readout_s = 0.0 if is_global else 0.5 / mode["fps"]
        self.controls.take(camera, fps)

    def _next(self) -> Picture:
        try:
            request = self._camera.capture_request(wait=_TIMEOUT_S)
            arrived_host_s = now_s()
            try:
                image, metadata = request.make_array("main"), request.get_metadata()
            finally:
                request.release()
        except (*_ERRORS, concurrent.futures.TimeoutError):
            raise CameraLost(f"it stopped sending frames; {_CHECK_THE_RIBBON}") from None
        self.controls.read_back(metadata)
        # libcamera's documents name CLOCK_BOOTTIME, but a Pi's stamp is its driver's, on CLOCK_MONOTONIC like ours.
        stamp_s = metadata.get("SensorTimestamp", math.nan) / 1e9
        if not 0 < stamp_s <= arrived_host_s:
            return Picture(image, arrived_host_s - self._settings.latency_s, stamped=False)
        last_s, self._last_stamp_s = self._last_stamp_s, stamp_s
        period_s = metadata.get("FrameDuration", 0) / 1e6 or 1 / self.controls.fps
        skipped = max(0, round((stamp_s - last_s) / period_s) - 1) if last_s else 0
        # It is taken as the first row leaves the sensor, when that row's exposure has ended. The ground is placed by
        # the middle of the middle row's exposure.
        return Picture(image, stamp_s - metadata.get("ExposureTime", 0) / 2e6 + self._half_readout_s, skipped)


def _whole_view_mode(modes: list[dict[str, Any]], settings: CameraSettings) -> dict[str, Any]:
    """The fastest that has enough pixels, of those that see the most.

    Left to itself, libcamera would pick by size, and many small modes crop the sensor. `view_width_mm` would then
    change with the size.
    """
    areas = [math.prod(mode["crop_limits"][2:]) if "crop_limits" in mode else 0 for mode in modes]
    if not any(areas):
        raise CameraLost("it is not a camera of the Pi's own ports; for one on USB, give its /dev/video device")
    whole = [mode for mode, area in zip(modes, areas, strict=True) if area >= 0.99 * max(areas)]
    wanted = settings.width_px or 0, settings.height_px or 0
    enough = [mode for mode in whole if mode["size"][0] >= wanted[0] and mode["size"][1] >= wanted[1]]
    return max(enough, key=lambda mode: mode["fps"]) if enough else max(whole, key=lambda mode: mode["size"])


def _size_px(mode_px: tuple[int, int], settings: CameraSettings) -> tuple[int, int]:
    """A side that is not stated keeps the sensor's shape. The Pi's image processor does the scaling."""
    scale = 1 / math.ceil(mode_px[0] / _USUAL_MOST_WIDTH_PX)
    if settings.width_px or settings.height_px:
        scale = (settings.width_px or 0) / mode_px[0] or (settings.height_px or 0) / mode_px[1]
    width_px, height_px = (2 * round(scale * side / 2) for side in mode_px)
    return settings.width_px or width_px, settings.height_px or height_px
