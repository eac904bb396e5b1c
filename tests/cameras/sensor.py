"""A simulated UVC camera, behind the calls of cv2.VideoCapture as its V4L2 back end answers them."""

from collections import deque
from types import SimpleNamespace

import cv2
import numpy as np

from edgeweed.cameras.capture import Capture
from edgeweed.cameras.sources import make_camera
from edgeweed.config.camera import CameraSettings

MODE, EXPOSURE, GAIN = cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE, cv2.CAP_PROP_GAIN
AUTO_WB, KELVIN = cv2.CAP_PROP_AUTO_WB, cv2.CAP_PROP_WB_TEMPERATURE
RANGES = {MODE: (1, 3), EXPOSURE: (1, 5000), GAIN: (0, 100), AUTO_WB: (0, 1), KELVIN: (2800, 6500)}
AT_POWER_ON = {MODE: 3, EXPOSURE: 156, GAIN: 32, AUTO_WB: 1, KELVIN: 4600}
SUN, CLOUD, DUSK = 4.0, 0.4, 0.12  # the light: 1 gives ordinary soil a middle grey in 1 ms with no gain
GAIN_LAWS = {
    "linear to 16x": lambda share: 1 + 15 * share,
    "24 dB": lambda share: 16**share,
    "48 dB": lambda share: 256**share,
}


def field(soil=0.16, leaf=0.35):
    """Linear BGR reflectance of 96 rows, and where its leaves are."""
    rng = np.random.default_rng(0)
    leaves = np.kron(rng.random((24, 16)) < 0.12, np.ones((4, 4), bool))
    colours = np.where(leaves[..., None], leaf * np.array([0.3, 1, 0.5]), soil * np.array([0.7, 1, 1.3]))
    return (colours * rng.uniform(0.8, 1.2, (96, 64, 1))).astype(np.float32), leaves


class Sensor:
    def __init__(self, lacks=(), delay_frames=3, gain_law="24 dB"):
        self.controls = {key: value for key, value in AT_POWER_ON.items() if key not in lacks}
        self.light, self.patch, (self.ground, self.leaves) = CLOUD, np.float32(1), field()
        self.size = {cv2.CAP_PROP_FRAME_WIDTH: 64, cv2.CAP_PROP_FRAME_HEIGHT: 48}
        self.is_plugged, self.writes, self.frames = True, 0, 0
        self._gain_law, self._normalised, self._asked_size = GAIN_LAWS[gain_law], False, {}
        self._in_flight, self._rng = deque(maxlen=delay_frames + 1), np.random.default_rng(1)

    def open(self, *_):
        self._in_flight.clear()
        return self.is_plugged

    def release(self):
        pass

    def get(self, key):
        return float((self.controls | self.size | {cv2.CAP_PROP_FPS: 30}).get(key, -1)) if self.is_plugged else -1.0

    def set(self, key, value):
        if key == cv2.CAP_PROP_MODE:
            self._normalised = bool(value)
        if key in self.size:
            self._asked_size[key] = round(value)
            self.size = self._asked_size if len(self._asked_size) == 2 else self.size
        is_automatic = {EXPOSURE: self.controls.get(MODE) == 3, KELVIN: self.controls.get(AUTO_WB) == 1}
        if key not in self.controls or is_automatic.get(key) or not self.is_plugged:
            return False
        least, most = RANGES[key]
        value = least + value * (most - least) if self._normalised else value
        self.controls[key], self.writes = min(max(round(value), least), most), self.writes + 1
        return True

    def grab(self):
        self._in_flight.append(dict(self.controls))
        self.frames += 1
        return self.is_plugged

    def retrieve(self):
        controls = self._in_flight[0]
        is_manual = EXPOSURE in controls and controls.get(MODE) != 3
        self.exposure_ms = controls[EXPOSURE] / 10 if is_manual else 1 / self.light
        self.gain = self._gain_law(controls.get(GAIN, 0) / 100) if is_manual else 1
        rows = (np.arange(48) - 3 * self.frames) % len(self.ground)
        self.leaves_in_view = self.leaves[rows]
        linear = self.ground[rows] * self.patch * self.light * self.exposure_ms * self.gain
        levels = 255 * linear ** (1 / 2.2) + self._rng.normal(0, 1.5, linear.shape)
        return True, levels.clip(0, 255).astype(np.uint8)


class Drive:
    """A camera made from a config's keys, with this sensor in it, on a robot whose speed we set."""

    def __init__(self, monkeypatch, sensor, view_width_mm=640, **keys):
        monkeypatch.setattr(cv2, "VideoCapture", lambda: sensor)
        self.sensor, self.speed_mm_s = sensor, 1500
        settings = CameraSettings(source="/dev/null", view_width_mm=view_width_mm, ahead_mm=700, **keys)
        self.camera = Capture(make_camera(settings), lambda: self.speed_mm_s).camera
        self.camera.open()

    def run(self, frames, light=None, speed_mm_s=None):
        """The light and the speed are each a number, or one for each frame."""
        sensor, rows, writes = self.sensor, [], self.sensor.writes
        lights = np.broadcast_to(sensor.light if light is None else light, frames)
        speeds = np.broadcast_to(self.speed_mm_s if speed_mm_s is None else speed_mm_s, frames)
        for sensor.light, self.speed_mm_s in zip(lights, speeds, strict=True):
            green = self.camera.read().image[..., 1]
            leaves = green[sensor.leaves_in_view]
            clipped = (leaves == 255).mean() if leaves.size else 0
            rows.append((np.median(green), clipped, sensor.exposure_ms * abs(self.speed_mm_s or 0) / 1000))
        level, clipped, blur_mm = np.array(rows).T
        return SimpleNamespace(level=level, clipped=clipped, blur_mm=blur_mm, writes=sensor.writes - writes)
