"""A sprayer that opens wherever a field's gate lets it, with an odometer and a receiver that are both a little wrong.

It needs no camera, so it covers a hundred metres in a fraction of a second. Places are x + iy in millimetres.
"""

import cmath
import json
import math
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgeweed.config.field import FieldSettings
from edgeweed.config.robot import Config
from edgeweed.core.gate import Closure, Stretch
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.orders import TICK_S
from edgeweed.core.placement import EXACT
from edgeweed.core.settings import validate
from edgeweed.link.nmea import Position
from edgeweed.link.nmea_accuracy import FixQuality
from edgeweed.runtime.inputs.field import FieldInput
from edgeweed.sim.globe import Globe

GLOBE = Globe(52.0, 5.0, 63.0)
_STEPS_A_FIX = 10
_NOTE_MM = 40.0


@dataclass(frozen=True)
class Sensors:
    """What is true of them, whatever the config says."""

    antenna_mm: complex = 1500 + 200j
    late_steps: int = 5
    quality: FixQuality | None = FixQuality.RTK  # None gives no position
    stated_m: float = 0.05
    noise_mm: float = 10.0
    offset_mm: complex = 0j
    scale: float = 1.03  # of the odometer's distances
    turn_share: float = 0.9  # of each turn, that it notices


def write_outline(path: Path, corners_mm: ArrayLike) -> str:
    path.write_text(json.dumps(GLOBE.geojson(corners_mm)))
    return str(path)


def boom_config(lanes: int = 12, lane_width_mm: float = 500, **odometry: Any) -> Config:
    """A key of `odometry` that is None is left out."""
    stated = {"source": "nmea", "port": "receiver", "latency_ms": 50, "antenna_ahead_mm": 1500, "antenna_left_mm": 200}
    tables = {
        "camera": [{"source": "0", "view_width_mm": 1000, "ahead_mm": 600}],
        "perception": {"mode": "green"},
        "odometry": {key: value for key, value in (stated | odometry).items() if value is not None},
        "tool": {"lanes": lanes, "lane_width_mm": lane_width_mm, "open_ms": 10, "close_ms": 10},
        "board": {"kind": "none"},
    }
    return validate(Config, tables)


class FieldDrive:
    """It is its own `Odometer`. The true axle is under the antenna's line."""

    def __init__(self, config: Config, field: Mapping[str, Any], start: Pose | None = None, seed: int = 0) -> None:
        self.field, self.sensors = FieldInput(config, validate(FieldSettings, field)), Sensors()
        self.true, self.epoch, self._tool = start or Pose(0.0), 0, config.tool
        self._motions = deque([Motion(0.0, Pose(-7000.0, 3000.0, 2.0), 0.0, 0.0)], 200)
        self._poses: deque[Pose] = deque(maxlen=200)
        self._random = np.random.default_rng(seed)
        self._position: Position | None = None
        self._lefts_mm = np.array([config.tool.lane_left_mm(lane) for lane in range(config.tool.lanes)])
        self._open_mm, self._noted_mm = np.zeros(config.tool.lanes), 0.0
        self.steps, self.cpu_s = 0, 0.0  # the time is that of the field alone
        self.wet: list[np.ndarray] = []  # for each step, [lane that was open, its left end, middle and right end]
        self.closures: Sequence[Closure] = ()  # at the last step
        self.closed_by: Counter[str] = Counter()  # steps of one lane
        self.working = np.ones(config.tool.lanes, bool)  # the lanes that have a weed under them

    @property
    def host_s(self) -> float:
        return self.steps * TICK_S

    @property
    def travelled_mm(self) -> float:
        return self._motions[-1].travelled_mm

    def take_wet(self) -> np.ndarray:
        wet, self.wet = np.concatenate([np.empty((0, 3), complex), *self.wet]), []
        return wet

    def motion_at(self, host_s: float) -> Motion | None:
        ago = round((self.host_s - host_s) / TICK_S)
        return self._motions[-1 - ago] if 0 <= ago < len(self._motions) else None

    def trouble(self, now_s: float) -> str | None:
        return None

    def assume_forward(self) -> None:
        """It knows its direction."""

    def drive(self, seconds: float, speed_m_s: float, radius_m: float = math.inf, **sensors: Any) -> None:
        """A positive radius turns left. `sensors` change from now on."""
        self.sensors = replace(self.sensors, **sensors)
        for _ in range(round(seconds / TICK_S)):
            motion = self._move(speed_m_s * 1000 * TICK_S, 1 / (radius_m * 1000))
            self._receive()
            self._spray(motion)

    def _move(self, step_mm: float, curvature_per_mm: float) -> Motion:
        sensors, last, axle_mm = self.sensors, self._motions[-1], self.sensors.antenna_mm.real
        self.steps += 1
        self.true = self.true.driven(step_mm, step_mm * curvature_per_mm, axle_mm)
        self._poses.append(self.true)
        step_mm, curvature_per_mm = step_mm * sensors.scale, curvature_per_mm * sensors.turn_share / sensors.scale
        pose = last.pose.driven(step_mm, step_mm * curvature_per_mm, axle_mm)
        motion = Motion(self.host_s, pose, last.travelled_mm + step_mm, step_mm / TICK_S, 0, curvature_per_mm, axle_mm)
        self._motions.append(motion)
        return motion

    def _receive(self) -> None:
        sensors = self.sensors
        if sensors.quality and self.steps % _STEPS_A_FIX == 0 and len(self._poses) > sensors.late_steps:
            noise_mm = complex(*self._random.normal(0, sensors.noise_mm, 2)) + sensors.offset_mm
            antenna = _on_ground(self._poses[-1 - sensors.late_steps], sensors.antenna_mm) + noise_mm
            longitude, latitude = map(float, GLOBE.degrees(antenna))
            self._position = Position(self.host_s, latitude, longitude, sensors.quality, sensors.stated_m)

    def _spray(self, motion: Motion) -> None:
        gate, at_mm, began_s = self.field.gate, motion.travelled_mm, time.thread_time()
        self.field.poll(self.host_s, self._position, self, EXACT)
        self.closures = gate.closures(0, motion, at_mm - 100, at_mm + 10 + max(0.0, motion.speed_mm_s) * 0.25)
        self.cpu_s += time.thread_time() - began_s
        is_open = self.working & (motion.speed_mm_s > 0)
        for why, first, last, start_mm, end_mm in self.closures:
            if start_mm <= at_mm < end_mm:
                is_open[first : last + 1] = False
                self.closed_by[why] += last + 1 - first
        across_mm = self._lefts_mm[is_open, None] + np.array([1, 0, -1]) * self._tool.footprint_mm / 2
        self.wet.append(_on_ground(self.true, 1j * across_mm))
        self._open_mm += is_open * motion.speed_mm_s * TICK_S
        if abs(at_mm - self._noted_mm) >= _NOTE_MM:
            stretches: list[Stretch] = [(n, at_mm - mm, at_mm) for n, mm in enumerate(self._open_mm.tolist()) if mm]
            self._open_mm[:], self._noted_mm, began_s = 0, at_mm, time.thread_time()
            gate.note_treated(0, motion, stretches)
            self.cpu_s += time.thread_time() - began_s


def _on_ground(pose: Pose, from_tool_mm: Any) -> Any:
    return complex(pose.x_mm, pose.y_mm) + from_tool_mm * cmath.rect(1, pose.heading_rad)
