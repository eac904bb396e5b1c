"""The demo: the real threads and the real bridge, on a drawn field. The runtime sees only pixels and bytes."""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeweed.config.perception import STARTER
from edgeweed.control.safety import State
from edgeweed.control.status import Status
from edgeweed.evaluation.truth import WetGround
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.runtime.cycle import ControlCycle
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.runtime.watchers.run_log import RunLog
from edgeweed.runtime.watchers.watch import summarise, watch
from edgeweed.sim.field import Field, row_crop
from edgeweed.sim.picture import Layer, draw_shots
from edgeweed.sim.rig import Pty, Rig, RigCamera
from edgeweed.sim.robot import robot_config
from edgeweed.sim.world import Drive, World, swinging

_FPS = 30
_FIELD_START_MM = 600.0  # the ground between tool and camera at the start is never seen
_START_WITHIN_S = 10.0


@dataclass(frozen=True)
class DemoResult:
    summary: dict[str, Any]
    picture: np.ndarray


def run_demo(
    seconds: float,
    seed: int,
    services: dict[str, Any],
    running: Callable[[Pipeline], AbstractContextManager[None]],
    show: Callable[[ControlCycle, Rig], None],
    keep_going: Callable[[], bool],
) -> DemoResult:
    """`services` are more tables of the config, which `running` acts on. `show` is called many times a second."""
    with closing(Pty()) as receiver, closing(Pty()) as board:
        config = robot_config(
            perception={"mode": "model", "model": STARTER, "threads": 1},
            odometry={"port": receiver.path},
            board={"kind": "edgeweed", "port": board.path},
            **services,
        )
        drive = Drive(swinging(0.9, 1.5, period_s=7, rest_s=0.1), seconds + 2)
        field = Field(row_crop(_FIELD_START_MM, drive.x_mm(seconds + 2) + 1000, config.tool.width_mm, seed))
        world = World(config, field, drive)
        see = make_perceiver(config.scaled_perception())
        with Rig(world, receiver, board) as rig:
            pipeline = Pipeline(config, [RigCamera(rig, _FPS)], see)
            pipeline.arm_at_start()

            def drive_once_armed(status: Status) -> None:
                if status.state == State.ARMED:
                    rig.go()
                show(pipeline.cycle, rig)

            with running(pipeline):
                watchers = RunLog(), drive_once_armed
                watch(
                    pipeline,
                    seconds + _START_WITHIN_S,
                    *watchers,
                    keep_going=lambda: keep_going() and rig.drive_s() < seconds,
                )
                until_s = rig.drive_s()
    score = world.score(until_s)
    passed_mm = drive.x_mm(until_s)
    result = {**score.summary(), "metres": round(passed_mm / 1000, 1), **summarise(pipeline.cycle.status)}
    wet = WetGround(world.stretches(until_s), config.tool, drive.course)
    return DemoResult(result, draw_shots(world, [Layer("treated", wet, score)], passed_mm))
