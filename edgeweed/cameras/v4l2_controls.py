"""A V4L2 camera's exposure, gain and white balance. Each is read back, because a driver may clamp or ignore it."""

import logging
import math

import cv2

from edgeweed.cameras.controlled import USUAL_FPS, Controls
from edgeweed.cameras.exposure import Exposure
from edgeweed.config.camera import CameraSettings

log = logging.getLogger(__name__)

_UNIT_MS = 0.1  # of V4L2_CID_EXPOSURE_ABSOLUTE, which OpenCV calls CAP_PROP_EXPOSURE
_FIXED_MODES = (1, 2)  # V4L2_EXPOSURE_MANUAL and V4L2_EXPOSURE_SHUTTER_PRIORITY
_ABSENT = -1  # what OpenCV reads for a control that the camera lacks
_TOLERANCE = 0.05  # a driver rounds to its own steps
_SEE_RANGES = "v4l2-ctl --list-ctrls shows what it takes"


class V4l2Controls(Controls):
    """`take` sets them after each opening, and `give_back` leaves the camera as it was first found."""

    def __init__(self, name: str, settings: CameraSettings) -> None:
        super().__init__(name, settings)
        # A camera that drops out cannot be restored, and may come back with our settings. So these outlive an opening.
        self._found: dict[int, float] = {}
        self._gains: tuple[float, float] | None = None  # the least and the most, where the controller may change it

    def take(self, capture: cv2.VideoCapture) -> None:
        self._capture, self._auto, self._faults = capture, None, {}
        capture.set(cv2.CAP_PROP_MODE, 0)  # the driver's own units, whatever OPENCV_VIDEOIO_V4L_RANGE_NORMALIZED says
        settings = self._settings
        self.fps = fps if 0 < (fps := capture.get(cv2.CAP_PROP_FPS)) < math.inf else USUAL_FPS
        was_fixed_ms = None if self._found else self._fixed_ms()
        if settings.exposure_ms is None and was_fixed_ms:
            words = "camera %s: its exposure was fixed, and now follows the light; to keep it, set exposure_ms = %g"
            log.warning(words, self._name, was_fixed_ms)
        if settings.exposure_ms != "camera":
            self._take_exposure()
        if not self._auto:
            self.exposure_ms = self._fixed_ms()
        if isinstance(settings.gain, float):
            self._set("gain", cv2.CAP_PROP_GAIN, settings.gain)
        if settings.white_balance_k is not None:
            self._take_white_balance(settings.white_balance_k)
        self._log_news()

    def give_back(self) -> None:
        """In reverse, because a value can be written only while its automatic mode is still off."""
        for control, value in reversed(self._found.items()):
            self._capture.set(control, value)

    def _fixed_ms(self) -> float | None:
        """None while the camera chooses, since it does not then report truly."""
        if self._capture.get(cv2.CAP_PROP_AUTO_EXPOSURE) not in _FIXED_MODES:
            return None
        return max(0.0, self._capture.get(cv2.CAP_PROP_EXPOSURE)) * _UNIT_MS

    def _take_exposure(self) -> None:
        if not self._make_manual():
            self.give_back()
            self._faults["exposure_ms"] = (
                "its exposure cannot be set, so blur has no bound; use a camera that has exposure_time_absolute, "
                'or accept its own exposure with exposure_ms = "camera"'
            )
            return
        stated_ms, is_gain_free = self._settings.exposure_ms, not isinstance(self._settings.gain, float)
        least, most = (self._end_of(cv2.CAP_PROP_GAIN, end) if is_gain_free else 0 for end in (0, 1))
        self._gains = (least, most) if least < most else None
        if is_gain_free and not self._gains and (self._settings.gain or not isinstance(stated_ms, float)):
            self._faults["gain"] = "it has no gain to make up for a short exposure; add light on a dull day"
        least_units = 1 if isinstance(stated_ms, float) else max(1, self._end_of(cv2.CAP_PROP_EXPOSURE, 0))
        self._follow_the_light(least_units * _UNIT_MS, _UNIT_MS, self._gains is not None)

    def _make_manual(self) -> bool:
        if self._capture.get(cv2.CAP_PROP_EXPOSURE) == _ABSENT:
            return False
        modes = (self._write(cv2.CAP_PROP_AUTO_EXPOSURE, mode) for mode in _FIXED_MODES)
        return any(mode in (*_FIXED_MODES, _ABSENT) for mode in modes)

    def _take_white_balance(self, kelvin: float | str) -> None:
        is_auto = kelvin == "auto"
        if isinstance(kelvin, float) and self._capture.get(cv2.CAP_PROP_WB_TEMPERATURE) == _ABSENT:
            self._faults["white_balance_k"] = f"its white_balance_k cannot be set; {_SEE_RANGES}"
        elif self._write(cv2.CAP_PROP_AUTO_WB, is_auto) not in ((1,) if is_auto else (0, _ABSENT)):
            self._faults["white_balance_k"] = "its automatic white balance cannot be switched; remove white_balance_k"
        elif isinstance(kelvin, float):
            self._set("white_balance_k", cv2.CAP_PROP_WB_TEMPERATURE, kelvin)

    def _expose(self, exposure: Exposure) -> None:
        self.exposure_ms = self._set("exposure_ms", cv2.CAP_PROP_EXPOSURE, exposure.ms, _UNIT_MS)
        if self._gains:
            least, most = self._gains
            self._set("gain", cv2.CAP_PROP_GAIN, least + exposure.gain_share * (most - least))

    def _set(self, key: str, control: int, value: float, unit: float = 1.0) -> float | None:
        """The value that the camera then has."""
        wanted = round(value / unit)
        got = self._write(control, wanted)
        if got == _ABSENT:
            self._faults[key] = f"its {key} cannot be set; {_SEE_RANGES}"
            return None
        if math.isclose(got, wanted, rel_tol=_TOLERANCE, abs_tol=0.5):
            self._faults.pop(key, None)
        else:
            self._faults[key] = f"it has {key} = {got * unit:g}, and not the value asked for; {_SEE_RANGES}"
        return got * unit

    def _end_of(self, control: int, end: int) -> float:
        """OpenCV tells no range, but in its normalised mode 0 and 1 stand for a control's two ends."""
        self._remember(control)
        self._capture.set(cv2.CAP_PROP_MODE, 1)
        self._capture.set(control, end)
        self._capture.set(cv2.CAP_PROP_MODE, 0)
        return self._capture.get(control)

    def _write(self, control: int, value: int) -> float:
        self._remember(control)
        self._capture.set(control, int(value))
        return self._capture.get(control)

    def _remember(self, control: int) -> None:
        if control not in self._found and (value := self._capture.get(control)) != _ABSENT:
            self._found[control] = value
