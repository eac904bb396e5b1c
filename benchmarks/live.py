"""The aim of `edgeweed run` in real time, with each kind of board named, or `owl` for that preset.

`boards` runs three edgeweed boards instead, and pulls the cable of one. With `slow` or `slow=TIMES`, all clocks are
slowed, for a busy machine. It exits with 1 if a target is missed.
"""

import math
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from benchmarks.report import report
from edgeweed.config.robot import Config
from edgeweed.config.tool import ToolSettings
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.evaluation.truth import TruePlant
from edgeweed.rigs.clock_settings import paced
from edgeweed.rigs.course import STRIP_END_MM, STRIP_START_MM, SWING, round_plant, scattered_weeds, weed_strip
from edgeweed.rigs.outside import Outside, running_robot, wait_for
from edgeweed.sim.field import Field
from edgeweed.sim.world import Drive, World

SECONDS = 40
DRIVE = Drive(SWING, SECONDS + 5)


def driving(
    kind: str, plants: Callable[[ToolSettings], list[TruePlant]], **tables: Any
) -> AbstractContextManager[Outside]:
    tables |= {"preset": kind} if kind == "owl" else {"board": {"kind": kind}}
    return running_robot(lambda config: World(config, Field(plants(config.tool)), DRIVE), **tables)


def aim(kind: str) -> list[bool]:
    with driving(kind, lambda tool: scattered_weeds(DRIVE.x_mm(SECONDS), tool, seed=1)) as robot:
        sleep_until(robot.rig.world.zero_s + SECONDS + 0.2)
    score = robot.rig.world.score(SECONDS).summary()
    weeds, hit, centring, area = (score[key] for key in ("weeds", "weeds_hit", "centring_p95_mm", "area_vs_ideal"))
    return [
        report(f"{kind}: weeds hit", f"{hit} of {weeds}", "98%", hit >= 0.98 * weeds),
        report(f"{kind}: centring error, p95", f"{centring} mm", "20 mm", centring <= 20),
        report(f"{kind}: treated area over ideal", f"{area}", "1.5", area <= 1.5),
    ]


def strip(kind: str) -> bool:
    with driving(kind, weed_strip) as robot:
        rig = robot.rig
        wait_for(lambda: DRIVE.x_mm(rig.drive_s()) > STRIP_END_MM + 500)
        pulses = rig.world.stretches(rig.drive_s())
    whole = len(pulses) == 1 and pulses[0].start_mm <= STRIP_START_MM + 15 and pulses[0].end_mm >= STRIP_END_MM - 15
    lengths = ", ".join(f"{pulse.end_mm - pulse.start_mm:.0f}" for pulse in pulses)
    return report(f"{kind}: pulses on a 5 m strip", f"{len(pulses)}, of {lengths} mm", "1", whole)


def silence(kind: str) -> bool:
    with driving(kind, weed_strip, odometry={"source": "nmea"}) as robot:
        rig, board = robot.rig, robot.rig.world.board
        wait_for(lambda: DRIVE.x_mm(rig.drive_s()) > (STRIP_START_MM + STRIP_END_MM) / 2)
        was_open, rig.receiver_silent = bool(board.open_lanes), True
        sleep_until(now_s() + 1)
        closed, took_ms = was_open and not board.open_lanes, (board.switches[-1][0] - rig.last_fix_host_s) * 1000
    name = f"{kind}: off after the receiver's last sentence"
    return report(name, f"{took_ms:.0f} ms", "500 ms", closed and took_ms <= 500)


def several_boards() -> list[bool]:
    """A strip of weed lies along a lane of each board. The middle board's cable is pulled, and put back."""
    lanes, board = {1, 3, 6}, {"kind": "edgeweed", "ports": ["a", "b", "c"], "outputs": [3, 2, 3]}

    def strips(config: Config) -> World:
        places = ((x_mm, config.tool.lane_left_mm(lane)) for lane in lanes for x_mm in range(1000, 20_000, 20))
        return World(config, Field([round_plant(*place, 40) for place in places]), DRIVE)

    with running_robot(strips, board=board) as robot:
        boards = robot.rig.world.board
        wait_for(lambda: boards.open_lanes == lanes)
        sleep_until(now_s() + 1)
        with robot.rig.valves.lock:
            boards.parts[1].unplugged, pulled_s = True, now_s()
        sleep_until(pulled_s + 1)
        boards.parts[1].unplugged = False
        sleep_until(pulled_s + 3)
        edges = [(at_s - pulled_s, lane, on) for at_s, lane, on in boards.switches if at_s > pulled_s]
        is_named, others_work = robot.said("board 2 (outputs 3 to 4) is left out"), boards.open_lanes == lanes - {3}
        robot.process.send_signal(signal.SIGUSR2)
        wait_for(lambda: not boards.open_lanes)
        robot.process.send_signal(signal.SIGUSR1)
        sleep_until(now_s() + 1.5)
        is_back = boards.open_lanes == lanes
        robot.process.terminate()
        is_clean = robot.process.wait() == 0 and not boards.open_lanes
    own = [(at_s, on) for at_s, lane, on in edges if lane == 3]
    closed_ms = 1000 * own[0][0] if len(own) == 1 else math.inf
    gap_ms = 1000 * max(sum(at_s * (1 if on else -1) for at_s, own, on in edges if own == lane) for lane in lanes - {3})
    return [
        report("boards: the lost one closes, and stays closed", f"{closed_ms:.0f} ms", "250 ms", closed_ms <= 250),
        report("boards: the others work on, after a gap", f"{gap_ms:.0f} ms", "250 ms", others_work and gap_ms <= 250),
        report("boards: the lost one is named", str(is_named), "True", is_named),
        report("boards: it works once armed again", str(is_back), "True", is_back),
        report("boards: all close at the end", str(is_clean), "True", is_clean),
    ]


def measure(kind: str) -> list[bool]:
    return several_boards() if kind == "boards" else [*aim(kind), strip(kind), silence(kind)]


if __name__ == "__main__":
    with paced(sys.argv[1:]) as kinds:
        results = [met for kind in kinds or ["edgeweed", "lcus"] for met in measure(kind)]
    sys.exit(0 if all(results) else 1)
