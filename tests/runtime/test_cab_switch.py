import random

import pytest

from edgeweed.control.commands import Arm, Latch, StartLaneTest
from edgeweed.control.reasons import Cause, Reason
from edgeweed.runtime.inputs.cab_switch import CabSwitch
from edgeweed.sim.detectors import TrueMasks
from edgeweed.sim.field import Field
from edgeweed.sim.robot import robot_config
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import Drive, World


class Cab:
    def __init__(self, on):
        world = World(robot_config(), Field([]), Drive(lambda at_s: 0 * at_s, 30))
        self.run, self.on = VirtualRun(world, TrueMasks(world), fps=5, arm=False), on
        self.switch = CabSwitch(self.run.cycle, self.read)

    def read(self):
        if isinstance(self.on, OSError):
            raise self.on
        return self.on

    def hold(self, on, seconds):
        """Returns the state that follows."""
        self.on = on
        for _ in range(round(100 * seconds)):
            self.switch.poll()
            self.run.run_until(self.run.now_s + 0.01)
        return self.run.status.state.value


def test_found_on_it_does_not_arm_and_says_what_will():
    cab = Cab(on=True)
    assert cab.hold(True, 3.2) == "disarmed"
    assert "turn it off for a second" in cab.run.status.troubles["cab switch"]
    assert [cab.hold(False, 0.6), cab.hold(True, 0.3)] == ["disarmed", "armed"]
    assert "cab switch" not in cab.run.status.troubles


def test_bounce_neither_arms_nor_disarms():
    cab, chance = Cab(on=False), random.Random(0)
    cab.hold(False, 1)
    for steady, longest, state in ((False, 9, "disarmed"), (True, 2, "armed")):
        cab.hold(steady, 0.2)
        for _ in range(15):
            assert cab.hold(not steady, chance.randint(1, longest) / 100) == cab.hold(steady, 0.01) == state


@pytest.mark.parametrize(("broken", "for_s"), [(False, 0.3), (OSError(19, "No such device"), 1)])
def test_a_broken_wire_or_pin_disarms_and_contact_again_does_not_arm(broken, for_s):
    cab = Cab(on=False)
    assert [cab.hold(False, 1), cab.hold(True, 0.3)] == ["disarmed", "armed"]
    assert [cab.hold(broken, 0.04), cab.hold(broken, for_s), cab.hold(True, 0.5)] == ["disarmed"] * 3


@pytest.mark.parametrize("command", [Arm(), StartLaneTest()])
def test_while_it_is_off_nothing_else_opens_a_valve(command):
    cab = Cab(on=False)
    cab.hold(False, 1)
    answer = cab.run.cycle.submit(command)
    assert (cab.hold(False, 0.1), answer.result(0).reason) == ("disarmed", Reason.SWITCH_OFF)


def test_left_on_it_does_not_clear_a_fault():
    cab = Cab(on=False)
    assert [cab.hold(False, 1), cab.hold(True, 0.3)] == ["disarmed", "armed"]
    cab.run.cycle.submit(Latch(Cause(Reason.EMERGENCY_STOP)))
    assert [cab.hold(True, 1), cab.hold(False, 0.6), cab.hold(True, 0.3)] == ["fault", "fault", "armed"]
