"""Priming, through the real control cycle, bridge and board protocol, in virtual time."""

import pytest

import edgeweed
from edgeweed.config.robot import BridgeConfig
from edgeweed.control.commands import Arm, Disarm, EndPrime, Prime, StartLaneTest
from edgeweed.control.prime import LONGEST_PRIME_S, PRIME_LEASE_S
from edgeweed.control.reasons import Reason
from edgeweed.control.safety import SafetyMachine
from edgeweed.core.errors import InputError
from edgeweed.core.orders import BoardReport
from edgeweed.core.settings import validate
from edgeweed.sim.robot import robot_tables
from tests.control.strip import openings, press, refusal, spraying

HELD = Prime(press="a", lanes=(1, 6))
TOOLS = [{"name": "blades", "kind": "hoe", "lanes": 2}, {"name": "grass", "lanes": 3}, {"name": "feed", "lanes": 2}]


def at_rest(kind="edgeweed"):
    run = spraying(kind, m_s=0, arm=False)
    run.run_until(2)
    return run


def hold(run, seconds, command=HELD):
    """Returns the last refusal."""
    for _ in range(round(seconds / 0.2)):
        refused = refusal(run, command)
        run.run_until(run.now_s + 0.189)
    return refused


def machine(tools):
    safety = SafetyMachine(validate(BridgeConfig, {"tool": tools, "board": {"kind": "none"}}).tools)
    safety.hear(BoardReport(ready=True, open_lanes=range(8)))
    return safety


@pytest.mark.parametrize("kind", ["edgeweed", "modbus", "lcus"])
def test_the_chosen_valves_stay_open_without_a_break_until_the_button_is_let_go(kind):
    run = at_rest(kind)
    assert (hold(run, 2), run.status.state, run.board.open_lanes) == (None, "testing", {1, 6})
    assert [refusal(run, each) for each in (Arm(), StartLaneTest(), Prime(press="b"))] == [Reason.TESTING] * 3
    refusal(run, EndPrime("a"))
    run.run_until(run.now_s + 0.04)
    assert (len(openings(run)), run.board.open_lanes, run.status.state) == (2, set(), "disarmed")
    shown = run.status.as_json()["prime"]
    assert shown == {"running": False, "outputs": [1, 6], "seconds": pytest.approx(2, abs=0.1), "failure": None}


@pytest.mark.parametrize("kind", ["edgeweed", "lcus"])
def test_a_lost_link_ends_it_and_its_return_does_not_start_it_again(kind):
    run = at_rest(kind)
    hold(run, 1)
    run.run_until(run.now_s - 0.2 + PRIME_LEASE_S + 0.03)
    assert run.board.open_lanes == set()
    assert (hold(run, 1), len(openings(run))) == (Reason.PRIME_LAPSED, 2)
    assert (hold(run, 0.4, Prime(press="b")), len(run.board.open_lanes)) == (None, 8)


@pytest.mark.parametrize(
    ("upset", "reason"),
    [
        (lambda run: run.world.drive.steer(run.now_s, 1), Reason.MOVING),
        (lambda run: setattr(run, "receiver_silent", True), Reason.SPEED_SENSOR_FAILED),
        (lambda run: run.cycle.submit(Disarm()), Reason.DISARMED),
        (lambda run: press(run, 0.01), Reason.EMERGENCY_STOP),
    ],
)
def test_any_doubt_ends_it_though_the_button_is_still_held(upset, reason):
    run = at_rest()
    hold(run, 0.4)
    upset(run)
    assert (hold(run, 1.2), run.board.open_lanes, len(openings(run))) == (reason, set(), 2)


def test_it_needs_a_disarmed_robot_that_stands_still_and_a_request_that_is_fresh():
    run = spraying(m_s=-1)
    run.run_until(2.5)
    assert refusal(run, HELD) == Reason.NOT_DISARMED
    refusal(run, Disarm())
    assert refusal(run, HELD) == Reason.MOVING
    assert "stop it first" in run.status.as_json()["prime"]["failure"]
    assert refusal(run, Prime(run.now_s - 1, press="b")) == Reason.EXPIRED
    assert [refusal(run, each) for each in (EndPrime("c"), Prime(press="c"))] == [None, Reason.PRIME_RELEASED]
    assert openings(run) == []


def test_no_pulse_outlasts_the_lease_or_the_minute():
    safety, pulses = machine(TOOLS), []
    for now_s in (tick / 20 for tick in range(20 * 62)):
        refused = safety.prime(Prime(press="a", tool="Feed"), now_s, None)
        safety.update(now_s, inputs_healthy=False)
        pulses += (new := safety.orders().pulses)
        assert all(pulse.end_host_s <= now_s + PRIME_LEASE_S for pulse in new)
    assert ({pulse.lane for pulse in pulses}, refused.reason) == ({5, 6}, Reason.PRIME_TOO_LONG)
    assert pulses[-1].end_host_s - pulses[0].start_host_s == pytest.approx(LONGEST_PRIME_S)


@pytest.mark.parametrize(
    ("tools", "keys", "words"),
    [
        (TOOLS, {"tool": "blades"}, "only a spray tool"),
        (TOOLS[:1], {}, "no line to prime"),
        (TOOLS, {}, "name the tool to prime: grass, feed"),
        (TOOLS, {"tool": "gras"}, "did you mean grass"),
        (TOOLS[:2], {"lanes": (3,)}, "from 0 to 2"),
        (TOOLS[:2], {"lanes": (-1,)}, "no lane -1"),
        (TOOLS[:2], {"lanes": ()}, "no lane was chosen"),
    ],
)
def test_it_opens_only_lanes_of_one_spray_tool(tools, keys, words):
    safety = machine(tools)
    assert words in str(safety.prime(Prime(press="a", **keys), 0, None))
    assert safety.state == "disarmed"


def test_a_program_of_its_own_gets_pulses_while_it_asks_and_then_a_cancel():
    weeder, steps = edgeweed.Weeder(robot_tables(tool={"flow_l_min": 0.6})), []
    with pytest.raises(InputError, match="no lane 8"):
        weeder.prime(lanes=[8])
    for tick in range(400):
        weeder.add_motion(tick / 100, 0.0)
        if 100 <= tick < 305 and tick % 10 == 0:
            weeder.prime(lanes=[2])
        elif tick == 305:
            weeder.end_prime()
        steps.append(weeder.step(tick / 100))
    assert {(pulse.tool, pulse.lane) for step in steps for pulse in step.pulses} == {("tool", 2)}
    assert [tick for tick, step in enumerate(steps) if step.cancel] == [305]
    assert (steps[200].status["state"], steps[-1].status["state"]) == ("testing", "disarmed")
    assert steps[-1].status["tools"][0]["litres"] == pytest.approx(0.02, rel=0.02)
