"""A `Weeder` at 1 m/s over a painted field, with 10 mm to a pixel. So a second is a metre."""

import logging

import numpy as np
import pytest

from edgeweed.config.robot import Config
from edgeweed.control.commands import Arm, Disarm, Tune
from edgeweed.control.inputs import CameraReport, Equipment, Inputs, ModelReport
from edgeweed.control.weeder import Weeder
from edgeweed.core.orders import BoardReport
from edgeweed.core.settings import validate
from edgeweed.core.vision.plants import Plants
from edgeweed.odometry.estimation.odometer import FixedOdometer
from edgeweed.runtime.watchers.run_log import RunLog
from edgeweed.sim.robot import robot_tables

CROP, WEED, DOUBTED = 1, 2, 4
MODEL = {"mode": "model", "model": "unused.onnx"}
PEANUT = Equipment(protected=("crop",), treated=("weed",), crop_share=0.8)
ROW_LANE, WEED_LANE = 2, 5


def rows_of_crop():
    """What the model makes of 30 m of ground. Crop is 0.8 of the plants."""
    field = np.zeros((3000, 70), np.uint8)
    along = np.arange(len(field)) % 25
    field[along < 8, 19:27] = CROP
    field[(along >= 12) & (along < 16), 45:49] = WEED
    return field


def turn_crop_to(label, field, from_m, to_m=30):
    part = field[round(100 * from_m) : round(100 * to_m)]
    part[part == CROP] = label
    return field


class Robot:
    def __init__(self, *fields, equipment=PEANUT, perception=MODEL, view_mm=700, kind="spray"):
        """Each field has a camera, and 8 lanes."""
        tool = {"kind": kind, "lanes": 8 * len(fields)}
        tables = robot_tables(perception=perception, camera={"view_width_mm": view_mm}, tool=tool)
        places_mm = 320 * (len(fields) - 1) - 640 * np.arange(len(fields))
        tables["camera"] = [tables["camera"][0] | {"left_mm": float(left_mm)} for left_mm in places_mm]
        self.weeder = Weeder(validate(Config, tables), FixedOdometer(1, 0), equipment)
        self._fields, self._tick, self._pulses = fields, 0, []
        model = ModelReport(answered=frozenset(range(len(fields))))
        self._inputs = Inputs(BoardReport(ready=True), (CameraReport(),) * len(fields), model)
        self.weeder.command(Arm(), 0)

    def drive_to(self, metres):
        for tick in range(self._tick, round(100 * metres), 2):
            for camera, field in enumerate(self._fields if tick % 10 == 0 else ()):
                view = field[tick + 46 : tick + 94][::-1]
                plants = Plants(70, 48, view == WEED, view & CROP > 0, seen=view < DOUBTED)
                self.weeder.add_sighting(plants, tick / 100, camera)
            self._pulses += self.weeder.step(tick / 100, self._inputs).pulses
        self._tick = round(100 * metres)
        return self.weeder.status().as_json()

    def shots_m(self, lane):
        return np.array([pulse.start_host_s for pulse in self._pulses if pulse.lane == lane])

    def weeds_shot(self, from_m, to_m, lane=WEED_LANE):
        """Of the 4 in each metre."""
        return len({at_m // 0.25 for at_m in self.shots_m(lane) if from_m <= at_m < to_m})


def test_nothing_is_treated_until_crop_is_seen_and_a_stray_pixel_is_none():
    field = turn_crop_to(0, rows_of_crop(), 0, 4)
    field[::30, 5] = CROP
    status = (robot := Robot(field)).drive_to(3)
    assert (status["held"], status["working"], status["fault"]) == ("waiting for crop", "none", None)
    assert "check that the model is for this crop" in status["troubles"]["crop"]
    robot.drive_to(7)
    assert (robot.weeds_shot(0, 4), robot.weeds_shot(5, 7)) == (0, 8)


@pytest.mark.parametrize(
    ("perception", "equipment"), [({"mode": "green"}, Equipment()), (MODEL, Equipment(treated=("weed",)))]
)
def test_a_robot_that_spares_no_crop_waits_for_none(perception, equipment):
    robot = Robot(turn_crop_to(0, rows_of_crop(), 0), equipment=equipment, perception=perception)
    assert robot.drive_to(3)["working"] == "all"
    assert robot.weeds_shot(1, 3) == 8


def test_crop_that_is_taken_for_weed_is_not_sprayed_then_or_later_and_work_resumes():
    robot = Robot(turn_crop_to(WEED, rows_of_crop(), 4, 8))
    status = robot.drive_to(6)
    assert (status["state"], status["held"], status["working"]) == ("armed", "too little crop", "none")
    assert "than the 80% expected" in status["troubles"]["crop"]
    assert robot.drive_to(11)["troubles"] == {}
    assert robot.weeds_shot(0, 11, ROW_LANE) == 0
    assert (robot.weeds_shot(1, 3), robot.weeds_shot(9, 11)) == (8, 8)


def test_another_crop_that_the_model_finds_a_little_of_is_never_treated():
    field = rows_of_crop()
    field[:, 20:27] *= WEED
    robot = Robot(field)
    assert robot.drive_to(5)["held"] == "too little crop"
    assert robot.weeder.status().pulses == 0


def test_crop_in_a_doubted_part_of_the_picture_vouches_for_nothing():
    field = turn_crop_to(WEED, rows_of_crop(), 0)
    field[:, :12] = CROP | DOUBTED
    assert Robot(field).drive_to(3)["held"] == "too little crop"


def test_a_field_that_is_weedier_than_the_training_photos_is_worked_once_the_config_says_so():
    field = rows_of_crop()
    field[:, 44:50] = WEED
    assert Robot(field).drive_to(2)["held"] == "too little crop"
    assert Robot(field, perception=MODEL | {"crop_share": 0.3}).drive_to(2)["working"] == "all"


def test_a_model_that_states_no_share_is_held_to_what_it_has_found_until_it_is_armed_again():
    field = rows_of_crop()
    field[400:, 21:27] *= WEED
    robot = Robot(field, equipment=Equipment(protected=("crop",)))
    assert robot.drive_to(7)["held"] == "too little crop"
    robot.weeder.command(Disarm(), 7)
    robot.weeder.command(Arm(), 7)
    assert robot.drive_to(9)["working"] == "all"


def test_a_weedy_patch_is_worked_while_the_crop_still_stands():
    field = rows_of_crop()
    field[400:700, 36:68] = WEED
    (robot := Robot(field)).drive_to(8)
    assert "too little crop" not in robot.weeder.status().closed_s


def test_a_gap_in_the_row_is_worked_and_a_headland_is_not_and_neither_is_a_fault():
    robot = Robot(turn_crop_to(0, turn_crop_to(0, rows_of_crop(), 3, 4), 7, 14))
    assert robot.drive_to(17)["fault"] is None
    assert (robot.weeds_shot(1, 7), robot.weeds_shot(9, 14), robot.weeds_shot(15, 17)) == (24, 0, 8)


def test_a_camera_between_the_rows_works_on_the_word_of_the_others():
    robot = Robot(rows_of_crop(), turn_crop_to(0, rows_of_crop(), 0))
    assert robot.drive_to(5)["working"] == "all"
    assert robot.weeds_shot(1, 5, 8 + WEED_LANE) == 16


def test_one_camera_that_loses_the_crop_closes_its_own_lanes():
    robot = Robot(rows_of_crop(), turn_crop_to(WEED, rows_of_crop(), 4))
    status = robot.drive_to(8)
    assert [lane["closed_by"] for lane in status["lanes"]] == [None] * 8 + ["too little crop"] * 8
    assert list(status["troubles"]) == ["crop, camera 2"]
    assert (robot.weeds_shot(0, 8, 8 + ROW_LANE), robot.weeds_shot(6, 8)) == (0, 8)


@pytest.mark.parametrize(
    ("perception", "view_mm", "buffer_mm", "closed"),
    [(MODEL, 640, 20, [0, 7]), (MODEL, 680, 20, []), (MODEL, 680, 40, [0, 7]), ({"mode": "green"}, 640, 20, [])],
)
def test_a_lane_opens_only_if_the_buffer_beside_it_is_in_view(caplog, perception, view_mm, buffer_mm, closed):
    field = rows_of_crop()
    field[np.arange(len(field)) % 100 // 4 == 4] = WEED
    robot = Robot(field, perception=perception, view_mm=view_mm)
    robot.weeder.command(Tune({"crop_buffer_mm": buffer_mm}), 0)
    lanes = robot.drive_to(3)["lanes"]
    assert [lane for lane in range(8) if not len(robot.shots_m(lane))] == closed
    assert [index for index, lane in enumerate(lanes) if lane["closed_by"] == "out of view"] == closed
    RunLog()(robot.weeder.status())
    assert (f"until the view is {640 + 2 * buffer_mm} mm wide" in caplog.text) == bool(closed)


def test_treating_the_models_own_crop_is_said_loudly(caplog):
    robot = Robot(rows_of_crop(), equipment=Equipment(treated=("soy", "grass"), crop_treated=("soy",)))
    assert robot.drive_to(0.1)["crop_treated"] == ["soy"]
    RunLog()(robot.weeder.status())
    (warning,) = (record.message for record in caplog.records if record.levelno == logging.WARNING)
    assert "CROP WILL BE TREATED: 'soy'" in warning


def test_a_hoe_is_lifted_before_it_reaches_crop_that_the_model_takes_for_soil():
    field = rows_of_crop()
    field[300:500] = 0
    status = (robot := Robot(field, kind="hoe")).drive_to(4)
    assert (status["held"], "a hoe may cut" in status["troubles"]["crop"]) == ("crop missing", True)
    assert robot.drive_to(7)["held"] is None
    shots_m = robot.shots_m(ROW_LANE)
    assert shots_m.min() < 2
    assert not ((shots_m > 3.05) & (shots_m < 5)).any()
    assert shots_m.max() > 6


def test_a_hoe_is_lifted_in_time_when_the_crop_is_lost_just_after_arming():
    field = rows_of_crop()
    field[120:] = 0
    assert (robot := Robot(field, kind="hoe")).drive_to(3)["held"] == "crop missing"
    assert robot.shots_m(ROW_LANE).max() < 1.25


def test_a_hoe_works_on_past_one_missing_plant_and_beside_a_camera_between_the_rows():
    between = np.zeros_like(row := turn_crop_to(0, rows_of_crop(), 3, 3.25))
    between[100:104, 2:6] = CROP
    (robot := Robot(row, between, kind="hoe")).drive_to(1.5)
    for metres in np.arange(1.7, 5, 0.2):
        assert "crop missing" not in {lane["closed_by"] for lane in robot.drive_to(metres)["lanes"]}
