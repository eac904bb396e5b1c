"""`starter` over the peanut photos: through `edgeweed run`, live from outside, and through `edgeweed.Weeder`.

python -m benchmarks.main_job [--against CHECKOUT]      with another checkout's daemon by turns, on the same rig
python -m benchmarks.main_job --busy 2 --minutes 10     the daemon alone, beside processes that never rest
"""

import argparse
import contextlib
import json
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import edgeweed
from benchmarks.report import report
from edgeweed.datasets.open import open_dataset
from edgeweed.rigs.library_drive import drive_weeder
from edgeweed.rigs.outside import wait_for, wired_robot
from edgeweed.rigs.photos import PEANUT, require_shared
from edgeweed.rigs.sim_robots import FAST_VALVES
from edgeweed.sim.drive import Drive
from edgeweed.sim.robot import robot_config, robot_tables
from edgeweed.sim.scenario import Scenario
from edgeweed.sim.staging import make_world
from edgeweed.sim.world import World

TABLES: dict[str, dict[str, Any]] = {
    "camera": {"view_width_mm": 360, "ahead_mm": 500},
    "perception": {"mode": "model", "model": "starter", "threads": 1},
    "tool": {"lanes": 4, **FAST_VALVES},
    "board": {"kind": "edgeweed"},
}
SPEED_M_S, LEAST_WEED_MM2 = 1.0, 100  # at 30 fps, the new ground of a view this short still fits a band
ROOT = Path(__file__).resolve().parents[1]


class Drives:
    """The sums over one side's drives."""

    def __init__(self, name: str, seconds: float) -> None:
        self.name, self.sums, self.statuses = name, Counter[str](), list[dict[str, Any]]()
        self._seconds = seconds

    def live(self, seed: int, checkout: Path) -> None:
        world, from_mm, until_s = self._world(seed)
        with wired_robot(lambda config: world, **TABLES) as robot:
            process = robot.start("--arm", cwd=checkout)  # `python -m` takes the package from the current folder
            robot.wait_until_said("armed")
            robot.rig.go()
            wait_for(lambda: robot.rig.drive_s() > until_s + 0.2, until_s + 60)
            process.send_signal(signal.SIGINT)
            self._add(world, from_mm, until_s, json.loads(process.stdout.read()))

    def embedded(self, seed: int) -> None:
        (weeder := edgeweed.Weeder(robot_tables(**TABLES))).arm()
        world, from_mm, until_s = self._world(seed)
        add_frame = weeder.add_frame

        def timed(*frame: Any) -> None:
            began_s = time.perf_counter()
            add_frame(*frame)
            self.sums.update(add_frame_s=time.perf_counter() - began_s, added=1)

        weeder.add_frame = timed
        self._add(world, from_mm, until_s, drive_weeder(weeder, world, until_s).status)

    def verdict(self) -> bool:
        sums, statuses = self.sums, self.statuses
        hit, wet = sums["hit"] / sums["reachable"], sums["wet_mm2"] / sums["crop_mm2"]
        frames, in_bands = (sum(status[key] for status in statuses) for key in ("frames", "frames_in_bands"))
        print(
            f"{self.name}: {sums['all_hit'] / sums['all']:.1%} of all {sums['all']} weeds; {in_bands} of {frames} "
            f"frames in bands; {sum(status['pulses_dropped'] for status in statuses)} pulses late"
        )
        if sums["added"]:
            print(f"  add_frame takes {1000 * sums['add_frame_s'] / sums['added']:.2f} ms on average")
        else:
            decided_ms = [status["latency_ms"]["decided"] for status in statuses]
            print("  arrival to orders, p50/p99 ms:", *(f"{ms['p50']:.2f}/{ms['p99']:.2f}" for ms in decided_ms))
        faults = [status["fault"] for status in statuses if status["fault"]]
        return (
            report("  reachable weeds hit", f"{hit:.1%} of {sums['reachable']}", "90%", hit >= 0.9)
            & report("  crop area wetted", f"{wet:.2%}", "1%", wet <= 0.01)
            & report("  faults", "; ".join(faults) or "none", "none", not faults)
        )

    def _world(self, seed: int) -> tuple[World, float, float]:
        """The robot starts from rest, since it stands while the daemon starts."""
        scenario = Scenario(data=PEANUT, metres=SPEED_M_S * self._seconds, speed_m_s=SPEED_M_S, seed=seed)
        world, from_mm, until_s = make_world(robot_config(**TABLES), scenario, open_dataset(PEANUT))
        drive = Drive(lambda at_s: SPEED_M_S * at_s.clip(0, 1), until_s + 5)
        return World(world.config, world.field, drive), from_mm, until_s + 0.5

    def _add(self, world: World, from_mm: float, until_s: float, status: dict[str, Any]) -> None:
        score = world.score(until_s)
        hit, missed, spared, hit_anyway = (
            sum(weed.area_mm2 >= LEAST_WEED_MM2 and weed.x_mm > from_mm for weed in weeds)
            for weeds in (score.hit, score.missed, score.unreachable, score.unreachable_hit)
        )
        self.sums.update(hit=hit, reachable=hit + missed, all_hit=hit + hit_anyway, all=hit + missed + spared)
        self.sums.update(wet_mm2=score.crop_wet_mm2, crop_mm2=sum(crop.area_mm2 for crop in score.crops))
        self.statuses.append(status)


@contextlib.contextmanager
def busy_processes(count: int) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        yield


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--busy", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=0.5, help="of each drive")
    parser.add_argument("--drives", type=int, default=3)
    given = parser.parse_args()
    require_shared()
    live, theirs, embedded = (Drives(name, 60 * given.minutes) for name in ("run", "the other run", "Weeder"))
    if given.busy:
        with busy_processes(given.busy):
            live.live(0, ROOT)
        return live.verdict()
    for seed in range(given.drives):
        live.live(seed, ROOT)
        embedded.embedded(seed)
        if given.against:
            theirs.live(seed, given.against)
    if given.against:
        theirs.verdict()
    return live.verdict() & embedded.verdict()


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
