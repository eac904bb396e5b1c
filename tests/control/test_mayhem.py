"""A seeded property test of the state machine, through the real control cycle, bridge and drivers."""

import os
import random

from edgeweed.control.commands import Arm, Disarm, StartLaneTest
from edgeweed.control.records import StepRecord
from tests.control.strip import openings, press, spraying


class Mayhem:
    """Random commands, faults and delays, with a record that owes nothing to the state machine."""

    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.run = run = spraying(
            self.dice.choice(["edgeweed", "edgeweed", "lcus", "modbus"]), self.dice.choice([0, 1, 1]), False
        )
        self.in_transit = []
        self.asked_s = []  # when each command to open was made, and when it arrived
        self.stopped_s = []  # when the control step took each disarm, and each press of the stop
        self.may_open_s = []  # the steps that ended armed or testing
        self.steps_s, self.link_cut_s = [], []
        run.listeners.append(self._note_state)

    def _note_state(self, entry):
        if isinstance(entry, StepRecord):
            self.steps_s.append(entry.host_s)
            if self.run.weeder.safety.state in ("armed", "testing"):
                self.may_open_s.append(entry.host_s)

    def ask(self, kind):
        run, delay_s = self.run, self.dice.choice([0, 0, 0, 0.3, 1.5])
        self.in_transit.append((run.now_s + delay_s, run.now_s, kind(run.now_s + 1, run.status.stops)))

    def disarm(self):
        self.run.cycle.submit(Disarm()).add_done_callback(lambda _: self.stopped_s.append(self.run.now_s))

    def press(self):
        if hasattr(self.run.board, "set_estop") and self.run.status.board.ready and not self.run.board.unplugged:
            self.stopped_s.append(self.run.now_s)
            press(self.run, self.dice.choice([0.001, 0.3]))

    def briefly(self, part, flag):
        seconds = self.dice.choice([0.05, 0.15, 0.5]) if flag != "frozen" else 0.15
        if flag in ("frozen", "unplugged"):
            self.link_cut_s.append((self.run.now_s, self.run.now_s + seconds))
        setattr(part, flag, True)
        self.wait(seconds / 2)
        self.dice.choice([self.disarm, lambda: self.ask(Arm), lambda: None])()
        self.wait(seconds / 2)
        setattr(part, flag, False)

    def stop_while_arming(self):
        self.disarm()
        self.run.receiver_silent = True
        self.wait(0.6)
        self.ask(Arm)
        self.wait(0.1)
        self.dice.choice([self.disarm, self.press])()
        self.wait(0.1)
        self.run.receiver_silent = False
        self.wait(1)

    def wait(self, seconds):
        run, end_s = self.run, self.run.now_s + seconds
        for sent in sorted([each for each in self.in_transit if each[0] <= end_s], key=lambda each: each[0]):
            self.in_transit.remove(sent)
            run.run_until(max(run.now_s, sent[0]))
            self.asked_s.append((sent[1], run.now_s))
            run.cycle.submit(sent[2])
        run.run_until(end_s)

    def play(self):
        run = self.run
        actions = [
            *[lambda: self.ask(Arm)] * 5,
            *[lambda: self.ask(StartLaneTest), self.disarm, self.press] * 2,
            lambda: self.briefly(run, self.dice.choice(["control_frozen", "receiver_silent", "camera_lost"])),
            self.stop_while_arming,
            lambda: self.briefly(run.bridge, "frozen"),
            lambda: self.briefly(run.board, "unplugged"),
            lambda: setattr(run.detector, "nan_frames", self.dice.choice([1, 13])),
        ]
        self.wait(2)
        while run.now_s < 12:
            self.dice.choice(actions)()
            self.wait(self.dice.choice([0.001, 0.02, 0.2, 0.6]))
        return self

    def lag_s(self, at_s):
        """How long an order may take to reach the valve. Where the link was cut, that is the board's own cut-off."""
        return 0.2 if any(start_s <= at_s <= end_s + 0.05 for start_s, end_s in self.link_cut_s) else 0.05


def test_under_random_commands_faults_and_delays_no_valve_opens_without_leave():
    opened = 0
    for seed in range(int(os.environ.get("FUZZ_EXAMPLES", 100)) // 4):
        played = Mayhem(seed).play()
        for at_s in openings(played.run):
            opened, since_s = opened + 1, at_s - played.lag_s(at_s)
            last_step_s = max(step_s for step_s in played.steps_s if step_s <= since_s)
            assert any(last_step_s <= step_s <= at_s for step_s in played.may_open_s), (seed, at_s)
            last_stop_s = max((stop_s for stop_s in played.stopped_s if stop_s < since_s), default=-1)
            assert any(last_stop_s <= made_s and came_s <= at_s for made_s, came_s in played.asked_s), (seed, at_s)
    assert opened > 40
