"""The faults that a soak injects, and what the robot must do about each."""

import contextlib
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from edgeweed.core.vision.light import CONDITIONS, Relighter
from edgeweed.field.job_file import JobFile, job_path
from edgeweed.field.plane import FieldPlane
from edgeweed.field.treated import CELL_MM, TILE_CELLS, TileKey
from edgeweed.rigs.breakable import Robot
from edgeweed.rigs.faults import CASES, Action, latches, wait_until
from edgeweed.rigs.soak_robot import BLADE, NOZZLE, SoakWorld
from edgeweed.sim.receiver import FixKind

_BOTH = frozenset({NOZZLE, BLADE})
_WATCH_S, _SETTLE_S, _RESUMES_WITHIN_S = 1.0, 2.0, 10.0
_IN_VIEW_S = 2.2  # ground that was seen before a fault is still treated, and takes this long to pass both tools


@dataclass(frozen=True)
class Fault:
    name: str
    reason: str  # words that must be reported
    inject: Action
    mend: Action
    after_s: float = 1.0  # by then `closes` must be closed
    closes: frozenset[int] = _BOTH  # outputs, until it is mended
    keeps: frozenset[int] = frozenset()  # outputs that must go on working
    ends: Literal["by itself", "latched", "when armed anew"] = "by itself"
    saves_the_job: bool = False  # ground that was sprayed meanwhile must reach the job's file

    def run(self, robot: Robot) -> list[str]:
        """Returns what was not so. The robot is left at work, if it can be."""
        board = robot.world.board
        checks = {"it was at work before": is_at_work(robot)}
        robot.forget_log()
        with robot.lock:
            self.inject(robot)
        robot.wait(self.after_s)
        checks["closed in time"] = not wait_until(robot, lambda: self.closes & board.open_lanes, _WATCH_S)
        checks["the rest worked on"] = _works(robot, self.keeps)
        sprayed_mm = robot.world.drive.x_mm(robot.now_s() - robot.world.zero_s) - 300
        with robot.lock:
            self.mend(robot)
        robot.wait(_SETTLE_S)
        checks["reported"] = any(self.reason in line for line in robot.log())
        checks["latched only if it should"] = any("FAULT" in line for line in robot.log()) == (self.ends == "latched")
        if self.ends != "by itself":
            checks["it waited for the operator"] = not self.closes & board.open_lanes
            rearm(robot)
        checks["work resumed"] = is_at_work(robot)
        if self.saves_the_job:
            robot.wait(4)
            checks["the job lost nothing"] = _is_in_the_job(_world(robot), sprayed_mm)
        return [claim for claim, holds in checks.items() if not holds]


def is_at_work(robot: Robot) -> bool:
    return _works(robot, _BOTH)


def rearm(robot: Robot) -> None:
    robot.disarm()
    robot.wait(0.5)
    robot.arm()


def _works(robot: Robot, outputs: frozenset[int]) -> bool:
    return wait_until(robot, lambda: outputs <= robot.world.board.open_lanes, _RESUMES_WITHIN_S)


def _world(robot: Robot) -> SoakWorld:
    assert isinstance(robot.world, SoakWorld)
    return robot.world


def _job_path(world: SoakWorld) -> Path:
    assert world.config.field
    return job_path(world.config.field)


def _is_in_the_job(world: SoakWorld, x_mm: float) -> bool:
    with contextlib.closing(JobFile(_job_path(world), writes=False)) as file:
        if file.meridian_deg is None:
            return False
        degrees = world.flaws.globe.degrees(complex(x_mm, world.config.tool.lane_left_mm(NOZZLE)))
        place = FieldPlane(file.meridian_deg).place_mm(*map(float, degrees))
        (east, column), (north, row) = (divmod(int(mm // CELL_MM), TILE_CELLS) for mm in (place.real, place.imag))
        tile = file.load(TileKey(world.config.tool.name, east, north))
    return tile is not None and bool(tile.cells()[max(0, column - 1) : column + 2, max(0, row - 1) : row + 2].any())


def _lock_the_job(robot: Robot) -> None:
    """As a program does that has the file open for editing."""
    world = _world(robot)
    world.held.enter_context(contextlib.closing(sqlite3.connect(_job_path(world)))).execute("BEGIN IMMEDIATE")


def _setting(part: Callable[[SoakWorld], object], name: str, broken: object, sound: object) -> tuple[Action, Action]:
    return (
        lambda robot: setattr(part(_world(robot)), name, broken),
        lambda robot: setattr(part(_world(robot)), name, sound),
    )


def _in_light(name: str, reason: str, condition: str) -> Fault:
    def inject(robot: Robot) -> None:
        _world(robot).light = Relighter(CONDITIONS[condition], robot.world.cameras[0].mm_per_px)

    return Fault(name, reason, inject, lambda robot: setattr(robot.world, "light", None), _IN_VIEW_S)


def _fix(kind: FixKind) -> Action:
    return lambda robot: setattr(robot.world.receiver, "flaws", replace(robot.world.receiver.flaws, fix=kind))


def _receiver(name: str, broken: object, sound: object) -> tuple[Action, Action]:
    return _setting(lambda world: world.receiver, name, broken, sound)


def _guidance(name: str, broken: object, sound: object) -> tuple[Action, Action]:
    return _setting(lambda world: world.guidance, name, broken, sound)


def _one_board(name: str, index: int, closes: int) -> Fault:
    unplug = _setting(lambda world: world.board.parts[index], "unplugged", True, False)
    return Fault(name, "is left out", *unplug, 0.5, frozenset({closes}), _BOTH - {closes}, "when armed anew")


# For each case of the fault matrix that can be mended: when its lanes must be closed.
_CLOSED_AFTER_S = {
    "pipeline frozen": 0.5,
    "cable pulled": 0.5,
    "reset in mid-pulse": 0.5,
    "emergency stop": 0.1,
    "model hung": 4.6,
    "model keeps giving NaN": _IN_VIEW_S,
    "camera lost": _IN_VIEW_S,
    "odometry lost": 0.7,
}
_NOTHING = frozenset[int]()
FAULTS = [
    *(
        Fault(
            case.name,
            case.reason,
            case.inject,
            case.mend or (lambda robot: None),
            after_s,
            ends="latched" if case.judge is latches else "by itself",
        )
        for case in CASES
        for name, after_s in _CLOSED_AFTER_S.items()
        if (case.board, case.name) == ("edgeweed", name)
    ),
    Fault("one slow inference", "slow", lambda robot: robot.stall(2.0), lambda robot: None, closes=_NOTHING),
    # Not just one, which a busy model may never be given.
    Fault("a few NaN frames", "NaN", *_setting(lambda world: world, "white_frames", 4, 0), closes=_NOTHING),
    _in_light("dark", "too dark", "dusk"),
    _in_light("glare", "burnt out", "over-2"),
    _in_light("colour cast", "wrong colour", "greenish"),
    _in_light("blur", "blurred", "blur-20"),
    Fault(
        "model finds no plants",
        "far less crop",
        *_setting(lambda world: world, "shows_plants", False, True),
        _IN_VIEW_S,
    ),
    Fault("speed disagrees with the picture", "disagree", *_receiver("speed_factor", 2.5, 1.0), 2.0),
    Fault("position lost", "no position comes", *_receiver("gives_positions", False, True), 2.0),
    Fault("position jumps", "jumped", *_receiver("jump_mm", 2000j, 0j), 0.5, _NOTHING),
    Fault("rough fix", "too rough", _fix("plain"), _fix("rtk"), 3.0, _NOTHING),
    Fault(
        "job's file locked",
        "cannot be written",
        _lock_the_job,
        lambda robot: _world(robot).held.close(),
        closes=_NOTHING,
        keeps=_BOTH,
        saves_the_job=True,
    ),
    Fault("sections silent", "so all lanes are closed", *_guidance("agio_runs", False, True), 0.6),
    Fault("out of bounds", "out of bounds", *_guidance("out_of_bounds", True, False), 0.4),
    _one_board("the sprayer's board fails", 0, NOZZLE),
    _one_board("the hoe's board fails", 1, BLADE),
]
