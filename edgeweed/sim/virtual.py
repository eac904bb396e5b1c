"""A world in virtual time, driving the production parser, odometer, control step and relay timer."""

import heapq
import itertools
from collections.abc import Callable

import numpy as np

from edgeweed.actuation.bridge import OrderWriter
from edgeweed.actuation.bridge_process import obey
from edgeweed.actuation.relay_timer import RelayTimer
from edgeweed.core.plants import Plants
from edgeweed.link.nmea import NmeaParser
from edgeweed.odometry.gnss import GnssOdometer
from edgeweed.runtime.controller import TICK_S, Controller
from edgeweed.sim.world import World


class VirtualRun:
    """Between calls of `run_until`, a part can be broken by setting its flag."""

    def __init__(
        self,
        world: World,
        see: Callable[[np.ndarray], Plants],
        fps: float = 30,
        latency_s: float = 0.03,
        fix_hz: float = 10,
    ) -> None:
        self.world, self._see, self._latency_s = world, see, latency_s
        tool = world.config.tool
        self._parser, self._odometer, self._writer = NmeaParser(), GnssOdometer(tool.min_speed_m_s), OrderWriter()
        self.controller = Controller(world.config, self._odometer)
        self.timer = RelayTimer(world.config.board.link(tool.lanes), tool.min_on_ms / 1000)
        self.camera_lost = self.receiver_silent = self.control_frozen = False
        self.now_s = 0.0
        self._order = itertools.count()
        self._events: list[tuple[float, int, float, Callable[[], None]]] = []
        for period_s, action in ((1 / fix_hz, self._fix), (1 / fps, self._frame), (TICK_S, self._tick)):
            heapq.heappush(self._events, (latency_s, next(self._order), period_s, action))
        self.controller.request_arm()

    def run_until(self, until_s: float) -> None:
        while (at_s := min(self._events[0][0], self.timer.next_step_host_s())) <= until_s:
            self.now_s = max(self.now_s, at_s)
            if self._events[0][0] <= self.now_s:
                due_s, _, period_s, action = heapq.heappop(self._events)
                heapq.heappush(self._events, (due_s + period_s, next(self._order), period_s, action))
                action()
            while (command := self.timer.step(self.now_s)) is not None:
                self.world.board.write(command, self.now_s)
        self.now_s = until_s

    def _fix(self) -> None:
        if not self.receiver_silent:
            for fix in self._parser.feed(self.world.nmea(self.now_s), self.now_s):
                self._odometer.add(fix)

    def _frame(self) -> None:
        if not (self.camera_lost or self.control_frozen):
            exposed_s = self.now_s - self._latency_s
            self.controller.see(self._see(self.world.photograph(exposed_s)), exposed_s)

    def _tick(self) -> None:
        if self.control_frozen:
            return
        if self.timer.fault and self._writer.armed:
            self.controller.safety.latch(self.timer.fault)
        orders = self.controller.step(self.now_s, not self.timer.closing)
        obey(self.timer, self._writer.message(orders), self.now_s)
