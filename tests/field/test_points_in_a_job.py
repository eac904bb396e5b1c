"""A job remembers where a point tool struck."""

import contextlib

from edgeweed.rigs.sim_robots import RTK_RECEIVER
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.drive import Drive, cruising
from edgeweed.sim.field import Field, rosette
from edgeweed.sim.receiver import ReceiverFlaws
from edgeweed.sim.robot import robot_config
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import SensorErrors, World

FIRST = [rosette(False, 3500 + 170 * n, 100 + 23 * n, 14, 4, n) for n in range(6)]
NEW = [rosette(False, 3500 + 170 * n, -100, 14, 4, n) for n in range(6)]  # beside them, in the tool's one lane


def plants_after_a_pass(folder, plants, seed):
    laser = {"kind": "point", "lanes": 1, "lane_width_mm": 560, "spare": []}
    config = robot_config([laser], odometry=RTK_RECEIVER, field={"job": "may", "jobs_folder": str(folder)})
    flaws = SensorErrors(seed=seed, receiver=ReceiverFlaws(fix="rtk"))
    world = World(config, Field(plants), Drive(cruising(2, 0), 3), flaws)
    run = VirtualRun(world, TrueMasks(world), fps=15)
    with contextlib.closing(run.cycle.field) as field:
        field.open(own_thread=False)
        run.run_until(2.5)
    return run.status.tools[0].totals.plants


def test_a_second_pass_after_a_restart_offers_only_the_plants_that_are_new(tmp_path):
    assert plants_after_a_pass(tmp_path, FIRST, 0) == {"offered": 6, "cancelled": 0}
    assert plants_after_a_pass(tmp_path, FIRST + NEW, 1) == {"offered": 6, "cancelled": 0, "treated earlier": 6}
