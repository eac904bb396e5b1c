"""The state machine, which is the only way to open a valve.

disarmed or fault --Arm--> arming --healthy inputs--> armed
disarmed or fault --StartLaneTest--> testing --its end--> back again
any state --Disarm--> disarmed, unless a fault is latched
any state --a fault--> fault, which keeps its first cause until the next Arm
"""

from collections.abc import Callable, Sequence
from enum import Enum

from edgeweed.control.commands import Arm, OpeningCommand, StartLaneTest
from edgeweed.control.inputs import Equipment
from edgeweed.control.lane_test import LaneTest, LaneTestProgress
from edgeweed.control.reasons import Cause, Reason
from edgeweed.core.orders import BoardReport, Orders, Pulse


class State(str, Enum):
    DISARMED = "disarmed"
    ARMING = "arming"
    ARMED = "armed"
    TESTING = "testing"
    FAULT = "fault"


def arming_bar(equipment: Equipment, bench_test: bool) -> Cause | None:
    """Why a run with this equipment may never arm, if it may not."""
    if equipment.role_error:
        return Cause(Reason.NO_ROLE, equipment.role_error)
    if equipment.dry_run or bench_test:
        return None
    if not equipment.measures_speed:
        return Cause(Reason.MOTION_ASSUMED, "fixed odometry")
    return Cause(Reason.MOTION_ASSUMED, "a recorded source") if equipment.recorded_source else None


class SafetyMachine:
    """Each step gives it any commands, calls `hear` and `update`, and sends the board just what `orders` gives."""

    def __init__(self, lanes: int, min_on_ms: float, tell: Callable[[str], None] = lambda event: None) -> None:
        """`tell` is handed a line for the log at each change that an operator should know of."""
        self._lanes, self._min_on_ms, self._tell = lanes, min_on_ms, tell
        self._state = State.DISARMED
        self._fault: Cause | None = None
        self._board = BoardReport()
        self._board_armed = False  # by the last orders
        self._lane_test: LaneTest | None = None
        self._test_pulses: list[Pulse] = []
        self.stops = 0  # disarms, faults and presses of the emergency stop so far

    @property
    def state(self) -> State:
        return self._state

    @property
    def fault(self) -> Cause | None:
        return self._fault

    @property
    def is_at_rest(self) -> bool:
        """No valve will open without a new command."""
        return self._state in (State.DISARMED, State.FAULT)

    @property
    def lane_test(self) -> LaneTestProgress | None:
        """Of the last one."""
        return self._lane_test.progress if self._lane_test else None

    def hear(self, board: BoardReport) -> Cause | None:
        """Take in the board's report. Returns the fault that it shows, which the caller must `latch`."""
        self.stops += board.stop_pressed and not self._board.stop_pressed
        self._board = board
        if board.bridge_lost:
            return Cause(Reason.BRIDGE_LOST, board.bridge_lost)
        if board.stop_pressed and not self.is_at_rest:
            return Cause(Reason.EMERGENCY_STOP)
        return Cause(Reason.BOARD_FAULT, board.fault) if board.fault else None

    def arm(self, command: Arm, now_s: float) -> Cause | None:
        """Returns the refusal, if there is one."""
        if refusal := self._why_not_open(command, now_s):
            return refusal
        if self._state == State.TESTING:
            return Cause(Reason.TESTING)
        if self.is_at_rest:
            self._state, self._fault = State.ARMING, None
        return None

    def start_lane_test(self, command: StartLaneTest, now_s: float, not_still: Cause | None) -> Cause | None:
        """Returns the refusal, if there is one. `not_still` is why the robot may be moving, if it may."""
        if refusal := self._why_not_open(command, now_s):
            return refusal
        if not self.is_at_rest:
            return Cause(Reason.NOT_DISARMED)
        if not_still or self._board_armed or not self._board.ready:
            return not_still or Cause(Reason.BOARD_NOT_READY)
        self._state, self._lane_test = State.TESTING, LaneTest(self._lanes, self._min_on_ms, command.clicks)
        self._tell("lane test")
        return None

    def disarm(self) -> None:
        if self._state == State.ARMED:
            self._tell("disarmed")
        self._stop(Cause(Reason.DISARMED))

    def latch(self, fault: Cause) -> bool:
        """False if it changes nothing, since an earlier fault is latched."""
        if self._state == State.FAULT:
            return False
        if self._fault is None:
            self._fault = fault
            self._tell(f"FAULT, disarmed: {fault}")
        self._stop(fault)
        return True

    def update(self, now_s: float, inputs_healthy: bool, not_still: Cause | None = None) -> None:
        # After a stop the board is told to disarm before it is armed again, so that it drops the pulses that it holds.
        if self._state == State.ARMING and inputs_healthy and self._board.ready and not self._board_armed:
            self._state = State.ARMED
            self._tell("armed")
        if self._state == State.TESTING and (test := self._lane_test):
            if not_still:
                test.stop(not_still)
            else:
                self._test_pulses = test.step(now_s, self._board.switched)
            if not test.progress.running:
                self._come_to_rest()

    def orders(self, pulses: Sequence[Pulse] = (), cancel: bool = False) -> Orders:
        """What the board is to be told. `pulses` are passed on only while armed."""
        allowed = {State.ARMED: pulses, State.TESTING: self._test_pulses}.get(self._state)
        self._board_armed, self._test_pulses = allowed is not None, []
        return Orders(self._board_armed, cancel, allowed or ())

    def _why_not_open(self, command: OpeningCommand, now_s: float) -> Cause | None:
        if self._board.stop_pressed:
            return Cause(Reason.EMERGENCY_STOP)
        if command.stops_seen not in (None, self.stops):
            return Cause(Reason.OVERTAKEN)
        return Cause(Reason.EXPIRED) if now_s > command.expires_host_s else None

    def _stop(self, why: Cause) -> None:
        self.stops += 1
        if self._lane_test:
            self._lane_test.stop(why)
        self._come_to_rest()

    def _come_to_rest(self) -> None:
        self._state = State.FAULT if self._fault else State.DISARMED
