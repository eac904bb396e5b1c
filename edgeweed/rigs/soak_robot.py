"""The soaks' robot: a sprayer and a hoe on two boards, in a field with a job, under a guidance computer."""

import contextlib
import json
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edgeweed.config.robot import Config
from edgeweed.core.clock import now_s
from edgeweed.core.vision.light import Relighter
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.rigs.agopengps import OURS, AgOpenGps, GuidedRun, free_address, loopback_socket
from edgeweed.rigs.breakable import ROW_LANE, GlaringWorld, RealRobot, VirtualRobot, fragile_tables, real_robot
from edgeweed.rigs.course import STRIP_LANE
from edgeweed.rigs.endless import EndlessDrive
from edgeweed.sim.field import CROP_BGR, SOIL_BGR, WEED_BGR, Field
from edgeweed.sim.globe import Globe
from edgeweed.sim.receiver import ReceiverFlaws, SimulatedReceiver, nmea_sentence
from edgeweed.sim.robot import robot_config
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import SensorErrors, World

_LANES, _SECTIONS, _FIX_PERIOD_S = 8, 4, 0.1
NOZZLE, BLADE = STRIP_LANE, _LANES + 1  # an output of each tool that has work all the way
OVER_CROP = (ROW_LANE, _LANES + ROW_LANE)
# The hoe is held at the bottom of each swing of the speed, while the sprayer works on.
_TOOLS: tuple[dict[str, Any], ...] = (
    {"name": "sprayer"},
    {"name": "hoe", "kind": "hoe", "behind_mm": 200, "min_speed_m_s": 0.72},
)
_STRIP_MM = 40
_FIELD_M = (-100 - 50j, 49_000 - 50j, 49_000 + 50j, -100 + 50j)
LONGEST_S = 11 * 3600  # by then it is near the end of a field that is as long as one may be


class BreakableReceiver(SimulatedReceiver):
    speed_factor = 1.0
    jump_mm = 0j
    gives_positions = True

    def sentences(self, at_s: float, clock_s: float | None = None) -> bytes:
        if self.gives_positions:
            return super().sentences(at_s, clock_s)
        return nmea_sentence(f"GNVTG,90.0,T,,M,,N,{3.6 * self._speed_m_s(at_s):.3f},K,A")

    def _speed_m_s(self, at_s: float) -> float:
        return self.speed_factor * super()._speed_m_s(at_s)

    def _position_error_mm(self, kind: str | None) -> complex:
        return super()._position_error_mm(kind) + self.jump_mm


class SoakWorld(GlaringWorld):
    """An endless strip of weed, so that a valve is open at every fault, and a row of crop, on soil that flows by."""

    receiver: BreakableReceiver

    def __init__(self, config: Config) -> None:
        flaws = ReceiverFlaws(fix="rtk")
        World.__init__(self, config, Field([]), EndlessDrive(), SensorErrors(receiver=flaws))
        self.receiver = BreakableReceiver(self.drive, flaws, config.odometry.baud)
        self.guidance = AgOpenGps(_SECTIONS)
        self.white_frames = 0.0
        self.shows_plants = True  # without, they have the soil's colour, so that the model finds none
        self.light: Relighter | None = None
        self.held = contextlib.ExitStack()  # what a fault has taken, until it is mended
        camera = self.cameras[0]
        lefts_mm = ((camera.size_px[0] - 1) / 2 - np.arange(camera.size_px[0])) * camera.mm_per_px
        self._tint = np.ones((*camera.size_px[::-1], 3), np.float32)
        for lane, colour in ((STRIP_LANE, WEED_BGR), (ROW_LANE, CROP_BGR)):
            self._tint[:, np.abs(lefts_mm - config.tool.lane_left_mm(lane)) < _STRIP_MM / 2] = np.divide(
                colour, SOIL_BGR
            )

    def photograph(self, at_s: float, camera: int = 0) -> np.ndarray:
        image = World.photograph(self, at_s, camera)
        if self.shows_plants:
            image = cv2.multiply(image, self._tint, dtype=cv2.CV_8U)
        return self.glare(light(image) if (light := self.light) else image)


class _GuidedRobot(VirtualRobot):
    def __init__(self, run: VirtualRun, guidance: AgOpenGps) -> None:
        super().__init__(run)
        self._run_until = GuidedRun(run, guidance).until


def _tables(folder: str, listen: str) -> dict[str, Any]:
    (boundary := Path(folder, "field.geojson")).write_text(json.dumps(Globe().geojson(1000 * np.array(_FIELD_M))))
    return {
        "odometry": {"baud": 115_200, "latency_ms": 0, "antenna_ahead_mm": 0},
        "board": {"kind": "edgeweed", "port": "", "ports": ["/sprayer", "/hoe"], "outputs": [_LANES, _LANES]},
        "field": {"boundary": str(boundary), "job": "soak", "jobs_folder": folder},
        "sections": {"source": "agopengps", "count": _SECTIONS, "listen": listen},
    }


@contextlib.contextmanager
def virtual_soak_robot() -> Iterator[VirtualRobot]:
    with tempfile.TemporaryDirectory() as folder:
        tables = fragile_tables(Path(folder), _tables(folder, "127.0.0.1:8888"))  # virtual time opens no port
        world = SoakWorld(config := robot_config(_TOOLS, camera={"width_px": 256, "height_px": 192}, **tables))
        run = VirtualRun(world, make_perceiver(config.scaled_perception()), fps=10)
        assert run.cycle.field
        with contextlib.closing(run.cycle.field) as field:
            field.open(own_thread=False)
            yield _GuidedRobot(run, world.guidance)


@contextlib.contextmanager
def real_soak_robot() -> Iterator[RealRobot]:
    """With its recorder and its dashboard."""
    address, stop = free_address(), threading.Event()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        tables = _tables(folder, "{}:{}".format(*address))
        tables |= {"web": {"port": 0}, "record": {}, "seconds": 1e6}
        robot = stack.enter_context(
            real_robot(lambda world: None, False, SoakWorld, tools={each["name"]: each for each in _TOOLS}, **tables)
        )
        assert isinstance(robot, RealRobot)
        thread = threading.Thread(target=_guide, args=(robot, address, stop), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        yield robot


def _guide(robot: RealRobot, address: tuple[str, int], stop: threading.Event) -> None:
    world = robot.world
    assert isinstance(world, SoakWorld)
    with loopback_socket(OURS) as agio:
        while not stop.wait(_FIX_PERIOD_S):
            at_s = robot.outside.rig.drive_s()
            for datagram in world.guidance.at_fix(now_s(), world.drive.x_mm(at_s), world.drive.speed_m_s(at_s)):
                agio.sendto(datagram, address)
