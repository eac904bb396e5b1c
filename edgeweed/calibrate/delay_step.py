"""The delay step: flash a lamp in the camera's view, and time it in the frames."""

import json
import logging
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from edgeweed.calibrate.camera_step import uncalibrated
from edgeweed.calibrate.dialogue import agreed, answer, on_terminal, say, whole_number
from edgeweed.calibrate.lamp import LONGEST_DELAY_S, flashes, lamp_delay, shrunk
from edgeweed.calibrate.shoot import live_camera
from edgeweed.calibrate.valves import Valves
from edgeweed.cameras.camera import Camera, CameraLost
from edgeweed.config.editing import Change, ConfigFile
from edgeweed.core.errors import EdgeweedError
from edgeweed.core.orders import Edge

log = logging.getLogger(__name__)

_TAIL_S = LONGEST_DELAY_S + 0.3
_STEADY_S = 0.02
_LAMP = """
Wire an LED lamp to one of the board's outputs, beside its valve or in its place, and lay it in this camera's view, \
out of the sun. It will flash for about 20 seconds. Keep still, and keep out of the picture."""


def calibrate_delay(config: ConfigFile, index: int, lane: str | None, yes: bool, save: bool) -> dict[str, Any]:
    valves = Valves(config)
    camera = live_camera(uncalibrated(config, config.keys("camera", index) | {"latency_ms": 0}))
    if on_terminal():
        say(_LAMP)
    question = f"Which lane's output is the lamp on, from 0 to {valves.outputs - 1}? Lane 0 is relay 1."
    output = answer(lane, "--lane", question, whole_number(0, valves.outputs - 1))
    valves.confirm(yes)
    film = _Film(camera)
    edges = film.take(valves, output)
    found = lamp_delay(edges, np.array(film.stamps_host_s), np.array(film.frames))
    measured = {
        "latency_ms": round(found.delay_s * 1000, 1),
        "doubt_ms": round(found.doubt_s * 1000, 1),
        "varies_ms": round(found.varies_s * 1000, 1),
        "edges": found.edges,
        "own_stamps": film.has_own_stamps,
    }
    if found.varies_s > _STEADY_S:
        log.warning("the delay varies by %.0f ms or more; use a cable, and a lower resolution", found.varies_s * 1000)
    latency_ms = min(max(round(found.delay_s * 1000), 0), round(LONGEST_DELAY_S * 1000))
    offer = f"The camera is {latency_ms} ms late. Save that as its latency_ms?"
    saves = not film.has_own_stamps and (save or (on_terminal() and agreed(offer)))
    path = config.saved_path(f"delay{index + 1}", json.dumps([measured, saves]))
    return config.record(path, measured, [Change("camera", "latency_ms", latency_ms, index)] if saves else [])


class _Film:
    def __init__(self, camera: Camera) -> None:
        self._camera, self._until_host_s = camera, math.inf
        self.stamps_host_s: list[float] = []
        self.frames: list[np.ndarray] = []
        self.has_own_stamps = False  # its driver stamps each frame, and latency_ms is not used

    def take(self, valves: Valves, lane: int) -> list[Edge]:
        """Film while the lamp flashes. No output is switched until the camera has given a frame."""
        try:
            self._camera.open()
            self._read()
            with ThreadPoolExecutor(1) as pool:
                filming, until_host_s = pool.submit(self._run), -math.inf
                try:
                    edges = valves.switch(flashes(lane, valves.min_on_s))
                    until_host_s = edges[-1][0] + _TAIL_S
                finally:
                    self._until_host_s = until_host_s
                filming.result()
        except CameraLost as lost:
            raise EdgeweedError(f"lost the camera {self._camera.name}: {lost}") from None
        finally:
            self._camera.close()
        return edges

    def _run(self) -> None:
        while self.stamps_host_s[-1] < self._until_host_s:
            self._read()

    def _read(self) -> None:
        if (picture := self._camera.read()) is None:
            raise CameraLost("its stream has ended")
        self.stamps_host_s.append(picture.exposed_host_s)
        self.has_own_stamps = picture.stamped
        self.frames.append(shrunk(picture.image))
