"""The real dashboard, served on loopback for a robot that drives in virtual time. No load can trip its cut-offs."""

import contextlib
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from edgeweed.config.file import load_config
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.frame import Frame
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.rigs.mixed_robot import mixed_run, mixed_tables
from edgeweed.runtime.inputs.perception_loop import Sighting
from edgeweed.sim.drive import Drive
from edgeweed.sim.field import Field, row_crop
from edgeweed.sim.robot import robot_tables
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import World
from edgeweed.web.dashboard import Dashboard
from edgeweed.web.server import Server

_STEP_S, _PAUSE_S = 0.02, 0.02  # so virtual time never runs faster than the browser's
_LONGEST_S = 240.0
_ACCEL_M_S2 = 1.0


class SteeredDrive(Drive):
    """It stands still until it is told a speed."""

    def __init__(self, seconds: float = _LONGEST_S) -> None:
        self._seconds, self._knots = seconds, [(0.0, 0.0)]
        super().__init__(np.zeros_like, seconds)

    def steer(self, at_s: float, m_s: float) -> None:
        """From `at_s` on, change to this speed at an even rate."""
        now_m_s = self.speed_m_s(at_s)
        earlier = [knot for knot in self._knots if knot[0] < at_s]
        self._knots = [*earlier, (at_s, now_m_s), (at_s + abs(m_s - now_m_s) / _ACCEL_M_S2 + 1e-6, m_s)]
        times_s, speeds_m_s = zip(*self._knots, strict=True)
        super().__init__(lambda times: np.interp(times, times_s, speeds_m_s), self._seconds)


class ServedRobot:
    """Its time runs on a thread. Change the world or `run` only inside `paused`, where time stands still."""

    def __init__(self, run: VirtualRun, drive: SteeredDrive, path: Path, address: str) -> None:
        self.run, self.board, self._drive, self.path, self.address = run, run.world.board, drive, path, address
        self.paused = threading.RLock()
        self.waits_for_commands = False  # time then passes only to obey one, so no slow browser lets a lease lapse

    def drive_at(self, m_s: float) -> None:
        with self.paused:
            self._drive.steer(self.run.now_s, m_s)

    def doubt_left_half(self, cause: Doubt) -> None:
        """From now on, perception does not trust the left half of any picture."""
        perception = self.run.cycle.perception
        infer = perception.infer

        def infer_with_doubt(frame: Frame) -> Sighting | None:
            if (sighting := infer(frame)) is None:
                return None
            return replace(sighting, plants=sighting.plants.doubting_tiles(np.array([[True, False]]), cause))

        perception.infer = infer_with_doubt  # type: ignore[method-assign]

    def skip(self, seconds: float) -> None:
        """Let this much virtual time pass as fast as it can."""
        with self.paused:
            self.run.run_until(self.run.now_s + seconds)

    def keep_running(self, stop: threading.Event) -> None:
        while not stop.wait(_PAUSE_S):
            if self.run.cycle._commands or not self.waits_for_commands:
                self.skip(_STEP_S)


def wide_boom(tables: dict[str, Any]) -> None:
    """An `edit` that gives 32 lanes behind two cameras."""
    tables["tool"] |= {"lanes": 32, "lane_width_mm": 40}
    tables["camera"] = [tables["camera"][0] | {"left_mm": left_mm} for left_mm in (320, -320)]


@contextlib.contextmanager
def served_robot(
    edit: Callable[[dict[str, Any]], None] = lambda tables: None, mixed: bool = False, **changes: Any
) -> Iterator[ServedRobot]:
    """It is disarmed, at rest, and ready to arm. `changes` are to the config's tables, and `edit` may change more.

    A `mixed` robot has every kind of tool and a field, and sees the true masks.
    """
    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "robot.toml"
        defaults: dict[str, Any] = {"web": {"port": 0}, "board": {"kind": "edgeweed"}}
        edit(tables := mixed_tables(path.parent, web={"port": 0}) if mixed else robot_tables(**defaults | changes))
        path.write_text(tomlkit.dumps(tables))
        config, drive = load_config(path), SteeredDrive()
        assert config.web
        if mixed:
            run = mixed_run(config, drive, arm=False)
        else:
            world = World(config, Field(row_crop(600, 60_000, config.tool.width_mm, 0)), drive)
            run = VirtualRun(world, make_perceiver(config.scaled_perception()), fps=10, arm=False)
        run.run_until(1.5)
        server = stack.enter_context(contextlib.closing(Server(config.web)))
        robot, stop = ServedRobot(run, drive, path, server.address), threading.Event()
        (thread := threading.Thread(target=robot.keep_running, args=(stop,), daemon=True)).start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        stack.enter_context(server.serving(Dashboard(run.cycle, path).site(config.web)))
        yield robot
