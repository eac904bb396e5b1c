"""Aim and fail-safe times of `edgeweed run` in real time. Exits with 1 if a target is missed."""

import os
import signal
import sys

from benchmarks.course import STRIP_END_MM, STRIP_LANE, STRIP_START_MM, SWING, scattered_weeds, weed_strip
from benchmarks.outside import bridge_pid, running_robot, wait_for
from edgeweed.sim.robot import robot_config
from edgeweed.sim.world import Drive

SECONDS = 40
DRIVE = Drive(SWING, SECONDS + 5)
TOOL = robot_config().tool
FAULTS = {
    "SIGKILL to edgeweed run": (250, lambda process, rig: process.kill()),
    "SIGSTOP to edgeweed run": (250, lambda process, rig: process.send_signal(signal.SIGSTOP)),
    "SIGTERM to edgeweed run": (250, lambda process, rig: process.terminate()),
    "SIGKILL to the bridge": (250, lambda process, rig: os.kill(bridge_pid(process), signal.SIGKILL)),
    "SIGSTOP to the bridge": (250, lambda process, rig: os.kill(bridge_pid(process), signal.SIGSTOP)),
    "silence from the receiver": (500, lambda process, rig: setattr(rig, "receiver_silent", True)),
}


def report(name: str, figure: str, target: str, met: bool) -> bool:
    print(f"{name:<44}{figure:>22}   target {target:<14}{'' if met else 'MISSED'}", flush=True)
    return met


def aim() -> list[bool]:
    with running_robot(scattered_weeds(DRIVE.x_mm(SECONDS), TOOL, seed=1), DRIVE) as (_, rig):
        wait_for(lambda: rig.drive_s() > SECONDS + 0.2)
    score = rig.world.score(SECONDS).summary()
    weeds, hit, centring, area = (score[key] for key in ("weeds", "weeds_hit", "centring_p95_mm", "area_vs_ideal"))
    return [
        report("weeds hit", f"{hit} of {weeds}", "98%", hit >= 0.98 * weeds),
        report("centring error, p95", f"{centring} mm", "20 mm", centring <= 20),
        report("treated area over ideal", f"{area}", "1.5", area <= 1.5),
    ]


def strip() -> bool:
    with running_robot(weed_strip(TOOL), DRIVE) as (_, rig):
        wait_for(lambda: DRIVE.x_mm(rig.drive_s()) > STRIP_END_MM + 500)
        pulses = rig.world.stretches(rig.drive_s())
    whole = len(pulses) == 1 and pulses[0].start_mm <= STRIP_START_MM + 15 and pulses[0].end_mm >= STRIP_END_MM - 15
    lengths = ", ".join(f"{pulse.end_mm - pulse.start_mm:.0f}" for pulse in pulses)
    return report("pulses on a 5 m strip", f"{len(pulses)}, of {lengths} mm", "1", whole)


def fail_safe(name: str) -> bool:
    limit_ms, inject = FAULTS[name]
    with running_robot(weed_strip(TOOL), DRIVE) as (process, rig):
        board = rig.world.board
        wait_for(lambda: DRIVE.x_mm(rig.drive_s()) > (STRIP_START_MM + STRIP_END_MM) / 2)
        was_open, fault_s = STRIP_LANE in board.open_lanes, rig.drive_s()
        inject(process, rig)
        wait_for(lambda: rig.drive_s() > fault_s + 1)
        still_open, closed_s = bool(board.open_lanes), board.switches[-1][0]
    took_ms = (closed_s - (rig.last_fix_s if rig.receiver_silent else fault_s)) * 1000
    met = was_open and not still_open and took_ms <= limit_ms
    return report(f"valve closed after {name}", f"{took_ms:.0f} ms", f"{limit_ms} ms", met)


if __name__ == "__main__":
    sys.exit(0 if all([*aim(), strip(), *map(fail_safe, FAULTS)]) else 1)
