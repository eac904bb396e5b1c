"""Several cameras and bands, through the real control step in virtual time."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeweed.cameras.camera import Picture
from edgeweed.cameras.playback import Playback
from edgeweed.config.robot import Config
from edgeweed.control.band_hints import VOTES, BandHistory
from edgeweed.control.commands import Arm, Disarm
from edgeweed.control.inputs import Equipment
from edgeweed.control.sight_watch import WAIT_FOR_CAMERAS_S
from edgeweed.control.weeder import Weeder
from edgeweed.core.errors import ModelOutputError
from edgeweed.core.mailbox import LatestMailbox
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.orders import BoardReport
from edgeweed.core.settings import validate
from edgeweed.core.vision.band import make_bands
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.band_hint import is_sharp_enough
from edgeweed.ground.view import View, make_view
from edgeweed.odometry.sources.kinds import speed_source
from edgeweed.runtime.cycle import ControlCycle
from edgeweed.runtime.inputs.speed import SpeedInput
from edgeweed.sim.detectors import StandIn
from edgeweed.sim.robot import robot_tables
from tests.ground.test_view import calibration, camera

BANDS = make_bands(384, 32)
VIEW = View(640, 480, 700)
IMAGE = np.full((12, 16, 3), 100, np.uint8)
ALL_WEED = np.ones((96, 128), bool)


class Boom(StandIn):
    """Cameras side by side, each over four lanes of nothing but weed. It is its own detector, and its own valves."""

    def __init__(self, cameras=1, speed_m_s=2.0, fps=60, ahead_mm=700, tilt_deg=None, **perception):
        tables = robot_tables(
            odometry={"source": "fixed", "speed_m_s": speed_m_s},
            tool={"lanes": 4 * cameras, "lane_width_mm": 160},
            board={"kind": "none"},
            perception=perception,
        )
        places = [{"left_mm": 320 * (cameras - 1) - 640 * index, "ahead_mm": ahead_mm} for index in range(cameras)]
        if tilt_deg:
            tables["camera"] = [{"source": "tilted", "calibration": calibration(tilt_deg)}]
        config = validate(Config, tables | {"camera": [tables["camera"][0] | place for place in places]})
        self.now_s, self.period_s, self.failing, self.looks, self.compiled_armed = 0.0, 1 / fps, False, [], []
        speed = SpeedInput(speed_source(config, 0.0), config.odometry, config.board)
        weeder = Weeder(config, speed.source.odometer, Equipment())
        self.cycle = ControlCycle(weeder, [Playback("", iter(()))] * cameras, self, speed, lambda: self.now_s)
        self.cycle.submit(Arm())

    @property
    def armed(self):
        return self.cycle.status.state == "armed"

    def prepare(self, frame):
        self.compiled_armed.append(self.armed)
        return BANDS

    def detect(self, frame, band):
        if self.failing:
            raise ModelOutputError("NaN")
        self.looks.append(band)
        whole = Plants(*frame.image.shape[1::-1], ALL_WEED, ~ALL_WEED)
        return whole.in_rows(band.rows) if band else whole

    def poll(self):
        return BoardReport(ready=True)

    def send(self, orders):
        self.fired |= {pulse.lane for pulse in orders.pulses}

    def drive(self, seconds, lost=(), image=IMAGE):
        """Returns the lanes that were fired."""
        cycle, self.fired = self.cycle, set()
        for _ in range(round(seconds / self.period_s)):
            self.now_s += self.period_s
            for capture in cycle.captures:
                capture.accept(Picture(image * (capture.index not in lost), self.now_s - 0.01), self.now_s)
            while frame := cycle.frames.take(0):
                cycle.perception.perceive(frame)
            cycle.run_once(self)
        return self.fired

    def unseen_m2(self):
        return self.cycle.status.ground_m2["unseen"]


def test_cameras_take_turns_however_fast_one_is():
    frames, served = LatestMailbox(), []
    for turn in range(6):
        for index in (0, 0, 1, 0, 2):
            frames.put((index, turn), index)
        served.append(frames.take(0))
    assert served == [(turn % 3, turn) for turn in range(6)]


def test_a_lost_camera_closes_only_its_lanes_and_comes_back():
    boom = Boom(cameras=3, fps=30)
    assert boom.drive(1) == set(range(12))
    boom.drive(0.7, lost={1})
    fired = boom.drive(0.7, lost={1})
    assert {0, 1, 2, 9, 10, 11} <= fired
    assert not fired & {4, 5, 6, 7}
    shown = boom.cycle.status.as_json()
    assert (shown["working"], [lane["closed_by"] for lane in shown["lanes"][4:8]]) == ("some", ["camera lost"] * 4)
    assert boom.armed
    assert boom.drive(1) == set(range(12))


def test_arming_waits_a_while_for_a_camera_that_is_missing_and_for_ever_for_the_last():
    boom = Boom(cameras=2, fps=10, speed_m_s=0.5)
    boom.drive(2 * WAIT_FOR_CAMERAS_S, lost={0, 1})
    boom.drive(WAIT_FOR_CAMERAS_S - 0.2, lost={1})
    assert not boom.armed
    boom.drive(0.6, lost={1})
    assert boom.armed


def test_bands_are_the_default_and_leave_no_ground_unseen_when_frames_are_lost():
    boom = Boom()
    boom.drive(0.6)
    unseen_m2 = boom.unseen_m2()  # between the tool and the camera, at the start
    assert boom.looks[:VOTES] == [None] * VOTES
    assert set(boom.looks[VOTES + 1 :]) == {BANDS[0]}
    for frames_lost in (1, 3, 11):
        boom.drive(frames_lost / 60, lost={0})
        boom.drive(0.2)
        boom.failing = True
        boom.drive(frames_lost / 60)
        boom.failing = False
        boom.drive(0.2)
    boom.drive(0.5)
    assert set(boom.looks[VOTES + 1 :]) == {*BANDS, None}
    assert boom.looks[-1] == BANDS[0]
    assert boom.unseen_m2() == unseen_m2


@pytest.mark.parametrize("keys", [{"bands": False}, {"speed_m_s": 0.01}, {"fps": 10}, {"ahead_mm": 20, "speed_m_s": 3}])
def test_whole_frames_when_told_so_at_rest_at_a_low_rate_and_with_no_time_to_spare(keys):
    boom = Boom(**keys)
    boom.drive(0.8)
    assert set(boom.looks) == {None}


def test_compiling_waits_until_the_tool_is_disarmed():
    boom = Boom()
    boom.drive(0.2)
    boom.looks.clear()
    boom.drive(0.2, image=np.full((24, 32, 3), 100, np.uint8))
    assert (boom.compiled_armed, set(boom.looks)) == ([False], {None})
    boom.cycle.submit(Disarm())
    boom.drive(1 / 60)

    def compile_for_long(frame):
        boom.cycle.submit(Arm())
        for seconds in (0.1, 20):
            boom.now_s += seconds
            boom.cycle.run_once(boom)
        boom.looks.append(boom.cycle.status.state)
        return BANDS

    boom.prepare = compile_for_long
    boom.drive(0.2, image=np.full((24, 32, 3), 100, np.uint8))
    assert "arming" in boom.looks  # a long compile is no hang, and nothing arms meanwhile
    assert (boom.looks[-1], boom.armed) == (BANDS[0], True)


def choices(motions, wiped_at=None):
    history = BandHistory()
    for index, motion in enumerate(motions):
        if index == wiped_at:
            history.forget()
        band = history.hint(VIEW, motion, math.inf).choose(BANDS, motion.host_s)
        history.add(motion, VIEW, band is None)
        yield band


def along(steps_mm, radius_mm=math.inf):
    places_mm = np.cumsum(steps_mm).tolist()
    return [
        Motion(index / 60, Pose(at_mm, 0, at_mm / radius_mm), at_mm, step_mm * 60)
        for index, (at_mm, step_mm) in enumerate(zip(places_mm, steps_mm, strict=True))
    ]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([-20, 0, 2, 9, 20, 33, 34, 50, 70, 140]), st.integers(1, 9)), max_size=12))
def test_each_spot_gets_three_votes_however_the_robot_moves(stretches):
    steps_mm = [10] + [step_mm for step_mm, frames in stretches for _ in range(frames)] + [30] * 50
    motions = along(steps_mm)
    spots_mm = np.arange(VIEW.far_mm, motions[-1].travelled_mm + VIEW.ahead_mm, 3.0)
    votes = np.zeros(len(spots_mm))
    for motion, band in zip(motions, choices(motions), strict=True):
        far_mm, near_mm = (motion.travelled_mm + VIEW.ahead_mm_at(share) for share in (band.rows if band else (0, 1)))
        votes += (near_mm <= spots_mm) & (spots_mm <= far_mm)
    assert (votes >= VOTES).all()


def test_a_turn_takes_whole_frames_as_often_as_it_is_sharp():
    wholes = {radius_m: Counter(choices(along([33] * 100, radius_m * 1000)))[None] for radius_m in (3, -3, 50, 1e6)}
    assert (wholes[3], wholes[-3], wholes[1e6]) == (100, 100, VOTES)
    assert 10 < wholes[50] < 20


def test_a_wiped_map_is_filled_from_whole_frames():
    assert list(choices(along([33] * 10), wiped_at=5)) == ([None] * VOTES + [BANDS[0]] * 2) * 2


def test_a_tilted_camera_gets_bands_unless_its_far_end_is_too_coarse():
    boom, image = Boom(tilt_deg=20), np.full((480, 640, 3), 100, np.uint8)
    boom.drive(0.6, image=image)
    unseen_m2 = boom.unseen_m2()
    assert boom.drive(0.5, image=image) == set(range(4))
    assert (boom.looks[-1], boom.unseen_m2()) == (BANDS[0], unseen_m2)
    views = [make_view(camera(calibration=calibration(tilt_deg)), 640, 480) for tilt_deg in (15, 35)]
    assert [is_sharp_enough(BANDS[0], view) for view in views] == [True, False]
