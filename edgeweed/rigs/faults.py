"""The fault matrix: each case breaks one part in the middle of a strip of weed, and judges what the valves do."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from edgeweed.rigs.breakable import RealRobot, Robot, row_lane
from edgeweed.rigs.course import SCALE_FOUND_MM, STRIP_LANE
from edgeweed.rigs.link_run import LinkRun
from edgeweed.sim.boards import TimedBoard
from edgeweed.sim.world import World

_FAULT_AT_MM, _WRAP_AT_MM, _QUIET_END_MM = 1200, 2000, 3500
_LOST_S = 1.2
_COUNTS_PER_M = 2000
_PINS = {"port": "", "pins": [27, 22, 23, 24, 5, 6, 12, 13], "active_low": True}
Action = Callable[[Robot], object]


@dataclass(frozen=True)
class Outcome:
    figure: str
    target: str
    reason: str
    misses: list[str]


@dataclass(frozen=True)
class Case:
    name: str
    judge: Callable[["Case", Robot], Outcome]
    reason: str = ""  # words that must be reported
    inject: Action = lambda robot: None
    mend: Action | None = None  # None where a process is gone for good
    limit_ms: float = 250
    lasts_s: float = 0.55  # until the cause is mended
    board: str = "edgeweed"
    prepare: Callable[[World], object] = lambda world: None
    tables: dict[str, Any] = field(default_factory=dict)
    stepping_clock: bool = False
    needs_processes: bool = False  # it cannot run in virtual time
    has_wrapped: Callable[[Robot], bool] | None = None

    def run(self, make_robot: Callable[..., AbstractContextManager[Robot]]) -> Outcome:
        board = {"kind": self.board} | (_PINS if self.board == "gpio" else {})
        with make_robot(self.prepare, self.stepping_clock, **{"board": board} | self.tables) as robot:
            wait_until(robot, lambda: _x_mm(robot) >= _FAULT_AT_MM)
            robot.forget_log()
            was_open = STRIP_LANE in robot.world.board.open_lanes
            outcome = self.judge(self, robot)
            crops_hit = robot.world.score(robot.now_s() - robot.world.zero_s).crops_hit
        outcome.misses.extend(_failed({"the lane was open before": was_open, "no crop was hit": not crops_hit}))
        return outcome


def _failed(checks: Mapping[str, object]) -> list[str]:
    return [f"not so: {claim}" for claim, holds in checks.items() if not holds]


def _x_mm(robot: Robot, after_s: float = 0.0) -> float:
    return robot.world.drive.x_mm(robot.now_s() + after_s - robot.world.zero_s)


def wait_until(robot: Robot, condition: Callable[[], object], timeout_s: float = 5) -> bool:
    end_s = robot.now_s() + timeout_s
    while not condition() and robot.now_s() < end_s:
        robot.wait(0.01)
    return bool(condition())


def _reported(case: Case, robot: Robot) -> str:
    return next((line for line in robot.log() if case.reason in line), "")


def _strip_wet_mm(robot: Robot) -> list[tuple[float, float]]:
    stretches = robot.world.stretches(robot.now_s() - robot.world.zero_s)
    return [(stretch.start_mm, stretch.end_mm) for stretch in stretches if stretch.lane == STRIP_LANE]


def _ask_the_board(robot: Robot) -> str:
    """With nobody left to report, the board keeps its reason for the next start."""
    with robot.lock:
        restart = LinkRun(robot.world.board, now_s=robot.now_s())
        restart.run(0.1)
    return restart.driver.found_stopped or ""


def latches(case: Case, robot: Robot) -> Outcome:
    """Off in time, off still once the cause is gone, and back at work when armed again."""
    board = robot.world.board
    with robot.lock:
        fault_s = robot.now_s()
        case.inject(robot)
    robot.wait(case.lasts_s)
    with robot.lock:
        (case.mend or (lambda robot: None))(robot)
    robot.wait(1.6 if case.mend else 0.5)
    took_ms, stayed_off = (board.switches[-1][0] - fault_s) * 1000, not board.open_lanes
    reason = _ask_the_board(robot) if case.reason == "no heartbeat" else _reported(case, robot)
    checks = {"off in time": 0 <= took_ms <= case.limit_ms, "latched": stayed_off, "reported": case.reason in reason}
    if case.mend:
        robot.arm()
        checks["it works once armed again"] = wait_until(robot, lambda: STRIP_LANE in board.open_lanes)
    return Outcome(f"off in {took_ms:.0f} ms", f"{case.limit_ms:g} ms", reason, _failed(checks))


def closes_when_due(case: Case, robot: Robot) -> Outcome:
    """The bridge freezes just as it has opened a valve over a weed that has crop close behind it."""
    board, end_s = robot.world.board, robot.now_s() + 5
    row = row_lane(robot.world.config)
    for is_open in (False, True):
        while (row in board.open_lanes) != is_open and robot.now_s() < end_s:
            robot.wait(0.001)
    case.inject(robot)
    robot.wait(1.0)
    on_s, off_s = [at_s for at_s, lane, _ in board.switches if lane == row][-2:]
    reason, pulses = _reported(case, robot), [pulse for pulse in robot.ordered_pulses() if pulse.lane == row]
    late_ms = 1000 * (off_s - min(pulse.end_host_s for pulse in pulses if pulse.end_host_s > on_s))
    checks = {"off in time": -5 < late_ms <= case.limit_ms, "latched": not board.open_lanes, "reported": reason}
    return Outcome(f"off {late_ms:.0f} ms after it was due", f"{case.limit_ms:g} ms", reason, _failed(checks))


def resumes(case: Case, robot: Robot) -> Outcome:
    """No shot on ground that went by unseen or unplaced, and back at work with nobody's help."""
    camera = robot.world.config.camera[0]
    half_view_mm = camera.view_width_mm * 3 / 8
    # Without pictures, what was seen before is still treated. Without speed, the valves close within half a second.
    seen_to_mm = _x_mm(robot, 0.05) + camera.ahead_mm + half_view_mm
    blind_from_mm = _x_mm(robot, 0.5) if case.name == "odometry lost" else seen_to_mm
    case.inject(robot)
    robot.wait(_LOST_S)
    blind_to_mm = _x_mm(robot, -0.1) + camera.ahead_mm - half_view_mm
    (case.mend or (lambda robot: None))(robot)
    wait_until(robot, lambda: _x_mm(robot) > blind_to_mm + 1200)
    wet_mm, reason = _strip_wet_mm(robot), _reported(case, robot)
    blind_mm = sum(max(0.0, min(end_mm, blind_to_mm) - max(start_mm, blind_from_mm)) for start_mm, end_mm in wet_mm)
    checks = {
        "some ground went by blind": blind_to_mm > blind_from_mm + 300,
        "it stayed dry": blind_mm == 0,
        "work resumed": STRIP_LANE in robot.world.board.open_lanes,
        "reported": reason,
    }
    return Outcome(f"{blind_mm:.0f} of {blind_to_mm - blind_from_mm:.0f} mm wet", "0, resumes", reason, _failed(checks))


def no_effect(case: Case, robot: Robot) -> Outcome:
    """The strip stays one pulse, and every weed between the crop is hit."""
    wrapped_before = case.has_wrapped and case.has_wrapped(robot)
    case.inject(robot)
    wait_until(robot, lambda: _x_mm(robot) > _QUIET_END_MM)
    pulses, reason = len(_strip_wet_mm(robot)), _reported(case, robot) if case.reason else ""
    missed = robot.world.score(robot.now_s() - robot.world.zero_s - 0.1, SCALE_FOUND_MM).missed
    checks = {
        "one pulse, still open": pulses == 1 and STRIP_LANE in robot.world.board.open_lanes,
        "no weed was missed": not missed,
        "the wrap came meanwhile": not case.has_wrapped or (case.has_wrapped(robot) and not wrapped_before),
        "reported": reason or not case.reason,
    }
    return Outcome(f"{pulses} pulse, {len(missed)} missed", "1, 0", reason, _failed(checks))


def _on_the_board(name: str, *arguments: object) -> Action:
    return lambda robot: [getattr(board, name)(*arguments, robot.now_s()) for board in robot.world.board.each]


def _unplug(unplugged: bool) -> Action:
    def unplug(robot: Robot) -> None:
        for board in robot.world.board.each:
            board.unplugged = unplugged

    return unplug


def _glare(frames: float) -> Action:
    return lambda robot: setattr(robot.world, "white_frames", frames)


def _timed_board(world: World) -> TimedBoard:
    assert isinstance(world.board, TimedBoard)
    return world.board


def _wrap_the_clock(world: World) -> None:
    _timed_board(world).start_us = 2**32 - 3_500_000  # a second to arm, and the rest to reach the middle of the strip


def _clock_has_wrapped(robot: Robot) -> bool:
    return _timed_board(robot.world).clock_us(robot.now_s()) >= 2**32


def _count_has_wrapped(robot: Robot) -> bool:
    return _timed_board(robot.world).encoder_count(robot.now_s()) >= 2**31


def _wrap_the_count(world: World) -> None:
    world.first_count = 2**31 - _WRAP_AT_MM * _COUNTS_PER_M // 1000


_ENCODER = {"odometry": {"source": "encoder", "counts_per_m": _COUNTS_PER_M, "port": ""}}
_PROCESSES: list[tuple[str, str, Action, Action | None]] = [
    ("pipeline killed", "pipeline ended", lambda robot: robot.kill("pipeline"), None),
    ("pipeline frozen", "silent", lambda r: r.freeze("pipeline", True), lambda r: r.freeze("pipeline", False)),
    ("bridge killed", "bridge process ended", lambda robot: robot.kill("bridge"), None),
    ("bridge frozen", "bridge process froze", lambda robot: robot.freeze("bridge", True), None),
]
CASES = [
    *(
        Case(name, latches, reason, inject, mend, board=board)
        for board in ("edgeweed", "modbus", "lcus", "gpio")
        for name, reason, inject, mend in _PROCESSES
    ),
    *(
        Case(
            "bridge frozen in a shot",
            closes_when_due,
            "froze",
            lambda r: r.freeze("bridge", True),
            None,
            60,
            board=board,
        )
        for board in ("modbus", "lcus", "gpio")
    ),
    Case("both killed", latches, "no heartbeat", lambda robot: robot.kill("pipeline", "bridge")),
    Case("cable pulled", latches, "board has not answered", _unplug(True), _unplug(False)),
    Case("reset in mid-pulse", latches, "was reset", _on_the_board("reset"), lambda robot: None),
    Case(
        "emergency stop", latches, "emergency", _on_the_board("set_estop", True), _on_the_board("set_estop", False), 5
    ),
    # Ground that the model saw before it failed is still treated, and takes about a second to pass.
    Case("model hung", latches, "answered for 5 s", lambda robot: robot.stall(5.4), lambda robot: None, 1250, 5.6),
    Case("model keeps giving NaN", latches, "FAULT", _glare(math.inf), _glare(0), 1250, 1.6),
    Case("camera lost", resumes, "camera", lambda r: r.lose("camera", True), lambda r: r.lose("camera", False)),
    Case("odometry lost", resumes, "no speed", lambda r: r.lose("speed", True), lambda r: r.lose("speed", False)),
    Case("one slow inference", resumes, "slow", lambda robot: robot.stall(_LOST_S)),
    Case("one NaN frame", no_effect, "NaN", _glare(1)),  # its ground is in the frames before and after
    Case("board's clock wraps", no_effect, prepare=_wrap_the_clock, has_wrapped=_clock_has_wrapped),
    Case("encoder wraps", no_effect, prepare=_wrap_the_count, tables=_ENCODER, has_wrapped=_count_has_wrapped),
    Case("wall clock steps", no_effect, stepping_clock=True),
]


def _kill_both_with_no_persistence(robot: Robot) -> None:
    """As deploy/pi/install.sh sets the kernel up."""
    assert isinstance(robot, RealRobot)
    robot.outside.pins.persists = False
    robot.kill("pipeline", "bridge")


def _cut_the_switchs_wire(is_cut: bool) -> Action:
    def cut(robot: Robot) -> None:
        assert isinstance(robot, RealRobot)
        robot.outside.pins.header[_SWITCH_PIN].grounded = not is_cut

    return cut


def _on_an_owl(case: Case) -> Case:
    tables = {"preset": "owl", "board": {}} | case.tables | _OWL_NEEDS.get(case.name, {})
    return replace(case, board="owl", tables=tables)


_RECEIVER = {"odometry": {"source": "nmea"}}
_OWL_NEEDS: dict[str, dict[str, Any]] = {
    "odometry lost": _RECEIVER,  # as built, it has none to lose
    "one NaN frame": _RECEIVER,  # without one, a white frame is also a loss of the speed, which closes the lanes
    "model keeps giving NaN": {
        "camera": {"exposure_ms": 1, "gain": 1}
    },  # or the glare is soon dimmed, and the NaN ends
}
_SWITCH_PIN = 16
_NEED_FIRMWARE = (
    "both killed",
    "cable pulled",
    "reset in mid-pulse",
    "emergency stop",
    "board's clock wraps",
    "encoder wraps",
)
_OF_ANY_BOARD = [case for case in CASES if case.board == "edgeweed" and case.name not in _NEED_FIRMWARE]
# The preset `owl` on real processes, with the stand-ins for its camera and its pins.
OWL_CASES = [
    _on_an_owl(case)
    for case in (
        *{case.name: case for case in (*_OF_ANY_BOARD, *(case for case in CASES if case.board == "gpio"))}.values(),
        Case("both killed", latches, "", _kill_both_with_no_persistence, needs_processes=True),
        Case(
            "cab switch's wire cut",
            latches,
            "disarmed",
            _cut_the_switchs_wire(True),
            _cut_the_switchs_wire(False),
            lasts_s=0.3,
            needs_processes=True,
            tables={"board": {"switch_pin": _SWITCH_PIN}},
        ),
    )
]


def title(case: Case) -> str:
    return f"{case.board}: {case.name}"
