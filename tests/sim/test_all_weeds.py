"""The share of all weeds stands beside that of the reachable ones, and the picture shows the whole drive."""

import numpy as np
import pytest

from edgeweed.evaluation.shots import crossings, score_shots
from edgeweed.evaluation.truth import Stretch, WetGround
from edgeweed.sim.picture import Layer, draw_shots
from edgeweed.sim.report import describe, describe_sweep
from edgeweed.sim.robot import robot_config
from edgeweed.sim.scenario import Scenario
from edgeweed.sim.staging import make_world
from edgeweed.sim.trial import Trial

RED = (0, 0, 255)


@pytest.fixture(scope="module")
def trial():
    return Trial(robot_config(tool={"crop_buffer_mm": 60}), Scenario(metres=3, speed_m_s=2, fps=15), None).drive()


def test_weeds_beside_crop_count_among_all_weeds(trial):
    run, weeds = trial.summary(), [plant for plant in trial.world.field.plants if not plant.is_crop]
    at_mm, left_mm = crossings(weeds, trial.world.drive.course)
    passed = np.count_nonzero((np.abs(left_mm) < 320) & (trial.from_mm < at_mm) & (at_mm < trial.from_mm + 3000))
    assert run["all_weeds"] == pytest.approx(passed, abs=1)
    assert run["all_hit_percent"] == pytest.approx(100 * run["all_weeds_hit"] / run["all_weeds"], abs=0.01)
    assert run["all_hit_percent"] < run["hit_percent"] - 10
    for text in (describe(run), describe_sweep([run])):
        assert text.index(f"{run['all_hit_percent']:.1f}%") < text.index(f"{run['hit_percent']:.1f}%")


def test_a_broadcast_sprayer_hits_all_weeds(trial):
    figures = trial.figures(trial.judge([Stretch(lane, 0, 20_000) for lane in range(8)]))
    assert figures["all_weeds_hit"] == figures["all_weeds"] > figures["weeds"]


@pytest.mark.parametrize(("metres", "metres_a_line"), [(42, 4), (130, 8)])
def test_the_picture_shows_the_whole_drive(metres, metres_a_line):
    """Nothing is sprayed, so each line of the picture has missed weeds."""
    config = robot_config()
    world, from_mm, _ = make_world(config, Scenario(metres=metres, weeds_m2=8), None)
    passed_mm = from_mm + 1000 * metres
    score = score_shots(world.field.plants, [], config.tool, passed_mm, from_mm=from_mm)
    picture = draw_shots(
        world, [Layer("treated", WetGround([], config.tool, world.drive.course), score)], passed_mm, from_mm
    )
    is_field = (picture[:, 0] != 30).any(axis=1)
    lines = np.split(picture, np.flatnonzero(is_field[1:] & ~is_field[:-1]))[1:]
    assert len(lines) == np.ceil(metres / metres_a_line)
    assert all((np.abs(line.astype(int) - RED).max(axis=2) < 40).any() for line in lines)
