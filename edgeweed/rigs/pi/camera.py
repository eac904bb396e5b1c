"""A stand-in for picamera2, written from the source of its release 0.3.38, and a sensor behind it."""

import concurrent.futures
import contextlib
import functools
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Client, Connection, Listener
from typing import Any, ClassVar, Protocol

import cv2
import numpy as np

from edgeweed.cameras.camera import Picture
from edgeweed.core.clock import sleep_until

_CONTROL_DELAY_FRAMES = 4
_GAMMA = 2.2


def _mode(size: tuple[int, int], fps: float, crop: tuple[int, int, int, int]) -> dict[str, Any]:
    return {"format": "SBGGR10_CSI2P", "bit_depth": 10, "size": size, "fps": fps, "crop_limits": crop}


# As `rpicam-hello --list-cameras` gives them: the global-shutter camera, and the rolling one of module 2.
MODES = {
    "imx296": [_mode((1456, 1088), 60.38, (0, 0, 1456, 1088))],
    "imx219": [
        _mode((640, 480), 103.33, (1000, 752, 1280, 960)),
        _mode((1640, 1232), 41.85, (0, 0, 3280, 2464)),
        _mode((1920, 1080), 47.57, (680, 692, 1920, 1080)),
        _mode((3280, 2464), 21.19, (0, 0, 3280, 2464)),
    ],
}


@functools.cache
def _noise(shape: tuple[int, ...]) -> np.ndarray:
    """A real sensor never gives the same frame twice."""
    return np.random.default_rng(0).integers(0, 3, shape, np.uint8)


class Scene(Protocol):
    model: str

    def start(self, fps: float) -> None: ...

    def next(self, timeout_s: float) -> tuple[np.ndarray, float] | None:
        """The newest frame as 1 ms with no gain shows it, and the middle of its middle row's exposure."""

    def stop(self) -> None: ...


@dataclass
class _Request:
    camera: "_Picamera2"
    image: np.ndarray
    metadata: dict[str, Any]

    def make_array(self, name: str) -> np.ndarray:
        """libcamera's names run from a word's high byte to its low one."""
        image, order = self.image, self.camera.camera_config[name]["format"]
        return image if order == "RGB888" else image[..., ::-1] if order == "BGR888" else image[..., [2, 1, 0, 0]]

    def get_metadata(self) -> dict[str, Any]:
        return self.metadata

    def release(self) -> None:
        self.camera.free_buffers += 1


class _Picamera2:
    scenes: ClassVar[Sequence[Scene]]
    in_use: ClassVar[dict[int, "_Picamera2"]]
    camera_controls: ClassVar[dict[str, tuple[Any, Any, Any]]] = {
        "ExposureTime": (29, 15_534_385, 20_000),
        "AnalogueGain": (1.0, 251.18, 1.0),
        "FrameDurationLimits": (16_562, 15_534_444, 33_333),
        "AwbEnable": (False, True, None),
        "ColourTemperature": (100, 100_000, None),
    }

    @classmethod
    def global_camera_info(cls) -> list[dict[str, Any]]:
        return [{"Model": scene.model, "Num": number} for number, scene in enumerate(cls.scenes)]

    def __init__(self, camera_num: int = 0) -> None:
        if camera_num >= len(self.scenes):
            raise RuntimeError(f"No camera number {camera_num} found")
        if camera_num in self.in_use:
            busy = RuntimeError("Failed to acquire camera: Device or resource busy")
            raise RuntimeError("Camera __init__ sequence did not complete.") from busy
        self._number, self._scene, self.in_use[camera_num] = camera_num, self.scenes[camera_num], self
        self.camera_properties, self.sensor_modes = {"Model": self._scene.model}, MODES[self._scene.model]
        self._has_a_job = self._started = False
        self._rows = itertools.count(step=7)

    def create_video_configuration(
        self, main: dict[str, Any], raw: Any = None, buffer_count: int = 6, controls: Any = None
    ) -> dict[str, Any]:
        main = {"format": "XBGR8888", "size": (1280, 720)} | main
        main["size"] = tuple(side - side % 2 for side in main["size"])
        controls = {"FrameDurationLimits": (33333, 33333)} | (controls or {})
        return {"main": main, "raw": raw or {"size": main["size"]}, "buffer_count": buffer_count, "controls": controls}

    def configure(self, config: dict[str, Any]) -> None:
        self.mode = min(self.sensor_modes, key=lambda mode: abs(mode["size"][0] - config["raw"]["size"][0]))
        self.camera_config, self.free_buffers = config, config["buffer_count"]
        self.controls: dict[str, Any] = {}
        self.set_controls(config["controls"])

    def camera_configuration(self) -> dict[str, Any]:
        return self.camera_config

    def set_controls(self, controls: dict[str, Any]) -> None:
        for name, value in controls.items():
            if name not in self.camera_controls:
                raise RuntimeError(f"Control {name} is not advertised by libcamera")
            if isinstance(value, float) and not isinstance(self.camera_controls[name][0], float):
                raise RuntimeError(f"Unable to cast Python instance of type float, for {name}")
        self.controls = self.controls | controls

    def start(self) -> None:
        self._period_us = max(self.controls["FrameDurationLimits"][0], round(1e6 / self.mode["fps"]))
        self._in_flight = deque([self.controls], _CONTROL_DELAY_FRAMES)
        self._scene.start(1e6 / self._period_us)
        self._started = True

    def capture_request(self, wait: float) -> _Request:
        if not (frame := self._scene.next(wait) if self.free_buffers else None):
            self._has_a_job = True
            raise concurrent.futures.TimeoutError
        self.free_buffers -= 1
        controls, (image, middle_s) = self._in_flight[0], frame
        self._in_flight.append(self.controls)
        exposure_us = min(max(controls.get("ExposureTime", 1000), 29), self._period_us)
        gain = min(max(controls.get("AnalogueGain", 1.0), 1.0), self.camera_controls["AnalogueGain"][1])
        image = cv2.resize(image, self.camera_config["main"]["size"])
        image = cv2.convertScaleAbs(image, alpha=(exposure_us / 1000 * gain) ** (1 / _GAMMA))
        image = cv2.add(image, np.roll(_noise(image.shape), next(self._rows), 0))
        readout_s = 0.0 if self._scene.model == "imx296" else 1 / self.mode["fps"]
        stamp_ns = round(1e9 * (middle_s - readout_s / 2) + 500 * exposure_us)  # the end of the first row's exposure
        metadata = {"SensorTimestamp": stamp_ns, "ExposureTime": exposure_us, "FrameDuration": self._period_us}
        return _Request(self, image, metadata | {"AnalogueGain": gain})

    def cancel_all_and_flush(self) -> None:
        self._has_a_job = False

    def close(self) -> None:
        assert not self._has_a_job, "picamera2 would wait for ever behind the capture that timed out"
        if self._started:
            self._scene.stop()
        del self.in_use[self._number]


def picamera2_with(scenes: Sequence[Scene]) -> type[_Picamera2]:
    """The class `Picamera2`, on a Pi that has these cameras."""
    return type("Picamera2", (_Picamera2,), {"scenes": scenes, "in_use": {}})


class RemoteScene:
    """What `scene_server` sends from another process."""

    model = "imx296"

    def __init__(self, address: str) -> None:
        self._address = address

    def start(self, fps: float) -> None:
        self._connection = Client(self._address)
        self._connection.send(fps)

    def next(self, timeout_s: float) -> tuple[np.ndarray, float] | None:
        with contextlib.suppress(EOFError, OSError):
            return self._connection.recv() if self._connection.poll(timeout_s) else None
        return None

    def stop(self) -> None:
        self._connection.close()


@contextlib.contextmanager
def scene_server(pictures: Callable[[float], Iterator[Picture]]) -> Iterator[str]:
    """Each connection gets a new `pictures(fps)`, as late as the sensor's readout makes them. Yields the address."""

    def stream(connection: Connection) -> None:
        with connection, contextlib.suppress(EOFError, OSError):
            for picture in pictures(connection.recv()):
                sleep_until(picture.exposed_host_s + 1 / MODES[RemoteScene.model][0]["fps"])
                connection.send((picture.image, picture.exposed_host_s))

    def serve() -> None:
        with contextlib.suppress(OSError):
            while (connection := listener.accept()) and not stop.is_set():
                threading.Thread(target=stream, args=(connection,), daemon=True).start()

    stop = threading.Event()
    with Listener(family="AF_UNIX") as listener:
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield str(listener.address)
        finally:
            stop.set()
            Client(listener.address).close()
