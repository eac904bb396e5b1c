"""The exposure, gain and white balance of a Raspberry Pi's camera. libcamera forgets them when the camera is closed."""

from typing import Any

from edgeweed.cameras.controlled import Controls
from edgeweed.cameras.exposure import GAIN_STOPS, Exposure

_STEP_MS = 0.02  # about one row's time; the image processor makes up the difference with digital gain


class PiCameraControls(Controls):
    def take(self, camera: Any, fps: float) -> None:
        """Call it once the `Picamera2` is configured, since the limits depend on the sensor's mode."""
        self._camera, self.fps, self._faults, self.exposure_ms = camera, fps, {}, None
        settings, limits = self._settings, camera.camera_controls
        if settings.exposure_ms != "camera":
            least, most = limits["AnalogueGain"][:2]
            self._gains = least, min(most, least * 2**GAIN_STOPS)
            if isinstance(settings.gain, float):
                self._gains = (self._within("gain", settings.gain, least, most),) * 2
            shortest_ms = limits["ExposureTime"][0] / 1000
            if isinstance(settings.exposure_ms, float):
                self._within("exposure_ms", settings.exposure_ms, shortest_ms, 1000 / fps)
            if self._auto:  # after a gap it starts from the last exposure, since ground passes while one settles
                self._expose(self._auto.exposure)
            else:
                self._follow_the_light(shortest_ms, _STEP_MS, self._gains[0] < self._gains[1])
        if isinstance(kelvin := settings.white_balance_k, float):
            if "ColourTemperature" in limits:
                camera.set_controls({"AwbEnable": False, "ColourTemperature": round(kelvin)})
            else:
                self._faults["white_balance_k"] = (
                    "its white_balance_k cannot be set; a colour camera needs libcamera 0.4 or later for that"
                )
        self._log_news()

    def read_back(self, metadata: dict[str, Any]) -> None:
        """A frame says how long its own exposure was. The camera's own choice has no bound, so it stays unknown."""
        if self._auto and "ExposureTime" in metadata:
            self.exposure_ms = metadata["ExposureTime"] / 1000

    def _expose(self, exposure: Exposure) -> None:
        least, most = self._gains
        gain = least * (most / least) ** exposure.gain_share
        self._camera.set_controls({"ExposureTime": round(1000 * exposure.ms), "AnalogueGain": gain})

    def _within(self, key: str, value: float, least: float, most: float) -> float:
        if (nearest := min(max(value, least), most)) != value:
            self._faults[key] = (
                f"it has {key} = {nearest:.3g}, and not the value asked for; give {least:.3g} to {most:.3g}"
            )
        return nearest
