import pytest

import edgeweed
from edgeweed.config.tuning import knobs, tuned
from edgeweed.control.lane_test import Clicks
from edgeweed.core.motion import Motion, Pose
from edgeweed.link.nmea import NmeaParser
from edgeweed.sim.robot import robot_config
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.trial import Trial
from edgeweed.sim.world import nmea_sentence
from tests.support import constant_model, raw, soil


@pytest.mark.parametrize(("weed_conf", "found"), [(None, [0.5, 0.3]), (0.1, [0.5, 0.3, 0.2]), (0.6, [0.3])])
def test_sensitivity_never_changes_which_crop_is_found(tmp_path, weed_conf, found):
    boxes = raw(6, [8, 20, 8, 8, 0.3, 0], [24, 20, 8, 8, 0.15, 0], [40, 20, 8, 8, 0, 0.5], [56, 20, 8, 8, 0, 0.2])
    see = edgeweed.load(constant_model(tmp_path / "m.onnx", [boxes]), weed_conf=weed_conf, backend="onnxruntime")
    assert [plant.score for plant in see(soil()).detections] == pytest.approx(found)


def test_tuning_a_running_robot_is_like_starting_with_those_values():
    values, scenario = {"margin_mm": 30, "crop_buffer_mm": 60, "vote_share": 0.8}, make_scenario(metres=2, fps=10)
    live, fresh, untuned = (Trial(robot_config(tool=keys), scenario, None) for keys in ({}, values, {}))
    live.run.controller.tune(tuned(live.run.config, knobs(live.run.config, False), values))
    assert live.drive().stretches == fresh.drive().stretches != untuned.drive().stretches


@pytest.mark.parametrize(
    ("later", "words"),
    [(Motion(0, Pose(0), 0, -300), "is moving"), (None, "speed was lost"), (Motion(0, Pose(0), 0, 0), "not switched")],
)
def test_a_lane_test_stops_at_any_doubt(later, words):
    clicks = Clicks(4, 20)
    assert [pulse.lane for pulse in clicks.step(1, Motion(0, Pose(0), 0, 0), []).pulses] == [0]
    orders = clicks.step(2, later, [])
    assert (orders.armed, orders.pulses, words in clicks.failure) == (False, (), True)


@pytest.mark.parametrize(("quality", "position"), [(4, (-33.5, -70.25)), (0, None)])
def test_a_position_from_gga_comes_with_the_next_speed(quality, position):
    gga = nmea_sentence(f"GNGGA,120000.00,3330.0000,S,07015.0000,W,{quality},12,0.8,500.0,M,30.0,M,,")
    (fix,) = NmeaParser().feed(gga + nmea_sentence("GNVTG,84.4,T,,M,3.9,N,7.2,K,A"), 1.0)
    assert (fix.position and (fix.position.latitude_deg, fix.position.longitude_deg)) == position
