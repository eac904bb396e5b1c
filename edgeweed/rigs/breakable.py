"""A robot whose parts can be broken: in virtual time, or as real processes. Both take the same calls."""

import contextlib
import os
import signal
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from edgeweed.config.robot import Config
from edgeweed.control.commands import Arm, Disarm
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.core.orders import Pulse
from edgeweed.core.settings import validate
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.recording.reader import Recording
from edgeweed.recording.schemas import PULSES
from edgeweed.rigs.clock_settings import stepping_wall_clock
from edgeweed.rigs.course import STRIP_LANE, round_plant
from edgeweed.rigs.outside import Outside, bridge_pid, preset_tables, running_robot
from edgeweed.rigs.recorded import pulses_of
from edgeweed.sim.field import CROP_BGR, SOIL_BGR, WEED_BGR, Field
from edgeweed.sim.robot import robot_config
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import Drive, World, swinging

ROW_LANE = 6


def row_lane(config: Config) -> int:
    """On a narrower tool, it is counted round."""
    return ROW_LANE % config.tool.lanes


class GlaringWorld(World):
    """A strip of weed in one lane, and in another, crop and weeds in turn, where a misplaced shot hits crop."""

    def __init__(self, config: Config, rest_s: float) -> None:
        strip_mm, row_mm = (config.tool.lane_left_mm(lane) for lane in (STRIP_LANE, row_lane(config)))
        plants = [round_plant(x_mm, strip_mm, 40) for x_mm in range(600, 20_000, 20)]
        plants += [round_plant(700 + 110 * n, row_mm, is_crop=n % 2 == 0) for n in range(170)]
        super().__init__(config, Field(plants), Drive(swinging(1.0, 1.3, 5, rest_s), 30))
        self.white_frames = 0.0  # the next so many

    def photograph(self, at_s: float, camera: int = 0) -> np.ndarray:
        return self.glare(super().photograph(at_s, camera))

    def glare(self, image: np.ndarray) -> np.ndarray:
        if self.white_frames > 0:
            self.white_frames -= 1
            return image | 0xE0
        return image


def write_fragile_model(path: Path) -> Path:
    """It tells the drawn field's colours apart, and truly gives NaN for a white frame."""
    colours = np.array([SOIL_BGR, CROP_BGR, WEED_BGR], np.float32)[:, ::-1]
    weights = (1000 * colours / np.linalg.norm(colours, axis=1, keepdims=True)).reshape(3, 3, 1, 1)
    nodes = [
        helper.make_node("Conv", ["images", "weights"], ["scores"]),
        helper.make_node("ReduceMean", ["images"], ["light"], keepdims=0),
        helper.make_node("Sub", ["limit", "light"], ["room"]),
        helper.make_node("Sqrt", ["room"], ["root"]),
        helper.make_node("Add", ["scores", "root"], ["output0"]),
    ]
    image, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3, 192, 256]) for name in ("images", "output0")
    )
    constants = [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(np.array(0.7, "f"), "limit")]
    graph = helper.make_graph(nodes, "fragile", [image], [output], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"task": "semantic", "names": "{0: 'soil', 1: 'crop', 2: 'weed'}"})
    onnx.save(model, path)
    return path


def fragile_tables(folder: Path, tables: dict[str, Any]) -> dict[str, Any]:
    model = str(write_fragile_model(folder / "fragile.onnx"))
    # Beside the strip of weed, crop is very little of this field's plants.
    perception = {"mode": "model", "model": model, "backend": "onnxruntime", "threads": 1, "crop_share": 0.05}
    return {"perception": perception, **tables}


class VirtualRobot:
    lock = contextlib.nullcontext()

    def __init__(self, run: VirtualRun) -> None:
        self.run, self.world = run, run.world
        self._run_until: Callable[[float], object] = run.run_until
        self._troubles: set[str] = set()
        self._events_forgotten = 0
        self._pulses: deque[Pulse] = deque(maxlen=1000)
        run.listeners.append(lambda entry: self._pulses.extend(pulses_of(entry)))

    def now_s(self) -> float:
        return self.run.now_s

    def wait(self, seconds: float) -> None:
        run, end_s = self.run, self.run.now_s + seconds
        while run.now_s < end_s:
            self._run_until(min(end_s, run.now_s + 0.05))
            self._troubles |= {f"{subject}: {words}" for subject, words in run.status.troubles.items()}

    def log(self) -> list[str]:
        server = self.run.bridge.server
        events = [event for number, event in self.run.status.events if number > self._events_forgotten]
        last_words = server.last_words() if server.has_ended else None
        return [*events, *self._troubles, *filter(None, [last_words])]

    def forget_log(self) -> None:
        self._troubles.clear()
        self._events_forgotten = max((number for number, _ in self.run.status.events), default=0)

    def ordered_pulses(self) -> list[Pulse]:
        return list(self._pulses)

    def kill(self, *parts: str) -> None:
        self.run.bridge.killed |= "bridge" in parts
        if "pipeline" in parts:
            self.run.kill_pipeline()

    def freeze(self, part: str, frozen: bool) -> None:
        if part == "bridge":
            self.run.bridge.frozen = frozen
        else:
            self.run.control_frozen = frozen

    def lose(self, part: str, lost: bool) -> None:
        setattr(self.run, "camera_lost" if part == "camera" else "receiver_silent", lost)

    def stall(self, seconds: float) -> None:
        self.run.stall_s = seconds

    def arm(self) -> None:
        self.run.cycle.submit(Arm())

    def disarm(self) -> None:
        self.run.cycle.submit(Disarm())


class RealRobot:
    now_s = staticmethod(now_s)

    def __init__(self, outside: Outside, stall_file: Path) -> None:
        self.outside, self._stall_file = outside, stall_file
        self.world, self.lock = outside.rig.world, outside.rig.valves.lock
        self._pids = {"pipeline": outside.process.pid, "bridge": bridge_pid(outside.process)}

    def wait(self, seconds: float) -> None:
        sleep_until(now_s() + seconds)

    def log(self) -> list[str]:
        return list(self.outside.log)

    def forget_log(self) -> None:
        self.outside.log.clear()

    def ordered_pulses(self) -> list[Pulse]:
        """From its recording, so the process is ended first."""
        self.outside.process.terminate()
        self.outside.process.wait()
        items = Recording(self.outside.path.with_name("recordings")).items([PULSES])
        return [Pulse(**pulse) for item in items for pulse in item.values.get("pulses", ())]

    def kill(self, *parts: str) -> None:
        for number in (signal.SIGSTOP, signal.SIGKILL):  # stopped first, so that neither can see the other die
            for part in parts:
                os.kill(self._pids[part], number)

    def freeze(self, part: str, frozen: bool) -> None:
        os.kill(self._pids[part], signal.SIGSTOP if frozen else signal.SIGCONT)

    def lose(self, part: str, lost: bool) -> None:
        if part == "camera":
            self.outside.camera_lost = lost
        else:
            self.outside.rig.receiver_silent = lost

    def stall(self, seconds: float) -> None:
        self._stall_file.write_text(str(seconds))

    def arm(self) -> None:
        self.outside.process.send_signal(signal.SIGUSR1)

    def disarm(self) -> None:
        self.outside.process.send_signal(signal.SIGUSR2)


Robot = VirtualRobot | RealRobot


@contextlib.contextmanager
def virtual_robot(prepare: Any, stepping_clock: bool, preset: str | None = None, **tables: Any) -> Iterator[Robot]:
    """`prepare` is handed the world before anything runs."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        tables = fragile_tables(Path(folder), tables)
        if preset:
            tables["odometry"] = {"port": "receiver"} | tables.get("odometry", {})
        config = validate(Config, preset_tables(preset, **tables)) if preset else robot_config(**tables)
        prepare(world := GlaringWorld(config, rest_s=1.1))
        robot = VirtualRobot(VirtualRun(world, make_perceiver(config.scaled_perception()), fps=20))
        if stepping_clock:
            for name, unit in (("time", 1), ("time_ns", 10**9)):
                stack.callback(setattr, time, name, getattr(time, name))
                setattr(time, name, lambda unit=unit: (10**9 + 3600 * (int(robot.now_s() * 4) % 3)) * unit)
        yield robot


@contextlib.contextmanager
def real_robot(
    prepare: Any, stepping_clock: bool, kind: Any = None, preset: str | None = None, **tables: Any
) -> Iterator[Robot]:
    def make_world(config: Config) -> World:
        prepare(world := kind(config) if kind else GlaringWorld(config, rest_s=0.1))
        return world

    with tempfile.TemporaryDirectory() as folder:
        stall_file = Path(folder) / "stall"
        environment = os.environ | {"STALL_FILE": str(stall_file)} | (stepping_wall_clock() if stepping_clock else {})
        tables = {"record": {"frames_per_s": 0}} | tables
        with running_robot(
            make_world, "edgeweed.rigs.stalling", environment, preset=preset, **fragile_tables(Path(folder), tables)
        ) as outside:
            yield RealRobot(outside, stall_file)
