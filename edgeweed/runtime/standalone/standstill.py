"""Open valves at a standstill with no pipeline: only the bridge, and the speed source if there is one."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from edgeweed.actuation.bridge.process import start_boards, start_bridge
from edgeweed.config.robot import BridgeConfig
from edgeweed.control.lane_test import why_not_still
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.safety import SafetyMachine
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.core.errors import EdgeweedError
from edgeweed.core.orders import TICK_S, BoardReport, Edge
from edgeweed.odometry.sources.kinds import make_source
from edgeweed.runtime.inputs.speed import SpeedInput

log = logging.getLogger(__name__)

_READY_WITHIN_S = 10.0
_SPEED_WITHIN_S = 3.0


class StandstillRun:
    name: str  # of the job, in messages

    def __init__(self, config: BridgeConfig, keep_going: Callable[[], bool]) -> None:
        self._config, self._keep_going = config, keep_going
        self._safety = SafetyMachine(config.tools)
        self._speed: SpeedInput | None = None
        self._board = BoardReport()
        self._not_still: Cause | None = None
        self._switched: list[Edge] = []

    @contextmanager
    def _ready_board(self) -> Iterator[None]:
        """However it is left, every lane is switched off."""
        with ExitStack() as stack:
            self._open_speed(stack)
            self._link = start_boards(self._config.link(), self._config.shortest_pulse_s)
            try:
                self._wait(_READY_WITHIN_S, lambda: self._board.ready or self._board.stop_pressed)
                self._wait(_SPEED_WITHIN_S, lambda: not self._not_still or self._not_still.reason == Reason.MOVING)
                if not (self._board.ready or self._board.stop_pressed):
                    raise EdgeweedError(self._board.trouble or "the board did not become ready; check its cable")
                yield
            finally:
                all_off = self._link.close()
        if not all_off:
            raise EdgeweedError(str(Cause(Reason.NOT_CLOSED)))

    def _check_start(self, refusal: Cause | None) -> None:
        if refusal:
            failed = refusal.reason == Reason.SPEED_SENSOR_FAILED
            mend = "; mend it, or test with a config that has no [odometry] table" if failed else ""
            raise EdgeweedError(f"{self.name} will not start: {refusal}{mend}")

    def _check_end(self, failure: Cause | str | None) -> None:
        if failure:
            raise EdgeweedError(f"{self.name} was stopped: {failure}")

    def _open_speed(self, stack: ExitStack) -> None:
        odometry = self._config.odometry
        if odometry is None or odometry.source in ("fixed", "visual", "leader"):
            log.warning("no speed is known, so only your word says that the robot stands still")
            return
        # No shot is being placed, so any rate of reports will do.
        source = make_source(odometry, min_speed_m_s=0.2, margin_mm=1e6, view_width_mm=0.0, start_host_s=now_s())
        self._speed, stop = SpeedInput(source, odometry, self._config.board), threading.Event()
        stack.callback(source.close)
        source.open()
        self._speed.connect_counters(lambda _, link: start_bridge(link, 0.0, "[odometry]"), stack)
        for loop in source.loops.values():
            thread = threading.Thread(target=loop, args=(stop,), daemon=True)
            thread.start()
            stack.callback(thread.join)
        stack.callback(stop.set)

    def _wait(self, seconds: float, done: Callable[[], bool]) -> None:
        end_host_s = now_s() + seconds
        while now_s() < end_host_s and not done():
            self._step()

    def _step(self) -> list[int]:
        """Returns the lanes that it has ordered open."""
        sleep_until(now_s() + TICK_S)
        self._board = board = self._link.poll()
        self._switched += board.switched
        self._check_end(self._safety.hear(board) or (None if self._keep_going() else "interrupted"))
        if speed := self._speed:
            speed.poll(board)
            odometer = speed.source.odometer
            self._not_still = why_not_still(
                odometer.motion_at(now_s()), speed.port_trouble or odometer.trouble(now_s())
            )
        self._safety.update(now_s(), inputs_healthy=False, not_still=self._not_still)
        self._link.send(orders := self._safety.orders())
        return [pulse.lane for pulse in orders.pulses]
