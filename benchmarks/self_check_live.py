"""Flawed rigs from outside: a real `edgeweed run` with `starter`, an MJPEG stream, a receiver and a relay board.

The plants are drawn on the texture of real photos. On a busy machine, `--slow` runs every clock at quarter rate.
"""

import argparse
import contextlib
import json
import sys
from typing import Any

from benchmarks.report import report
from edgeweed.config.robot import Config
from edgeweed.rigs.clock_settings import slow_clock
from edgeweed.rigs.outside import running_robot, wait_for
from edgeweed.rigs.photos import PEANUT_TRAIN, require_shared
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.staging import make_world
from edgeweed.sim.world import World

ROWS: dict[str, dict[str, Any]] = {
    "camera 100 ms later than stated": {"camera_ms": 120},
    "speed 100 ms late, swinging": {"odometry_delay_ms": 100, "swing_percent": 20},
    "view 10% wider": {"view_error_percent": 10},
    "upside down": {"turn_camera_deg": 180},
}


def drive(name: str, metres: float) -> bool:
    scenario = make_scenario(
        metres=metres, speed_m_s=1, accel_m_s2=1, from_rest=True, soil=PEANUT_TRAIN / "images", **ROWS[name]
    )
    ends: list[float] = []

    def world_of(config: Config) -> World:
        world, *ends[:] = make_world(config, scenario, None)
        return world

    with running_robot(world_of, perception={"mode": "model", "model": "starter", "threads": 1}) as robot:
        wait_for(lambda: robot.rig.drive_s() > ends[1], 1000)
        robot.process.terminate()
        found_out = json.loads(robot.process.stdout.read())["self_check"]
    score = robot.rig.world.score(ends[1], from_mm=ends[0]).summary()
    found = "{crops_hit} of {crops} crop plants, {weeds_hit} of {weeds} weeds. ".format(**score) + json.dumps(
        found_out["cameras"][0]
    )
    goes_on = robot.said("upside down") if name == "upside down" else score["weeds_hit"] >= 0.9 * score["weeds"]
    return report(name, found, "no crop, and 90% or the cause", goes_on and not score["crops_hit"])


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="each picks the rows that begin so")
    parser.add_argument("--metres", type=float, default=20)
    parser.add_argument("--slow", action="store_true")
    given = parser.parse_args()
    require_shared()
    with slow_clock() if given.slow else contextlib.nullcontext():
        results = [drive(name, given.metres) for word in given.words or [""] for name in ROWS if name.startswith(word)]
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
