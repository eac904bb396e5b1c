"""The aim of `edgeweed run` in real time, with each kind of board named, or `owl` for that preset.

It exits with 1 if a target is missed.
"""

import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from benchmarks.report import report
from edgeweed.config.tool import ToolSettings
from edgeweed.evaluation.truth import TruePlant
from edgeweed.rigs.course import STRIP_END_MM, STRIP_START_MM, SWING, scattered_weeds, weed_strip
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
        wait_for(lambda: robot.rig.drive_s() > SECONDS + 0.2)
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
        time.sleep(1)
        closed, took_ms = was_open and not board.open_lanes, (board.switches[-1][0] - rig.last_fix_host_s) * 1000
    name = f"{kind}: off after the receiver's last sentence"
    return report(name, f"{took_ms:.0f} ms", "500 ms", closed and took_ms <= 500)


if __name__ == "__main__":
    results = [met for kind in sys.argv[1:] or ["edgeweed", "lcus"] for met in (*aim(kind), strip(kind), silence(kind))]
    sys.exit(0 if all(results) else 1)
