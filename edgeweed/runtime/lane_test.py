"""Click each valve in turn, to check the wiring. It stops if the speed source says that the robot moves."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

from edgeweed.actuation.bridge import NOT_CLOSED, Bridge
from edgeweed.actuation.orders import Orders
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.pulse import Pulse
from edgeweed.odometry.sources import make_source
from edgeweed.runtime.config import BridgeConfig
from edgeweed.runtime.controller import TICK_S
from edgeweed.runtime.speed_input import SpeedInput

log = logging.getLogger(__name__)

_CLICK_MS = 100
_NOTICE_S, _PAUSE_S = 0.1, 0.3
_READY_WITHIN_S = 10.0
_SPEED_WITHIN_S = 3.0
_STILL_MM_S = 100.0  # a receiver at rest reports nearly this


class LaneTest:
    def __init__(self, config: BridgeConfig, keep_going: Callable[[], bool]) -> None:
        self._config, self._keep_going = config, keep_going
        self._speed: SpeedInput | None = None
        self._speed_known = False

    @staticmethod
    def click_ms(config: BridgeConfig) -> float:
        return max(_CLICK_MS, config.tool.min_on_ms)

    def run(self, clicking: Callable[[int], None]) -> None:
        """`clicking` is told of each lane as its turn comes."""
        tool, click_s = self._config.tool, self.click_ms(self._config) / 1000
        with ExitStack() as stack:
            self._open_speed(stack)
            self._bridge = bridge = Bridge(self._config.board.link(tool.lanes), tool.min_on_ms / 1000)
            try:
                if not self._wait(_READY_WITHIN_S, lambda: bridge.ready):
                    raise EdgeweedError(bridge.trouble or "the board did not become ready; check its cable")
                if not (self._speed and self._wait(_SPEED_WITHIN_S, lambda: self._speed_known)):
                    log.warning("no speed is known, so only your word says that the robot stands still")
                for lane in range(tool.lanes):
                    clicking(lane)
                    start_s = now_s() + _NOTICE_S
                    bridge.send(Orders(armed=True, pulses=[Pulse(lane, start_s, start_s + click_s)]))
                    self._wait(_NOTICE_S + click_s + _PAUSE_S, armed=True)
                    if not any(switched == lane and on for _, switched, on in bridge.switched):
                        raise EdgeweedError(f"lane {lane} was not switched; check the board's cable, and try again")
                    bridge.switched.clear()
            finally:
                closed = bridge.close()
        if not closed:
            raise EdgeweedError(NOT_CLOSED)

    def _open_speed(self, stack: ExitStack) -> None:
        odometry = self._config.odometry
        if odometry is None or odometry.source in ("fixed", "visual"):
            return
        # No shot is being placed, so any rate of reports will do.
        source = make_source(odometry, min_speed_m_s=0.2, margin_mm=1e6, view_width_mm=0.0, start_host_s=now_s())
        speed = SpeedInput(source, odometry, self._config.board)
        try:
            speed.open(stack)
        except InputError as error:
            log.warning("odometry: %s", error)
            return
        self._speed, stop = speed, threading.Event()
        for loop in source.loops.values():
            thread = threading.Thread(target=loop, args=(stop,), daemon=True)
            thread.start()
            stack.callback(thread.join)
        stack.callback(stop.set)

    def _wait(self, seconds: float, done: Callable[[], bool] = lambda: False, armed: bool = False) -> bool:
        end_host_s = now_s() + seconds
        while now_s() < end_host_s and not done():
            if fault := self._bridge.check() or self._movement() or (None if self._keep_going() else "interrupted"):
                raise EdgeweedError(f"the lane test was stopped: {fault}")
            self._bridge.send(Orders(armed))
            time.sleep(TICK_S)
        return done()

    def _movement(self) -> str | None:
        if self._speed is None:
            return None
        self._speed.poll(self._bridge)
        if (motion := self._speed.source.odometer.motion_at(now_s())) is None:
            return None
        self._speed_known = True
        moving = abs(motion.speed_mm_s) > _STILL_MM_S
        return f"the robot is moving at {abs(motion.speed_mm_s) / 1000:.1f} m/s; stop it first" if moving else None
