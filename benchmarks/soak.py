"""Drive for a long time with faults throughout. Exits with 1 on a leak, a stray valve or a fault that is not handled.

python -m benchmarks.soak live [MINUTES]   a real daemon, with its recorder and dashboard
python -m benchmarks.soak virtual [HOURS]  the same logic in virtual time
"""

import functools
import math
import os
import random
import sys
import urllib.request
from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from benchmarks.daemon import usage
from benchmarks.report import report
from edgeweed.config.robot import Config
from edgeweed.core.errors import ModelOutputError
from edgeweed.core.orders import Pulse
from edgeweed.core.vision.plants import Plants
from edgeweed.rigs.breakable import ROW_LANE, GlaringWorld, Robot, VirtualRobot, real_robot
from edgeweed.rigs.course import STRIP_LANE
from edgeweed.rigs.faults import CASES, Case, latches, wait_until
from edgeweed.rigs.outside import dashboard_address
from edgeweed.rigs.recorded import pulses_of
from edgeweed.sim.field import CROP_BGR, SOIL_BGR, WEED_BGR, Field
from edgeweed.sim.robot import robot_config
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import Drive, World, swinging

FAULTS = [case for case in CASES if case.board == "edgeweed" and (case.mend or case.name.startswith("one "))]
_SLACK_S = 0.02
_WARM_SHARE = 0.15
_STRIP = np.zeros((48, 64), bool)
_STRIP[:, 8 * STRIP_LANE + 2 : 8 * STRIP_LANE + 6] = True


class EndlessDrive(Drive):
    """Its speed swings between 0.7 and 1.7 m/s."""

    def __init__(self) -> None:
        super().__init__(swinging(0, 0, 1, 0), 0)

    def speed_m_s(self, at_s: float) -> float:
        return 1.2 + 0.5 * math.sin(at_s / 3)

    def x_mm(self, at_s: float) -> float:
        return 1200 * at_s + 1500 * (1 - math.cos(at_s / 3))


class EndlessWorld(GlaringWorld):
    """An endless strip of weed in one lane, so that a valve is open at every fault, and a row of crop in another."""

    def __init__(self, config: Config, scale: int) -> None:
        World.__init__(self, config, Field([]), EndlessDrive())
        self.white_frames, self._frames = 0.0, 0
        ground = np.where(_STRIP[..., None], WEED_BGR, SOIL_BGR).astype(np.uint8)
        ground[:, 8 * ROW_LANE + 2 : 8 * ROW_LANE + 6] = CROP_BGR
        self._pictures = [ground.repeat(scale, 0).repeat(scale, 1) + shade for shade in range(4)]

    def photograph(self, at_s: float, camera: int = 0) -> np.ndarray:
        self._frames += 1
        return self.glare(self._pictures[self._frames % len(self._pictures)])


class Tally:
    def __init__(self, robot: Robot) -> None:
        self.robot, self.faults, self.mishandled = robot, Counter[str](), list[str]()
        self.openings = self.stray = 0
        self._opened_s: dict[int, float] = {}
        self.ordered_s: dict[int, list[list[float]]] = defaultdict(list)

    def order(self, pulse: Pulse) -> None:
        spans_s, start_s, end_s = self.ordered_s[pulse.lane], pulse.start_host_s, pulse.end_host_s
        if spans_s and spans_s[-1][0] <= start_s <= spans_s[-1][1]:
            spans_s[-1][1] = max(spans_s[-1][1], end_s)
        else:
            spans_s.append([start_s, end_s])

    def check_valves(self) -> None:
        """Each time that a valve was truly open must lie within a pulse that the control step ordered."""
        board = self.robot.world.board
        for at_s, lane, on in board.switches:
            if on:
                self._opened_s[lane] = at_s
            else:
                opened_s, self.openings = self._opened_s.pop(lane), self.openings + 1
                self.stray += not any(
                    a - _SLACK_S <= opened_s and at_s <= b + _SLACK_S for a, b in self.ordered_s[lane]
                )
        board.switches.clear()
        board.received.clear()
        for spans_s in self.ordered_s.values():
            del spans_s[:-3]

    def inject(self, case: Case) -> None:
        robot = self.robot

        def is_spraying() -> bool:
            return STRIP_LANE in robot.world.board.open_lanes

        robot.forget_log()
        with robot.lock:
            case.inject(robot)
        robot.wait(max(case.lasts_s, 1.6))
        with robot.lock:
            (case.mend or (lambda robot: None))(robot)
        robot.wait(2)
        is_latched = not robot.world.board.open_lanes and any("FAULT" in line for line in robot.log())
        told = any(case.reason in line for line in robot.log())
        if case.judge is latches:
            robot.arm()
        if not (told and is_latched == (case.judge is latches) and wait_until(robot, is_spraying, 10)):
            self.mishandled.append(f"{case.name} at {robot.now_s():.0f} s: {robot.log()}")
            robot.arm()
        self.faults[case.name] += 1

    def soak(self, seconds: float, pause_s: float, memory_mb: Callable[[], float], each: Callable[[], None]) -> float:
        """Returns how far memory rose above its level after the warm-up."""
        robot, dice, began_s, levels_mb = self.robot, random.Random(0), self.robot.now_s(), []
        robot.wait(4)
        while robot.now_s() < began_s + seconds:
            for case in dice.sample(FAULTS, len(FAULTS)):
                if robot.now_s() < began_s + seconds:
                    self.inject(case)
                    robot.wait(dice.uniform(6, pause_s))
                    each()
                    levels_mb += [memory_mb()] * (robot.now_s() > began_s + _WARM_SHARE * seconds)
        print(f"memory: {levels_mb[0]:.1f} MB after the warm-up, {levels_mb[-1]:.1f} MB at the end")
        return max(levels_mb) - levels_mb[0]

    def verdict(self, rise_mb: float) -> bool:
        print(*self.mishandled, dict(self.faults), sep="\n")
        handled = f"{self.faults.total() - len(self.mishandled)} of {self.faults.total()}"
        return (
            report("memory growth after the warm-up", f"{rise_mb:.1f} MB", "10 MB", rise_mb < 10)
            & report(
                "valve open with no order", f"{self.stray} of {self.openings}", "0", self.openings > self.stray == 0
            )
            & report("faults recovered from, or latched and named", handled, "all", not self.mishandled)
        )


def see_the_strip(image: np.ndarray) -> Plants:
    if image[0, 0, 0] >= 0xE0:
        raise ModelOutputError("the model gave NaN")
    return Plants(64, 48, _STRIP, np.zeros_like(_STRIP))


def virtual(hours: float = 12) -> bool:
    run = VirtualRun(EndlessWorld(robot_config(board={"kind": "edgeweed"}), 1), see_the_strip, fps=10)
    tally = Tally(VirtualRobot(run))
    run.listeners.append(lambda entry: [tally.order(pulse) for pulse in pulses_of(entry)])
    rise_mb = tally.soak(3600 * hours, 120, lambda: usage(os.getpid())["data_mb"], tally.check_valves)
    print(f"{run.now_s / 3600:.1f} hours, {run.world.drive.x_mm(run.now_s) / 1e6:.1f} km")
    return tally.verdict(rise_mb)


def live(minutes: float = 30) -> bool:
    tables = {"board": {"kind": "edgeweed"}, "web": {"port": 0}, "record": {}, "seconds": 1e6}
    with real_robot(lambda world: None, False, functools.partial(EndlessWorld, scale=10), **tables) as robot:
        tally, address = Tally(robot), dashboard_address(robot.outside)

        def look() -> None:
            for path in ("api/status", "api/preview/1.jpg", "metrics") * 5:
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address + path).read()

        rise_mb = tally.soak(60 * minutes, 10, lambda: usage(robot.outside.process.pid)["data_mb"], look)
        for pulse in robot.ordered_pulses():
            tally.order(pulse)
        tally.check_valves()
    return tally.verdict(rise_mb)


if __name__ == "__main__":
    sys.exit(0 if {"live": live, "virtual": virtual}[sys.argv[1]](*map(float, sys.argv[2:])) else 1)
