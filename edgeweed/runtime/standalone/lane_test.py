"""The lane test with no pipeline: only the bridge, and the speed source if there is one."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

from edgeweed.actuation.bridge.link import NOT_CLOSED, Bridge
from edgeweed.config.robot import BridgeConfig
from edgeweed.control.lane_test import Clicks
from edgeweed.control.weeder import TICK_S
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.motion import Motion
from edgeweed.core.orders import Orders
from edgeweed.odometry.sources.kinds import make_source
from edgeweed.runtime.inputs.speed import SpeedInput

log = logging.getLogger(__name__)

_READY_WITHIN_S = 10.0
_SPEED_WITHIN_S = 3.0


class LaneTest:
    def __init__(self, config: BridgeConfig, keep_going: Callable[[], bool]) -> None:
        self._config, self._keep_going = config, keep_going
        self._speed: SpeedInput | None = None
        self._speed_known = False

    def run(self, clicking: Callable[[int], None]) -> None:
        """`clicking` is told of each lane as its turn comes."""
        tool = self._config.tool
        with ExitStack() as stack:
            self._open_speed(stack)
            self._bridge = bridge = Bridge(self._config.board.link(tool.lanes), tool.min_on_ms / 1000)
            try:
                if not self._wait(_READY_WITHIN_S, lambda: bridge.ready):
                    raise EdgeweedError(bridge.trouble or "the board did not become ready; check its cable")
                if not (self._speed and self._wait(_SPEED_WITHIN_S, lambda: self._speed_known)):
                    log.warning("no speed is known, so only your word says that the robot stands still")
                self._click(Clicks(tool.lanes, tool.min_on_ms), clicking)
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

    def _click(self, clicks: Clicks, clicking: Callable[[int], None]) -> None:
        while clicks.running:
            motion, switched = self._poll(), self._bridge.switched
            self._bridge.send(orders := clicks.step(now_s(), motion, switched))
            switched.clear()
            if orders.pulses:
                clicking(clicks.lane)
            time.sleep(TICK_S)
        if clicks.failure:
            raise EdgeweedError(clicks.failure)

    def _wait(self, seconds: float, done: Callable[[], bool]) -> bool:
        end_host_s = now_s() + seconds
        while now_s() < end_host_s and not done():
            self._speed_known = self._poll() is not None
            self._bridge.send(Orders())
            time.sleep(TICK_S)
        return done()

    def _poll(self) -> Motion | None:
        if fault := self._bridge.check() or (None if self._keep_going() else "interrupted"):
            raise EdgeweedError(f"the lane test was stopped: {fault}")
        if self._speed is None:
            return None
        self._speed.poll(self._bridge)
        return self._speed.source.odometer.motion_at(now_s())
