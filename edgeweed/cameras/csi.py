"""A Jetson's CSI camera, through nvarguscamerasrc.

OpenCV gives no way to reach the element once it runs, to change a property or to read one back. So its own automatic
exposure does the work, within a range that is short enough for a fast robot.
"""

import math

from edgeweed.cameras.exposure import most_blur_mm
from edgeweed.cameras.opencv import GStreamerCamera
from edgeweed.config.camera import CameraSettings
from edgeweed.core.errors import InputError

SHARP_UP_TO_M_S = 3.0
_USUAL_PX = 1280, 720
_SHORTEST_MS = 0.034  # the element drops a range that starts lower, even for a sensor that could do it
_GAINS = (1, 16)  # and one that goes outside these
_BILINEAR = 1  # as in training; the scaler would take the nearest pixel
_STOPS_FOR_LEAVES = 0.5  # it meters the average, and leaves are brighter than soil
# It has presets only: incandescent, fluorescent, daylight, cloudy and shade. The kelvins are the usual ones for each.
_WB_MODES = {2800: 2, 4200: 3, 5500: 5, 6500: 6, 7500: 8}


class CsiCamera(GStreamerCamera):
    def __init__(self, name: str, sensor: str, settings: CameraSettings) -> None:
        size = f"width={settings.width_px or _USUAL_PX[0]},height={settings.height_px or _USUAL_PX[1]}"
        element = " ".join([f"nvarguscamerasrc sensor-id={int(sensor)}", *_properties(settings)])
        self._source = f"{element} ! video/x-raw(memory:NVMM),{size},framerate={round(settings.fps or 30)}/1"
        super().__init__(name, f"{self._source} ! nvvidconv ! video/x-raw,format=BGRx", settings)

    def shrink_to_fit(self, width_px: int, height_px: int) -> None:
        """Before it is opened: take the smallest frames of the mode's own shape that still fill such an input."""
        if self._settings.width_px or self._settings.height_px:  # the user's own choice, or a calibration's
            return
        scale = min(width_px / _USUAL_PX[0], height_px / _USUAL_PX[1])
        steps = math.gcd(*_USUAL_PX)  # whole steps keep the shape exact, and so the view's length
        kept = 2 * math.ceil(round(scale * steps, 6) / 2)  # the scaler wants even sides
        if kept < steps:
            size = "width={},height={}".format(*(side // steps * kept for side in _USUAL_PX))
            scaled = f"nvvidconv interpolation-method={_BILINEAR} ! video/x-raw,format=BGRx,{size}"
            super().__init__(self.name, f"{self._source} ! {scaled}", self._settings)

    @property
    def longest_exposure_ms(self) -> float | None:
        return exposure_ms[1] if (exposure_ms := _exposure_range_ms(self._settings)) else None


def _exposure_range_ms(settings: CameraSettings) -> tuple[float, float] | None:
    if isinstance(settings.exposure_ms, float):
        return settings.exposure_ms, settings.exposure_ms
    if settings.exposure_ms == "camera":
        return None
    return _SHORTEST_MS, max(_SHORTEST_MS, most_blur_mm(settings.view_width_mm) / SHARP_UP_TO_M_S)


def _properties(settings: CameraSettings) -> list[str]:
    properties = []
    if exposure_ms := _exposure_range_ms(settings):
        shortest_ns, longest_ns = (round(ms * 1e6) for ms in exposure_ms)
        properties += [f'exposuretimerange="{shortest_ns} {longest_ns}"', f"exposurecompensation={-_STOPS_FOR_LEAVES}"]
    if isinstance(gain := settings.gain, float):
        if not _GAINS[0] <= gain <= _GAINS[1]:
            raise InputError(f"[camera] gain = {gain:g} is a factor on a CSI camera; give {_GAINS[0]} to {_GAINS[1]}")
        properties += [f'gainrange="{gain:g} {gain:g}"', 'ispdigitalgainrange="1 1"']
    if isinstance(kelvin := settings.white_balance_k, float):
        properties.append(f"wbmode={_WB_MODES[min(_WB_MODES, key=lambda preset: abs(preset - kelvin))]}")
    return properties
