import pytest

import edgeweed
from edgeweed.control.commands import Tune
from edgeweed.sim.robot import robot_config
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.trial import Trial
from tests.support import constant_model, raw, soil


@pytest.mark.parametrize(("weed_conf", "found"), [(None, [0.5, 0.3]), (0.1, [0.5, 0.3, 0.2]), (0.6, [0.3])])
def test_sensitivity_never_changes_which_crop_is_found(tmp_path, weed_conf, found):
    boxes = raw(6, [8, 20, 8, 8, 0.3, 0], [24, 20, 8, 8, 0.15, 0], [40, 20, 8, 8, 0, 0.5], [56, 20, 8, 8, 0, 0.2])
    see = edgeweed.load(constant_model(tmp_path / "m.onnx", [boxes]), weed_conf=weed_conf, backend="onnxruntime")
    assert [plant.score for plant in see(soil()).detections] == pytest.approx(found)


def test_tuning_a_running_robot_is_like_starting_with_those_values():
    values, scenario = {"margin_mm": 30, "crop_buffer_mm": 60, "vote_share": 0.8}, make_scenario(metres=2, fps=10)
    live, fresh, untuned = (Trial(robot_config(tool=keys), scenario, None) for keys in ({}, values, {}))
    live.run.cycle.submit(Tune(values))
    assert live.drive().stretches == fresh.drive().stretches != untuned.drive().stretches
