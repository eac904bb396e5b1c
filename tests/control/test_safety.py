"""The state machine, through the real control cycle, bridge and board protocol, in virtual time."""

import math
from dataclasses import replace

import pytest

from edgeweed.control.commands import Arm, Disarm, StartLaneTest
from edgeweed.control.reasons import WORDS, Cause, Reason
from edgeweed.rigs.breakable import virtual_robot
from edgeweed.rigs.faults import CASES, title
from tests.control.strip import LANE, openings, press, refusal, spraying


@pytest.mark.parametrize("pressed_s", [0.001, 1.0])
@pytest.mark.parametrize("earlier", ["nothing", "a press", "a lost heartbeat"])
def test_a_press_of_the_emergency_stop_ends_a_request_to_arm(pressed_s, earlier):
    run = spraying()
    run.run_until(3)
    if earlier == "a press":  # the board still holds that fault, and so would report no new one
        press(run, 0.1)
    run.bridge.frozen = run.control_frozen = earlier == "a lost heartbeat"
    run.run_until(3.4)
    run.bridge.frozen = False
    run.run_until(3.45)
    run.control_frozen, run.receiver_silent = False, True
    run.cycle.submit(Disarm())
    run.run_until(5)
    assert (refusal(run, Arm()), run.status.state) == (None, "arming")
    press(run, pressed_s)
    run.receiver_silent = False
    run.run_until(9)
    assert (run.status.state, run.status.fault, openings(run, 4)) == ("fault", Cause(Reason.EMERGENCY_STOP), [])
    assert refusal(run, Arm()) is None
    run.run_until(10)
    assert run.board.open_lanes == {LANE}


@pytest.mark.parametrize("from_s", [0, 2])
def test_a_pressed_stop_shows_while_disarmed_and_refuses_all_that_opens_a_valve(from_s):
    run = spraying(m_s=0, arm=False)
    run.run_until(from_s)
    run.board.set_estop(True, from_s)
    run.run_until(3)
    shown = run.status.as_json()
    assert (shown["state"], shown["emergency_stop"], list(shown["troubles"])) == ("disarmed", True, ["emergency stop"])
    assert [refusal(run, command) for command in (Arm(), StartLaneTest())] == [Reason.EMERGENCY_STOP] * 2
    run.board.set_estop(False, run.now_s)
    run.run_until(3.3)
    assert (run.status.as_json()["emergency_stop"], run.status.state, openings(run)) == (False, "disarmed", [])


@pytest.mark.parametrize("kind", [Arm, StartLaneTest])
def test_a_delayed_command_does_not_outlive_a_later_stop_or_its_own_time(kind):
    run = spraying(m_s=0, arm=False)
    run.run_until(2)
    for stop in (lambda: run.cycle.submit(Disarm()), lambda: press(run, 0.01)):
        delayed = kind(stops_seen=run.status.stops)
        stop()
        run.run_until(run.now_s + 0.3)
        assert refusal(run, delayed) == Reason.OVERTAKEN
    assert refusal(run, kind(expires_host_s=run.now_s - 0.001)) == Reason.EXPIRED
    assert run.status.state == "disarmed"
    assert refusal(run, kind(run.now_s + 0.1, run.status.stops)) is None


def test_an_arm_that_waited_behind_a_frozen_control_thread_does_not_clear_the_fault():
    run = spraying()
    run.run_until(3)
    run.control_frozen = True
    run.cycle.submit(Arm())
    run.run_until(4)
    run.control_frozen = False
    run.run_until(5)
    assert (run.status.state, openings(run, 3)) == ("fault", [])


@pytest.mark.parametrize(
    ("commands", "at_s"), [([Arm()], 7), ([Disarm(), Arm()], 7), ([Arm()], 4.5)], ids=["again", "anew", "at the stop"]
)
def test_arming_while_reversing_fires_nothing_in_reverse(commands, at_s):
    run = spraying()
    for when_s, m_s in ((3, 0), (5, -1), (7.5, 0), (9, -1)):
        run.world.drive.steer(when_s, m_s)
    run.run_until(at_s)
    for command in commands:
        run.cycle.submit(command)
    run.run_until(8.7)
    run.cycle.submit(Arm())  # in a pause of the reversing
    run.run_until(12)
    assert (run.status.state, run.status.held, openings(run, 4)) == ("armed", Reason.REVERSING, [])
    assert not run.board.open_lanes


def test_a_robot_that_was_wrongly_taken_to_reverse_is_put_right_at_a_stop():
    run = spraying(m_s=-1)
    run.world.drive.steer(3, 1)
    run.world.drive.steer(6, 0)
    run.run_until(6)
    assert run.status.held == Reason.REVERSING
    run.run_until(7.5)
    assert [refusal(run, command) for command in (Disarm(), Arm())] == [None, None]
    run.world.drive.steer(8, 1)
    run.run_until(11)
    assert run.board.open_lanes == {LANE}


@pytest.mark.parametrize("when", ["on its first frame", "after a NaN frame", "in mid-run"])
def test_a_hung_model_is_a_fault_whenever_it_hangs(when):
    run, hang_s = spraying(), 0 if when == "on its first frame" else 3.05
    run.run_until(max(0, hang_s - 0.1))
    run.detector.nan_frames = when == "after a NaN frame"
    run.run_until(hang_s)
    run.stall_s = math.inf
    run.run_until(hang_s + 4.9)
    assert (run.status.fault, "slow" in run.status.troubles["model"]) == (None, True)
    run.run_until(hang_s + 5.2)
    assert (str(run.status.fault), run.status.model_hung) == ("the model has not answered for 5 s", True)


def test_bad_outputs_are_a_fault_only_after_a_second_of_nothing_else():
    run = spraying()
    for at_s, frames, fault in ((3, 9, None), (5, 9, None), (7, 12, Cause(Reason.MODEL_OUTPUT, "the model gave NaN"))):
        run.run_until(at_s)
        run.detector.nan_frames = frames
        run.run_until(at_s + 1.5)
        assert run.status.fault == fault


def test_the_lane_test_opens_each_lane_in_turn_and_keeps_a_latched_fault():
    run = spraying(m_s=0)
    run.run_until(2)
    assert refusal(run, StartLaneTest()) == Reason.NOT_DISARMED
    press(run, 0.1)
    run.run_until(3)
    assert (refusal(run, StartLaneTest()), run.status.state, refusal(run, Arm())) == (None, "testing", Reason.TESTING)
    run.run_until(8)
    assert [switch[1:] for switch in run.board.switches] == [(lane, on) for lane in range(8) for on in (True, False)]
    assert (run.status.state, run.status.lane_test.failure) == ("fault", None)


@pytest.mark.parametrize("silent_from_s", [0, 1.5])
def test_the_lane_test_needs_a_configured_speed_sensor_to_work(silent_from_s):
    run = spraying(m_s=0, arm=False)
    run.run_until(silent_from_s)
    run.receiver_silent = True
    run.run_until(3)
    assert refusal(run, StartLaneTest()) == Reason.SPEED_SENSOR_FAILED
    assumed = spraying(arm=False, odometry={"source": "fixed", "speed_m_s": 1})
    assumed.run_until(3)
    assert refusal(assumed, StartLaneTest()) is None


@pytest.mark.parametrize(
    ("upset", "reason"),
    [
        (lambda run: run.world.drive.steer(run.now_s, -1), Reason.MOVING),
        (lambda run: setattr(run, "receiver_silent", True), Reason.SPEED_SENSOR_FAILED),
        (lambda run: run.cycle.submit(Disarm()), Reason.DISARMED),
        (lambda run: press(run, 0.01), Reason.EMERGENCY_STOP),
        (lambda run: setattr(run.board.to_board, "spoil", lambda f: b"" if f[1] == 3 else f), Reason.NOT_SWITCHED),
    ],
)
def test_a_lane_test_stops_at_any_doubt(upset, reason):
    run = spraying(m_s=0, arm=False)
    run.run_until(2)
    assert refusal(run, StartLaneTest()) is None
    run.run_until(2.3)
    upset(run)
    run.run_until(7)
    assert (run.status.lane_test.failure.reason, openings(run, 3), run.board.open_lanes) == (reason, [], set())


@pytest.mark.parametrize("kind", ["lcus", "modbus", "text"])
def test_a_bridge_that_stalls_briefly_has_its_offs_sent_for_it_and_is_no_fault(kind):
    run = spraying(kind)
    run.run_until(3)
    run.bridge.frozen = True
    run.cycle.submit(Disarm())
    run.run_until(3.06)
    assert (len(openings(run)), run.board.open_lanes) == (1, set())
    run.run_until(3.15)
    run.bridge.frozen = False
    run.cycle.submit(Arm())
    run.run_until(4)
    assert (run.status.fault, run.board.open_lanes) == (None, {LANE})


@pytest.mark.parametrize("board", ["lcus", "modbus"])
def test_a_frozen_bridge_wets_no_crop_at_whatever_moment_it_freezes(board):
    case = next(case for case in CASES if title(case) == f"{board}: bridge frozen")
    for delay_s in (0.02, 0.05, 0.08, 0.11, 0.14, 0.17):  # the weeds and the crop repeat every 0.19 s

        def inject(robot, delay_s=delay_s):
            robot.wait(delay_s)
            robot.freeze("bridge", True)

        assert replace(case, inject=inject, limit_ms=250 + 1000 * delay_s).run(virtual_robot).misses == []


def test_every_reason_has_its_words():
    assert set(WORDS) == set(Reason)
