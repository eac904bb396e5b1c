"""Drive for a long time with faults throughout. Exits with 1 on a leak, a stray valve or a fault that is not handled.

python -m benchmarks.soak live [MINUTES]   a real daemon, with its recorder and dashboard
python -m benchmarks.soak virtual [HOURS]  the same logic in virtual time

SIGTERM ends it after the fault that is under way, and it is judged on what it has driven.
"""

import gc
import itertools
import os
import random
import signal
import sys
import urllib.request
from collections import Counter, defaultdict
from collections.abc import Callable

from benchmarks.daemon import usage
from benchmarks.report import report
from edgeweed.core.orders import Pulse
from edgeweed.rigs.breakable import RealRobot, Robot
from edgeweed.rigs.outside import dashboard_address
from edgeweed.rigs.recorded import pulses_of
from edgeweed.rigs.soak_faults import FAULTS, is_at_work, rearm
from edgeweed.rigs.soak_robot import LONGEST_S, OVER_CROP, real_soak_robot, virtual_soak_robot

_SLACK_S = 0.02
_WARM_SHARE = 0.15
_LEAST_PAUSE_S = 6.0  # the log repeats no subject sooner


class Tally:
    def __init__(self, robot: Robot) -> None:
        self.robot, self.faults, self.mishandled = robot, Counter[str](), 0
        self.openings = self.stray = self.over_crop = self.unprovoked = 0
        self._opened_s: dict[int, float] = {}
        self._is_ending = False
        self.ordered_s: dict[int, list[list[float]]] = defaultdict(list)
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_is_ending", True))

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
                self.over_crop += lane in OVER_CROP
            else:
                opened_s, self.openings = self._opened_s.pop(lane), self.openings + 1
                self.stray += not any(
                    a - _SLACK_S <= opened_s and at_s <= b + _SLACK_S for a, b in self.ordered_s[lane]
                )
        for each in (board, *board.parts):
            each.switches.clear()
            each.received.clear()
        for spans_s in self.ordered_s.values():
            del spans_s[:-3]

    def soak(self, seconds: float, pause_s: float, memory_mb: Callable[[], float], each: Callable[[], None]) -> float:
        """Returns how far memory rose above its level after the warm-up, in which each fault comes at least once."""
        robot, dice, began_s, levels_mb = self.robot, random.Random(0), self.robot.now_s(), []
        robot.wait(4)
        for fault in (fault for _ in itertools.count() for fault in dice.sample(FAULTS, len(FAULTS))):
            self.faults[fault.name] += 1
            if misses := fault.run(robot):
                self.mishandled += 1
                at_s = robot.now_s() - began_s
                print(f"{fault.name} at {at_s:.0f} s, not so: {misses}; {self._evidence()}", flush=True)
                rearm(robot)
            robot.forget_log()
            robot.wait(dice.uniform(_LEAST_PAUSE_S, pause_s))
            each()
            if not is_at_work(robot):
                self.unprovoked += 1
                print(f"it stopped with no fault at {robot.now_s() - began_s:.0f} s; {self._evidence()}", flush=True)
                rearm(robot)
                robot.wait(_LEAST_PAUSE_S)
            levels_mb.append(memory_mb())
            if self._is_ending or robot.now_s() >= began_s + seconds:
                break
        print("memory along the way, MB:", *(f"{mb:.0f}" for mb in levels_mb[:: len(levels_mb) // 60 + 1]))
        del levels_mb[: min(max(len(FAULTS), int(_WARM_SHARE * len(levels_mb))), len(levels_mb) - 1)]
        driven_s = robot.now_s() - began_s
        print(f"{driven_s / 60:.0f} minutes and {robot.world.drive.x_mm(driven_s) / 1e6:.1f} km: {dict(self.faults)}")
        print(f"memory: {levels_mb[0]:.1f} MB after the warm-up, {levels_mb[-1]:.1f} MB at the end")
        return max(levels_mb) - levels_mb[0]

    def _evidence(self) -> str:
        if not isinstance(robot := self.robot, RealRobot):
            return str(robot.log())
        overslept_s, robot.outside.rig.valves.overslept_s = robot.outside.rig.valves.overslept_s, 0.0
        return f"the simulated board itself has been held up by {1000 * overslept_s:.0f} ms at most; {robot.log()}"

    def verdict(self, rise_mb: float) -> bool:
        handled = f"{self.faults.total() - self.mishandled} of {self.faults.total()}"
        return (
            report("memory growth after the warm-up", f"{rise_mb:.1f} MB", "10 MB", rise_mb < 10)
            & report(
                "valve open with no order", f"{self.stray} of {self.openings}", "0", self.openings > self.stray == 0
            )
            & report("valve open over the crop", f"{self.over_crop} of {self.openings}", "0", not self.over_crop)
            & report("stops between the faults", str(self.unprovoked), "0", not self.unprovoked)
            & report("faults recovered from, or latched and named", handled, "all", not self.mishandled)
        )


def virtual(hours: float = 3) -> bool:
    with virtual_soak_robot() as robot:
        tally = Tally(robot)
        robot.run.listeners.append(lambda entry: [tally.order(pulse) for pulse in pulses_of(entry)])
        seconds = min(3600 * hours, LONGEST_S)
        return tally.verdict(tally.soak(seconds, 30, lambda: usage(os.getpid())["data_mb"], tally.check_valves))


def live(minutes: float = 30) -> bool:
    # The boards are threads of this process. Making an opener, or a full collection, would keep them from answering.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    sys.setswitchinterval(0.0005)
    with real_soak_robot() as robot:
        tally, address = Tally(robot), dashboard_address(robot.outside)
        gc.freeze()

        def look() -> None:
            for path in ("api/status", "api/preview/1.jpg", "metrics") * 5:
                opener.open(address + path).read()

        rise_mb = tally.soak(60 * minutes, 8, lambda: usage(robot.outside.process.pid)["data_mb"], look)
        for pulse in robot.ordered_pulses():
            tally.order(pulse)
        tally.check_valves()
    return tally.verdict(rise_mb)


if __name__ == "__main__":
    sys.exit(0 if {"live": live, "virtual": virtual}[sys.argv[1]](*map(float, sys.argv[2:])) else 1)
