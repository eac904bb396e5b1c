import numpy as np
import pytest

from edgeweed.evaluation.cells import CellScore
from edgeweed.evaluation.shots import score_shots
from edgeweed.evaluation.truth import Stretch
from edgeweed.rigs.course import round_plant
from edgeweed.sim.robot import robot_config


def test_cell_f1_counts_a_cell_from_two_percent():
    true, predicted = np.zeros((2, 120, 160), bool)
    true[0, 0:2] = true[0, 10:12] = predicted[1, 0:2] = predicted[0, 20:22] = predicted[0, 30] = True
    score = CellScore()
    score.add(predicted, true)
    assert (score.f1, score.empty_marked_share) == (0.5, 2 / 190)


def test_shots_are_scored_as_defined():
    hit, missed, in_buffer, outside = (round_plant(*at) for at in ((100, 280), (300, 280), (535, 280), (100, 400)))
    crops = [round_plant(500, 280, is_crop=True), round_plant(800, 280, is_crop=True)]
    wet = [Stretch(0, 80, 130), Stretch(0, 301, 330), Stretch(0, 814, 835)]
    score = score_shots([hit, missed, in_buffer, outside, *crops], wet, robot_config().tool, passed_mm=1000)
    assert (score.hit, score.missed, score.crops_hit, score.centring_mm) == ([hit], [missed], crops[1:], [5])
    assert score.treated_mm2 / score.ideal_mm2 == pytest.approx(1)
