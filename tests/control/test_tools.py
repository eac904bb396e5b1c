"""Several tools behind one camera, over round plants, with 5 mm to a pixel. Ground is complex millimetres."""

import cmath
import json
import math
import random
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from edgeweed.config.robot import Config
from edgeweed.config.services import RecordSettings
from edgeweed.control.commands import Arm, Disarm, Latch, Tune
from edgeweed.control.inputs import CameraReport, Equipment, Inputs, ModelReport
from edgeweed.control.liquid import LiquidMeter
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.records import StepRecord
from edgeweed.control.weeder import Weeder
from edgeweed.core.errors import InputError
from edgeweed.core.gate import Closure
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.orders import BoardReport, Orders
from edgeweed.core.settings import validate
from edgeweed.core.vision.doubt import Doubt
from edgeweed.core.vision.plants import Plants
from edgeweed.recording.messages import Encoder, read_closures
from edgeweed.recording.reader import Recording
from edgeweed.recording.recorder import Recorder
from edgeweed.recording.replay import Replay
from edgeweed.sim.robot import robot_tables

MODEL = Equipment(
    protected=("soy",),
    treated=("grass", "dock"),
    roles={"soy": "crop", "grass": "weed", "dock": "weed"},
    crop_share=0.1,
)
LINE = {"lanes": 8, "lane_width_mm": 80, "open_ms": 0, "close_ms": 0, "min_on_ms": 5}
SELECTIVE, BLIND = {"spare": []}, {"spare": [], "when_blind": "open"}
PIXELS = (700 + 5 * (47.5 - np.arange(96)))[:, None] + 5j * (79.5 - np.arange(160))
SOY = [("soy", complex(x_mm, 200), 30) for x_mm in range(600, 6000, 300)]
GRASS = [("grass", complex(x_mm, -40), 10) for x_mm in range(1500, 3500, 500)]
DOCK = [("dock", complex(x_mm, -200), 25) for x_mm in range(1700, 3500, 500)]
BY_SOY = ("grass", 2100 + 240j, 8)


def robot_config(*tools, board="edgeweed"):
    keys = {"perception": {"mode": "model", "model": "unused.onnx"}, "camera": {"view_width_mm": 800}}
    return validate(Config, robot_tables(**keys, board={"kind": board}) | {"tool": [LINE | tool for tool in tools]})


class Robot:
    """At 1 m/s, with its axle under the first tool. It is its own odometer."""

    epoch = 0

    def __init__(self, plants, *tools, radius_mm=math.inf, board="edgeweed"):
        self.plants, self.config, self._radius_mm = plants, robot_config(*tools, board=board), radius_mm
        self.weeder = Weeder(self.config, self, MODEL)
        self.inputs = Inputs(BoardReport(ready=True), (CameraReport(),), ModelReport(answered=frozenset([0])))
        self.is_dark = self.speed_is_lost = False
        self.tick, self.pulses, self.cancels = 0, [], 0
        self.weeder.command(Arm(), 0)

    def trouble(self, now_s):
        return "lost" if self.speed_is_lost else None

    def assume_forward(self):
        pass

    def motion_at(self, host_s):
        at, forward = self.place(1000 * host_s)
        return Motion(host_s, Pose(at.real, at.imag, cmath.phase(forward)), 1000 * host_s, 1000, 0, 1 / self._radius_mm)

    def place(self, mm):
        forward = cmath.exp(1j * mm / self._radius_mm)
        return complex(mm) if math.isinf(self._radius_mm) else 1j * self._radius_mm * (1 - forward), forward

    def drive_to(self, metres):
        while (now_s := self.tick / 50) < metres:
            if self.tick % 5 == 0:
                self.weeder.add_sighting(self._look(now_s), now_s)
            orders = self.weeder.step(now_s, self.inputs)
            if orders.cancel:
                kept = [pulse for pulse in self.pulses if pulse.start_host_s < now_s]
                self.pulses = [replace(pulse, end_host_s=min(pulse.end_host_s, now_s)) for pulse in kept]
            self.pulses += orders.pulses
            self.tick, self.cancels = self.tick + 1, self.cancels + orders.cancel
        return self.weeder.status().as_json()

    def _look(self, now_s):
        at, forward = self.place(1000 * now_s)
        found = {name: np.zeros(PIXELS.shape, bool) for name in MODEL.roles}
        for name, centre, radius_mm in self.plants:
            if abs(centre - at - 700 * forward) < 600:
                found[name] |= abs(at + forward * PIXELS - centre) < radius_mm
        plants = Plants(160, 96, found["grass"] | found["dock"], found["soy"], by_class=found)
        return plants.doubting(self.is_dark, Doubt.TOO_DARK)

    def wet(self, index):
        """Points all over the ground that a tool has wetted."""
        tool, points = self.config.tools[index], [np.array([-1e6])]
        for pulse in (pulse for pulse in self.pulses if pulse.lane in tool.outputs):
            nozzle = 1j * (tool.lane_left_mm(pulse.lane - tool.first_output) + np.linspace(-40, 40, 17))
            for at, forward in map(self.place, np.arange(1000 * pulse.start_host_s, 1000 * pulse.end_host_s, 2)):
                points.append(at + forward * (nozzle - tool.behind_mm))
        return np.concatenate(points)

    def hit(self, index):
        wet = self.wet(index)
        return [plant for plant in self.plants if abs(wet - plant[1]).min() < 4]

    def open_mm(self, output, from_m=0.0, to_m=math.inf):
        pulses = (pulse for pulse in self.pulses if pulse.lane == output)
        return 1000 * sum(max(0, min(pulse.end_host_s, to_m) - max(pulse.start_host_s, from_m)) for pulse in pulses)


class Fence:
    """A gate."""

    def __init__(self, *closures):
        self.closed, self.treated_mm = closures, defaultdict(float)

    def closures(self, tool, motion, near_mm, far_mm):
        return self.closed

    def note_treated(self, tool, motion, stretches):
        for lane, start_mm, end_mm in stretches:
            self.treated_mm[tool, lane] += end_mm - start_mm


@pytest.mark.parametrize("board", ["edgeweed", "lcus"])
def test_each_tool_treats_its_own_classes(board):
    tools = (
        {"treat": ["grass"]},
        {"treat": ["dock"], "behind_mm": 400},
        {"treat": ["crop"], "behind_mm": 900} | SELECTIVE,
    )
    robot = Robot([*SOY[:10], *GRASS, *DOCK, BY_SOY], *tools, board=board)
    status = robot.drive_to(4.6)
    assert [robot.hit(index) for index in range(3)] == [GRASS, DOCK, [*SOY[:10], BY_SOY]]
    assert [(tool["treat"], tool["spare"]) for tool in status["tools"]] == [
        (["grass"], ["soy"]),
        (["dock"], ["soy"]),
        (["soy"], []),
    ]
    assert (status["protected"], len(status["lanes"]), status["tools"][1]["lanes"][0]["output"]) == ([], 24, 8)
    for index, tool in enumerate(status["tools"]):
        sprayed_m2 = sum(map(robot.open_mm, robot.config.tools[index].outputs)) * 80 / 1e6
        assert tool["ground_m2"]["treated"] == pytest.approx(sprayed_m2, rel=0.05)


def test_a_selective_tool_reaches_the_weed_by_the_crop_and_a_spared_weed_is_kept_dry():
    beside_dock = ("grass", DOCK[0][1] + 40, 8)
    robot = Robot([*SOY, *GRASS, *DOCK, BY_SOY, beside_dock], SELECTIVE, {"spare": ["crop", "dock"]})
    robot.drive_to(3.6)
    assert [plant for plant in robot.hit(0) if plant[0] != "soy"] == [*GRASS, *DOCK, BY_SOY, beside_dock]
    assert robot.hit(1) == GRASS


def test_the_crop_watch_holds_only_the_tool_that_spares_crop():
    status = (robot := Robot([*SOY[:2], *GRASS, *DOCK], {"name": "strict"}, SELECTIVE)).drive_to(3.6)
    assert [tool["held"] for tool in status["tools"]] == ["too little crop", None]
    assert (status["held"], status["working"], robot.cancels) == (None, "some", 0)
    assert robot.hit(1) == GRASS + DOCK
    assert "does not hold tool2" in status["troubles"]["crop"]
    assert "crop" not in Robot(GRASS, SELECTIVE).drive_to(2)["troubles"]


def test_only_plants_over_the_size_are_treated():
    robot = Robot(SOY + GRASS + DOCK, {"min_plant_mm2": 1500}, {"min_plant_mm2": 250}, {"min_plant_mm2": 2400})
    robot.drive_to(3.6)
    assert [robot.hit(index) for index in range(3)] == [DOCK, GRASS + DOCK, []]


@pytest.mark.parametrize("radius_mm", [5000, -5000])
def test_a_tool_far_behind_follows_its_own_arc_in_a_bend(radius_mm):
    """It swings out by 140 mm, which is nearly two lanes."""
    robot = Robot([], {}, {"behind_mm": 1200}, radius_mm=radius_mm)
    for mm in range(900, 3000, 300):
        at, forward = robot.place(mm)
        outward = -1j * forward * np.sign(radius_mm)
        robot.plants += [("soy", at + 170 * outward, 30), ("grass", at + 20 * outward + 100 * forward, 8)]
    robot.drive_to(4.4)
    assert robot.hit(0) == robot.hit(1) == robot.plants[1::2]
    assert min(abs(robot.wet(1) - centre).min() for _, centre, _ in robot.plants[::2]) > 30 + 19


def test_a_blind_tool_sprays_what_was_not_seen_and_says_so():
    status = (robot := Robot(SOY, SELECTIVE, BLIND | {"name": "blind"})).drive_to(1.5)
    assert (status["working"], status["troubles"]) == ("all", {})
    robot.is_dark = True
    status = robot.drive_to(3.5)
    assert [tool["working"] for tool in status["tools"]] == ["none", "all"]
    assert list(status["troubles"]) == ["blind spraying, blind"]
    assert [robot.open_mm(output, 2.5, 3.5) for output in range(16)] == pytest.approx([0] * 8 + [1000] * 8)
    assert robot.open_mm(8, 0.6, 2.2) == 0
    assert 1 < status["tools"][1]["blind_m2"] == pytest.approx(status["tools"][1]["ground_m2"]["treated"], rel=0.02)


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        (lambda robot: robot.weeder.command(Disarm(), 1), "disarmed"),
        (lambda robot: robot.weeder.command(Latch(Cause(Reason.BOARD_FAULT)), 1), "disarmed"),
        (lambda robot: setattr(robot, "speed_is_lost", True), "speed unknown"),
        (lambda robot: setattr(robot, "inputs", replace(robot.inputs, speed_doubted=True)), "unseen"),
        (
            lambda robot: robot.weeder.gates.append(Fence(Closure("no position", 0, 7, -math.inf, math.inf))),
            "no position",
        ),
    ],
)
def test_blind_spraying_overrides_nothing_else(stop, reason):
    (robot := Robot([], BLIND)).is_dark = True
    robot.drive_to(1)
    stop(robot)
    status = robot.drive_to(1.5)
    assert robot.open_mm(3, 0.5, 1) == pytest.approx(500)
    assert sum(robot.open_mm(output, 1.15 if reason == "unseen" else 1) for output in range(8)) == 0
    assert {lane["closed_by"] for lane in status["lanes"]} == {reason}


def test_a_gate_closes_its_stretch_which_is_counted_and_is_no_saving():
    (robot := Robot([], BLIND)).is_dark = True
    robot.weeder.gates.append(fence := Fence(Closure("no-spray zone", 2, 3, 1000, 1500)))
    assert [lane["closed_by"] for lane in robot.drive_to(1.2)["lanes"]][1:5] == [None, *["no-spray zone"] * 2, None]
    status = robot.drive_to(2)
    assert [robot.open_mm(lane, 1, 1.5) for lane in range(1, 5)] == pytest.approx([500, 0, 0, 500])
    assert robot.open_mm(2, 0.5, 2) > 990
    assert (status["ground_m2"]["no-spray zone"], status["saved_share"]) == (pytest.approx(0.08, abs=1e-3), 0)
    assert fence.treated_mm[0, 1] - fence.treated_mm[0, 2] == pytest.approx(500, abs=5)


def test_a_tool_that_is_stopped_alone_costs_the_other_only_a_moment():
    (robot := Robot([], BLIND, BLIND)).is_dark = True
    robot.drive_to(1)
    robot.weeder.retune(robot.config.with_tool(0, min_speed_m_s=2.0))
    assert [tool["held"] for tool in robot.drive_to(2)["tools"]] == ["too slow", None]
    assert (robot.cancels, robot.open_mm(0, 1)) == (1, 0)
    assert robot.open_mm(8, 1, 2) > 930


@pytest.mark.parametrize("board", ["edgeweed", "lcus"])
def test_cancels_for_one_tool_never_put_another_on_crop_or_twice_on_one_weed(board):
    sprayer, hoe = {"treat": ["grass"]}, {"kind": "hoe", "open_ms": 30, "close_ms": 30}
    robot = Robot([*SOY, *GRASS], BLIND, sprayer, hoe, board=board)
    look, chance = robot.weeder.tools[0].look, random.Random(0)
    robot.weeder.tools[0].look = lambda *given: look(*given) or chance.random() < 0.1
    robot.drive_to(3.2)
    assert robot.cancels > 10
    for _, centre, radius_mm in SOY:
        at_m, half_m = centre.real / 1000, radius_mm / 1000
        assert robot.open_mm(8 + 1, at_m - half_m, at_m + half_m) == 0
        assert robot.open_mm(16 + 1, at_m - half_m - 0.03, at_m + half_m) == 0
    assert robot.open_mm(16 + 1, 1, 3) > 200
    assert 0 < robot.open_mm(8 + 4, 1, 3.2) <= 4 * 60


def test_a_class_that_the_model_lacks_is_refused_at_the_start():
    with pytest.raises(InputError, match="no class 'docks'; did you mean dock"):
        Robot([], {"treat": ["docks"]})


def test_litres_follow_the_boards_edges_even_where_a_report_is_lost():
    meter = LiquidMeter(robot_config({}, {"open_ms": 20, "close_ms": 10}).tools[1], flow_l_min=60)
    meter.hear(BoardReport(switched=[(1.0, 8, True), (1.0, 0, True), (1.11, 8, False), (1.2, 0, False)]), 1.2)
    assert meter.litres == pytest.approx(0.1)
    meter.hear(BoardReport(switched=[(2.0, 9, True)], open_lanes=[9]), 2.0)
    meter.hear(BoardReport(open_lanes=[9]), 12.01)
    assert meter.litres > 9.5
    meter.hear(BoardReport(), 60.0)
    assert meter.litres == pytest.approx(10.1)


def test_a_recorded_closure_keeps_its_endless_ends_in_plain_json():
    closures = (Closure("section off", 0, 3, -math.inf, math.inf), Closure("section off", 4, 4, -math.inf, 12.5))
    step = StepRecord(0.0, True, 0, None, True, None, None, Orders(), closures=((), closures))
    _, values = next(Encoder(0).messages(step, 0.0))
    assert read_closures(json.loads(json.dumps(values, allow_nan=False))) == {1: list(closures)}


def test_several_tools_with_a_gate_and_tuning_replay_exactly(tmp_path):
    tools = {"treat": ["grass"]}, {"name": "big", "treat": ["dock"], "behind_mm": 300, "min_plant_mm2": 900}, BLIND
    robot = Robot(SOY + GRASS + DOCK, *tools)
    recorder = Recorder(robot.config, RecordSettings(folder=str(tmp_path)), MODEL, False, lambda: robot.tick / 50)
    robot.weeder.journal = recorder.note
    robot.weeder.command(Disarm(), 0)
    robot.weeder.command(Arm(), 0)
    robot.weeder.gates.append(Fence(Closure("outside the field", 0, 4, 2400, math.inf)))
    robot.drive_to(2)
    assert robot.weeder.command(Tune({"big.margin_mm": 40}), 2) is None
    robot.is_dark = True
    robot.drive_to(3.2)
    robot.inputs = replace(robot.inputs, speed_doubted=True)
    status = robot.drive_to(3.6)
    recorder.catch_up(last=True)
    result = Replay(Recording(tmp_path)).run()
    assert result["exact"]
    assert result["replayed"] == result["recorded"]
    assert [tool["ground_m2"] for tool in result["replayed"]["tools"]] == [
        tool["ground_m2"] for tool in status["tools"]
    ]
    assert all(tool["pulses"] for tool in result["replayed"]["tools"])
    with pytest.raises(InputError, match="did not keep 'soy' apart"):
        Replay(Recording(tmp_path), robot.config.with_tool(0, spare=("soy",))).run()
    with pytest.raises(InputError, match="cannot be replayed with other lanes"):
        Replay(Recording(tmp_path), robot.config.with_tool(0, lanes=4)).run()


@pytest.mark.parametrize("seed", range(4))
def test_no_pulse_of_two_tools_on_one_slow_wire_enters_a_closure(seed):
    random = np.random.default_rng(seed)
    (robot := Robot([], BLIND, BLIND | {"behind_mm": 250}, board="lcus")).is_dark = True
    closures = [
        Closure(
            "outside the field", *sorted(random.integers(8, size=2).tolist()), at_mm, at_mm + random.uniform(1, 200)
        )
        for at_mm in random.uniform(0, 2000, 8).tolist()
    ]
    robot.weeder.gates.append(Fence(*closures))
    robot.drive_to(2.2)
    for _, first, last, start_mm, end_mm in closures:
        outputs = [first_output + lane for first_output in (0, 8) for lane in range(first, last + 1)]
        assert not any(robot.open_mm(output, start_mm / 1000, end_mm / 1000) for output in outputs)
    assert min(map(robot.open_mm, range(16))) > 500
