"""The top speed counts the room that the shortest pulse needs between crop plants."""

import pytest

from edgeweed.rigs.course import round_plant
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.drive import Drive, cruising
from edgeweed.sim.field import Field
from edgeweed.sim.robot import robot_config
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import World


def drive(m_s, board, crop=True):
    """Each weed stands midway between crop plants that are 190 mm apart, in every other lane."""
    config = robot_config(
        camera={"view_width_mm": 760, "ahead_mm": 1500}, tool={"open_ms": 10, "close_ms": 10}, board={"kind": board}
    )
    places = [(x_mm + y_mm, y_mm) for x_mm in range(11_000, 14_500, 190) for y_mm in (-200, -40, 120, 280)]
    plants = [round_plant(x_mm + 95, y_mm, 20) for x_mm, y_mm in places]
    plants += [round_plant(x_mm, y_mm, 40, is_crop=True) for x_mm, y_mm in places if crop]
    world = World(config, Field(plants), Drive(cruising(m_s, 0), 20))
    (run := VirtualRun(world, TrueMasks(world), fps=40)).run_until(until_s := 15.2 / m_s)
    score = world.score(until_s)
    return run.status.top_speed, len(score.hit) / len(places)


@pytest.mark.parametrize("board", ["edgeweed", "lcus"])
def test_weeds_between_crop_are_hit_at_the_top_speed_and_missed_well_above_it(board):
    top, hit_share = drive(5.5, board)
    assert ("the shortest pulse" in top.limit, hit_share < 0.5) == (True, True)
    assert drive(0.9 * top.m_s, board)[1] >= 0.9


def test_with_no_crop_the_camera_sets_it():
    top, hit_share = drive(5.5, "edgeweed", crop=False)
    assert ("the shortest pulse" in top.limit, top.m_s > 5.5, hit_share) == (False, True, 1)
