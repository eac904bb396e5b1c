"""The state machine, which is the only way to open a valve.

disarmed or fault --Arm--> arming --healthy inputs--> armed
disarmed or fault --StartLaneTest--> testing --its end--> back again
disarmed or fault --Prime--> testing --EndPrime, or no more Prime--> back again
any state --Disarm--> disarmed, unless a fault is latched
any state --a fault--> fault, which keeps its first cause until the next Arm
"""

from collections import deque
from collections.abc import Callable, Sequence
from enum import Enum

from edgeweed.config.tool import ValveSettings
from edgeweed.control.commands import Arm, EndPrime, OpeningCommand, Prime, StartLaneTest
from edgeweed.control.inputs import Equipment
from edgeweed.control.lane_test import LaneTest, LaneTestProgress, each_valve
from edgeweed.control.prime import PrimeProgress, Priming, prime_outputs
from edgeweed.control.reasons import Cause, Reason
from edgeweed.core.errors import InputError
from edgeweed.core.orders import BoardReport, Orders, Pulse

_PRESSES_KEPT = 64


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
    if equipment.unsafe_wiring:
        return equipment.unsafe_wiring
    if not equipment.measures_speed:
        return Cause(Reason.MOTION_ASSUMED, "fixed odometry")
    return Cause(Reason.MOTION_ASSUMED, "a recorded source") if equipment.recorded_source else None


class SafetyMachine:
    """Each step gives it any commands, calls `hear` and `update`, and sends the board just what `orders` gives."""

    def __init__(self, tools: Sequence[ValveSettings], tell: Callable[[str], None] = lambda event: None) -> None:
        """`tell` is handed a line for the log at each change that an operator should know of."""
        self._tools, self._tell = tools, tell
        self._state = State.DISARMED
        self._fault: Cause | None = None
        self._board = BoardReport()
        self._board_armed = False  # by the last orders
        self._lane_test: LaneTest | None = None
        self._priming: Priming | None = None  # while it runs
        self._ended_presses: deque[tuple[str, Cause]] = deque(maxlen=_PRESSES_KEPT)
        self.prime_progress: PrimeProgress | None = None  # of the last one that was asked for
        self._test_pulses: list[Pulse] = []
        self._test_is_cut_short = False  # since the last orders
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
        if refusal := self._why_not_test(command, now_s, not_still):
            return refusal
        self._state, self._lane_test = State.TESTING, LaneTest(command.clicks or each_valve(self._tools))
        self._tell("lane test")
        return None

    def prime(self, command: Prime, now_s: float, not_still: Cause | None) -> Cause | None:
        """Start priming, or renew its lease. Returns the refusal, if there is one."""
        if self._priming and self._priming.has_lapsed(now_s):
            self._end_priming(Cause(Reason.PRIME_LAPSED))
        if ended := next((why for press, why in self._ended_presses if press == command.press), None):
            return ended
        if self._priming:
            if command.press != self._priming.press:
                return Cause(Reason.TESTING)
            if not (refusal := self._why_not_open(command, now_s)):
                self._priming.renew(now_s)
            return refusal
        try:
            outputs = prime_outputs(self._tools, command.tool, command.lanes)
        except InputError as error:
            return Cause(Reason.BAD_VALUE, str(error))
        if refusal := self._why_not_test(command, now_s, not_still):
            self.prime_progress = PrimeProgress(False, outputs, failure=refusal)
            return refusal
        self._state, self._priming = State.TESTING, Priming(command.press, outputs, now_s)
        self.prime_progress = self._priming.progress
        self._tell("priming")
        return None

    def end_prime(self, command: EndPrime) -> None:
        """Whoever lets go ends it, since closing is always safe."""
        self._end_priming(None)
        self._ended_presses.append((command.press, Cause(Reason.PRIME_RELEASED)))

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
        if priming := self._priming:
            self._test_pulses = priming.step(now_s, self._board)
            self.prime_progress = priming.progress
            if why := not_still or priming.progress.failure:
                self._end_priming(why)
        elif self._state == State.TESTING and (test := self._lane_test):
            if not_still:
                test.stop(not_still)
                self._test_is_cut_short = True
            else:
                self._test_pulses = test.step(now_s, self._board.switched)
            if not test.progress.running:
                self._come_to_rest()

    def orders(self, pulses: Sequence[Pulse] = (), cancel: bool = False) -> Orders:
        """What the board is to be told. `pulses` are passed on only while armed."""
        allowed = {State.ARMED: pulses, State.TESTING: self._test_pulses}.get(self._state)
        self._board_armed, self._test_pulses = allowed is not None, []
        cancel, self._test_is_cut_short = cancel or self._test_is_cut_short, False
        return Orders(self._board_armed, cancel, allowed or ())

    def _why_not_open(self, command: OpeningCommand, now_s: float) -> Cause | None:
        if self._board.stop_pressed:
            return Cause(Reason.EMERGENCY_STOP)
        if command.stops_seen not in (None, self.stops):
            return Cause(Reason.OVERTAKEN)
        return Cause(Reason.EXPIRED) if now_s > command.expires_host_s else None

    def _why_not_test(self, command: OpeningCommand, now_s: float, not_still: Cause | None) -> Cause | None:
        if refusal := self._why_not_open(command, now_s):
            return refusal
        if not self.is_at_rest:
            return Cause(Reason.TESTING if self._state == State.TESTING else Reason.NOT_DISARMED)
        if not_still or self._board_armed or not self._board.ready:
            return not_still or Cause(Reason.BOARD_NOT_READY)
        return None

    def _end_priming(self, why: Cause | None) -> None:
        """`why` is None where the button was let go."""
        if not (priming := self._priming):
            return
        priming.stop(why)
        self._ended_presses.append((priming.press, why or Cause(Reason.PRIME_RELEASED)))
        self._priming, self.prime_progress, self._test_is_cut_short = None, priming.progress, True
        self._tell(f"primed for {priming.progress.seconds:.1f} s" + (f", until it stopped: {why}" if why else ""))
        self._come_to_rest()

    def _stop(self, why: Cause) -> None:
        self.stops += 1
        self._test_is_cut_short |= self._state == State.TESTING
        self._end_priming(why)
        if self._lane_test:
            self._lane_test.stop(why)
        self._come_to_rest()

    def _come_to_rest(self) -> None:
        self._state = State.FAULT if self._fault else State.DISARMED
