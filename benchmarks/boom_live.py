"""Three `edgeweed run` processes, joined by Zenoh on loopback, spray one simulated field. Then parts of it are broken.

Their clocks are hours apart. Each link delays by 1 to 15 ms, and loses one message in twenty.
Usage: python -m benchmarks.boom_live [slow[=TIMES]]; with `slow`, all clocks run four times slower, for a busy machine.
Or: python -m benchmarks.boom_live virtual JITTER_MS, for the same field in virtual time, with frames up to that late.
"""

import json
import sys
import urllib.request
from collections.abc import Callable

import numpy as np

from benchmarks.report import report
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.evaluation.shots import ShotScore
from edgeweed.evaluation.truth import TruePlant
from edgeweed.recording.recorder import SYNC_S
from edgeweed.rigs.clock_settings import paced
from edgeweed.rigs.live_boom import CLOCKS_APART_S, live_boom
from edgeweed.rigs.live_misses import LiveMisses
from edgeweed.rigs.outside import LATENCY_MS, Outside, dashboard_address, wait_for
from edgeweed.rigs.virtual_boom import JOINED_S, VirtualBoom, description, score_boom, section_world
from edgeweed.sim.drive import Drive, swinging
from edgeweed.sim.field import Field, ellipse, rosette
from edgeweed.sim.world import CameraFlaws, SensorErrors

SECONDS, SEEDLINGS_S, SCORED_FROM_S = 120.0, 18.0, 3.0
SECTION_MM, LANE_MM = 1000.0, 250.0
CLOSED_WITHIN_S, WATCHED_S = 0.3, 1.5


def sow(drive: Drive) -> list[TruePlant]:
    """Seedlings, a third of them at the seams, and then a strip of weed along every lane, which holds it open."""
    random, end_mm = np.random.default_rng(1), drive.x_mm(SEEDLINGS_S)
    plants = []
    for x_mm in np.arange(drive.x_mm(SCORED_FROM_S) + 500, end_mm - 500, 120):
        at_seam = random.choice([-0.5, 0.5]) * SECTION_MM + random.uniform(-15, 15)
        for y_mm in (at_seam, *random.uniform(-1.48, 1.48, 2) * SECTION_MM):
            plants.append(rosette(False, x_mm + random.uniform(-30, 30), y_mm, random.uniform(18, 28), 5, 0.0))
    for x_mm in np.arange(end_mm + 500, drive.x_mm(SECONDS), 45):
        for y_mm in (np.arange(3) - 1) * SECTION_MM + LANE_MM / 2:
            plants.append(TruePlant(False, x_mm, y_mm, (ellipse(x_mm, y_mm, 40, 25),)))
    return plants


class Boom:
    def __init__(self, robots: dict[int, Outside]) -> None:
        self.robots = robots

    def ask(self, path: str, method: str = "GET", section: int = 2) -> dict:
        address = dashboard_address(self.robots[section]).rstrip("/")
        request = urllib.request.Request(f"{address}/api/{path}", method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def states(self) -> list[str]:
        sleep_until(now_s() + 0.1)
        return [each["state"] for each in self.ask("status")["boom"]["sections"]]

    def arm(self) -> None:
        wait_for(lambda: "not heard" not in self.states())
        self.ask("arm", "POST")
        wait_for(lambda: self.states() == ["armed"] * 3)

    def open_s(self, section: int, from_host_s: float) -> tuple[float, float]:
        """Since that moment: for how long a valve was open, and how long after it the last one closed."""
        rig = self.robots[section].rig
        with rig.valves.lock:
            spans = [each for lane in range(4) for each in rig.world.switched_s(lane, rig.drive_s())]
        after = [(max(on_s - rig.drive_s(from_host_s), 0), off_s - rig.drive_s(from_host_s)) for on_s, off_s in spans]
        return sum(max(off_s - on_s, 0) for on_s, off_s in after), max(off_s for _, off_s in after)

    def closes(self, what: str, act: Callable[[], object], closed: list[int], working: list[int]) -> bool:
        sleep_until(now_s() + WATCHED_S)
        began_s = now_s()
        act()
        sleep_until(began_s + WATCHED_S)
        last_s = max(self.open_s(section, began_s)[1] for section in closed)
        was_open = all(self.open_s(section, began_s - 0.3)[0] for section in closed)
        go_on = all(self.open_s(section, began_s)[0] > WATCHED_S / 2 for section in working)
        figure = (
            f"{1000 * last_s:.0f} ms"
            + ("" if was_open else ", but it was not open")
            + ("" if go_on else ", with others")
        )
        return report(
            f"boom: {what} closes {closed}", figure, "300 ms", was_open and go_on and last_s <= CLOSED_WITHIN_S
        )


def spray(boom: Boom) -> list[bool]:
    boom.arm()
    worlds, zero_s = [robot.rig.world for robot in boom.robots.values()], now_s() + 1.5
    for world in worlds:
        world.zero_s = zero_s
    sleep_until(zero_s + SEEDLINGS_S + SYNC_S + 0.5)
    score = score_boom(worlds, SCORED_FROM_S, SEEDLINGS_S)
    for section, robot in boom.robots.items():
        status = boom.ask("status", section=section)
        late = f"{status['pulses_dropped']} pulses late, p99 {status['latency_ms']['total']['p99']} ms"
        misses = LiveMisses(robot.path.with_name("recordings"), robot.rig.world, section * CLOCKS_APART_S)
        print(f"section {section}: {late}, frames up to {1000 * misses.jitter_s:.0f} ms late")
        for weed in score.missed:
            index, lane = divmod(int((1.5 * SECTION_MM - weed.y_mm) // LANE_MM), 4)
            if index + 1 == section:
                print(f"    missed {weed.x_mm:.0f} mm along and {weed.y_mm:.0f} mm left: {misses.why(weed, lane)}")
    return judged(score)


def judged(score: ShotScore) -> list[bool]:
    hit, missed, twice = (
        sum(abs(abs(weed.y_mm) - SECTION_MM / 2) < 30 for weed in weeds)
        for weeds in (score.hit, score.missed, score.hit_twice)
    )
    weeds = len(score.hit) + len(score.missed)
    seams = f"{missed} missed and {twice} shot twice, of {hit + missed}"
    return [
        report("boom: reachable weeds hit", f"{len(score.hit)} of {weeds}", "98%", len(score.hit) >= 0.98 * weeds),
        report("boom: weeds at the seams", seams, "none", hit > 0 and missed == twice == 0),
    ]


def in_virtual_time(jitter_ms: str) -> bool:
    """A stream's frames are stamped as they arrive, so a busy computer puts them out by this much."""
    drive = Drive(swinging(0.8, 1.2, 8.0, JOINED_S + 0.5), SEEDLINGS_S + 1)
    stream = {"source": "http://camera.invalid/stream", "latency_ms": LATENCY_MS}  # the simulator opens no camera
    tables = description(3, odometry={"latency_ms": 0}, camera=stream) | {"perception": {"mode": "green"}}
    flaws = SensorErrors(camera=CameraFlaws(jitter_s=float(jitter_ms) / 1000))
    boom = VirtualBoom(tables, Field(sow(drive)), drive, flaws)
    boom.run_for(JOINED_S)
    boom.arm()
    boom.run_for(SEEDLINGS_S + 0.5 - JOINED_S)
    return all(judged(boom.score(SCORED_FROM_S)))


def main() -> bool:
    drive = Drive(swinging(0.8, 1.2, 8.0, 1.0), SECONDS)
    tables = description(3, odometry={"latency_ms": 0}, web={"port": 0}, record={"frames_per_s": 0})
    tables["perception"], field = {"mode": "green"}, Field(sow(drive))
    with live_boom(tables, lambda config: section_world(config, field, drive), (0.001, 0.015)) as (robots, cables):
        try:
            met = spray(boom := Boom(robots))
            met.append(boom.closes("a cut link", lambda: setattr(cables[1], "is_cut", True), [1], [2, 3]))
            cables[1].is_cut, mended_s = False, now_s()
            wait_for(lambda: "not heard" not in boom.states())
            sleep_until(now_s() + WATCHED_S)
            open_s = boom.open_s(1, mended_s)[0]
            met.append(report("boom: open after the link is back, unasked", f"{open_s:.1f} s", "0", not open_s))
            boom.arm()
            met.append(boom.closes("a killed follower", robots[3].process.kill, [3], [1, 2]))
            met.append(boom.closes("a killed leader", robots[2].process.kill, [1], []))
        finally:
            for number, robot in robots.items():
                print(*(f"section {number}: {line}" for line in robot.log[-40:]), sep="\n", file=sys.stderr)
    return all(met)


if __name__ == "__main__":
    with paced(sys.argv[1:]) as words:
        sys.exit(0 if (in_virtual_time(words[1]) if words[:1] == ["virtual"] else main()) else 1)
