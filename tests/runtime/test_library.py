"""`edgeweed.Weeder`, driven as docs/library.md says."""

import json
import math
import os
import threading

import pytest
import tomlkit

import edgeweed
from edgeweed.config.robot import Config
from edgeweed.core.errors import InputError
from edgeweed.core.settings import validate
from edgeweed.rigs.course import round_plant
from edgeweed.rigs.library_drive import drive_weeder
from edgeweed.sim.field import Field, row_crop
from edgeweed.sim.robot import robot_config, robot_tables
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.staging import make_world
from edgeweed.sim.world import Drive, World, swinging
from tests.support import constant_model, raw

TABLES = {
    "camera": [{"view_width_mm": 760, "ahead_mm": 700}],  # in a bend, the buffer slides out of a narrower one
    "perception": {"mode": "green"},
    "tool": {"lanes": 8, "lane_width_mm": 80, "open_ms": 20, "close_ms": 10},
}
CONFIG = robot_config(camera={"view_width_mm": 760})


def armed(tables=TABLES):
    (weeder := edgeweed.Weeder(tables)).arm()
    return weeder


def weedy(profile=None):
    return World(CONFIG, Field(row_crop(600, 9000, 640, 0)), Drive(profile or swinging(1, 1, 5, 0), 10))


@pytest.mark.parametrize("driving", [{"swing_percent": 30}, {"turn_radius_m": 4}], ids=["swinging", "bends"])
def test_starter_hits_the_weeds_and_no_crop(driving):
    world, from_mm, until_s = make_world(CONFIG, make_scenario(metres=5, **driving), None)
    weeder = armed(TABLES | {"perception": {"mode": "model", "model": "starter"}})
    status = drive_weeder(weeder, world, until_s).status
    score = world.score(until_s)
    missed = [weed for weed in score.missed if weed.x_mm > from_mm]
    assert (len(score.hit) > 40, len(missed) <= 2, score.crops_hit) == (True, True, [])
    assert (status["state"], status["working"], status["protected"]) == ("armed", "all", ["crop"])
    assert sum(status["shots_by_lane"]) > 40
    assert json.loads(json.dumps(status, allow_nan=False)) == status


def test_a_whole_robots_config_opens_no_port_and_no_thread_and_starts_disarmed(tmp_path):
    tables = robot_tables(
        camera={"source": "/dev/video0", "view_width_mm": 760}, web={}, record={}, safety={"arm_on_start": True}
    )
    (tmp_path / "robot.toml").write_text(tomlkit.dumps(tables))
    before = threading.active_count(), len(os.listdir("/proc/self/fd"))
    step = drive_weeder(edgeweed.Weeder(tmp_path / "robot.toml"), world := weedy(), 1.5)
    assert (threading.active_count(), len(os.listdir("/proc/self/fd"))) <= before
    assert (step.status["state"], world.board.switches) == ("disarmed", [])
    assert step.status["ground_m2"]["weed while disarmed"] > 0
    assert [path.name for path in tmp_path.iterdir()] == ["robot.toml"]


@pytest.mark.parametrize("upset", ["disarm", "silence", "NaN", "km/h"])
def test_whatever_closes_the_tool_cancels_and_no_pulse_follows(upset):
    weeder, steps = armed(), []
    true_motion = weeder.add_motion

    def each_step(at_s, step):
        steps.append((at_s, step))
        if at_s >= 1.5 and upset == "disarm":
            weeder.disarm()
        elif at_s >= 1.5:
            speed = {"silence": None, "NaN": math.nan, "km/h": 36}[upset]
            weeder.add_motion = lambda host_s, *_: speed and true_motion(host_s, speed)

    drive_weeder(weeder, weedy(), 2.5, each_step=each_step)
    (cancelled_s,) = [at_s for at_s, step in steps if step.cancel]
    assert 1.5 < cancelled_s < 1.72
    assert {at_s < cancelled_s for at_s, step in steps if step.pulses} == {True}
    assert steps[-1][1].status["working"] == "none"


@pytest.mark.parametrize("frozen", [False, True])
def test_one_array_may_be_filled_again_but_a_frozen_picture_is_not_used(frozen):
    weeder, world = armed(), weedy()
    buffer, photograph = world.photograph(0), world.photograph

    def refill(at_s, camera):
        buffer[:] = photograph(min(at_s, 1.2) if frozen else at_s)
        return buffer

    world.photograph = refill
    status = drive_weeder(weeder, world, 3).status
    assert status["working"] == ("none" if frozen else "all")
    assert (max(at_s for at_s, _, _ in world.board.switches) < 2.3) == frozen
    assert any("frozen" in words for words in status["troubles"].values()) == frozen


def test_bad_input_is_named(tmp_path):
    weeder = edgeweed.Weeder(TABLES)
    weeder.step(5)
    unnamed = {"mode": "model", "model": constant_model(tmp_path / "m.onnx", [raw(6)], names="['soy', 'grass']")}
    for call, words in (
        (lambda: edgeweed.Weeder(TABLES | {"tool": {"lane_width": 80}}), "did you mean lane_width_mm"),
        (lambda: edgeweed.Weeder(TABLES | {"odometry": {"axle_mm": 80}}), "axle_mm is not a key"),
        (lambda: edgeweed.Weeder(tmp_path / "none.toml"), "cannot read the config"),
        (lambda: armed(TABLES | {"perception": unnamed}), "no role is given for 'soy', 'grass'"),
        (lambda: weeder.add_frame(None, 5), "the frame is NoneType"),
        (lambda: weeder.add_frame(weedy().photograph(0), 5, camera=1), "there is no camera 1"),
        (lambda: weeder.add_motion(math.nan, 1), "host_s is nan"),
        (lambda: weeder.step(4), "went back"),
    ):
        with pytest.raises(InputError, match=words):
            call()


def test_each_pulse_names_its_tool_and_the_litres_are_those_of_the_pulses():
    tools = [TABLES["tool"] | keys for keys in ({"name": "a"}, {"name": "b", "behind_mm": 300, "flow_l_min": 6})]
    config, pulses = validate(Config, robot_tables(camera={"view_width_mm": 760}) | {"tool": tools}), []
    world = World(config, Field([round_plant(x_mm, 40) for x_mm in (700, 900)]), Drive(swinging(1, 1, 5, 0), 10))
    step = drive_weeder(armed(TABLES | {"tool": tools}), world, 2, each_step=lambda _, step: pulses.extend(step.pulses))
    assert {(pulse.tool, pulse.lane, pulse.output) for pulse in pulses} == {("a", 3, 3), ("b", 3, 11)}
    first, second = (min(pulse.start_host_s for pulse in pulses if pulse.tool == name) for name in "ab")
    assert second - first == pytest.approx(0.3, abs=0.006)
    wet_s = sum(pulse.end_host_s - pulse.start_host_s for pulse in pulses if pulse.tool == "b") - 2 * 0.01
    assert [tool["litres"] for tool in step.status["tools"]] == [None, pytest.approx(wet_s / 10, abs=1e-4)]
