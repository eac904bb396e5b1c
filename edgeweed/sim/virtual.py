"""A world in virtual time, driving the production code from the speed source and the model to the board's wire."""

import heapq
import itertools
import math
from collections.abc import Callable

import numpy as np

from edgeweed.actuation.board_port import make_driver
from edgeweed.actuation.channel import Message
from edgeweed.actuation.driver import Driver
from edgeweed.actuation.orders import REPORT_S, BridgeEnd, PipelineEnd
from edgeweed.cameras.camera import Picture
from edgeweed.cameras.playback import Playback
from edgeweed.core.band import Band
from edgeweed.core.frame import Frame
from edgeweed.core.plants import Plants
from edgeweed.link.nmea import NmeaParser
from edgeweed.perception.perceiver import Perceiver
from edgeweed.runtime.controller import TICK_S, Controller
from edgeweed.runtime.vision import PerceiverEye, Vision
from edgeweed.sim.boards import Board
from edgeweed.sim.world import World


def exchange(driver: Driver | None, board: Board, at_s: float) -> None:
    """What a `BoardPort` does, with a simulated board. None is a port that nobody serves."""
    data = board.read(at_s)
    if driver and data:
        driver.receive(data, at_s)
    while driver and (command := driver.step(at_s)) is not None:
        board.write(command, at_s)


class _FunctionEye:
    def __init__(self, see: Callable[[np.ndarray], Plants]) -> None:
        self._see = see

    def bands(self, frame: Frame) -> tuple[Band, ...]:
        return ()

    def look(self, frame: Frame, band: Band | None) -> Plants:
        return self._see(frame.image)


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
        self.world, self._latency_s, self._parser = world, latency_s, NmeaParser()
        tool = world.config.tool
        self._link, self._min_on_s = world.config.board.link(tool.lanes), tool.min_on_ms / 1000
        self.speed = world.config.speed_source(start_host_s=0.0)
        self.controller = Controller(world.config, self.speed.odometer)
        eye = PerceiverEye(see, world.config) if isinstance(see, Perceiver) else _FunctionEye(see)
        self.vision = Vision(world.config, [Playback("simulated", iter(()))], eye, self.controller, self.speed)
        self.capture, self.perception = self.vision.captures[0], self.vision.perception
        self._driver = make_driver(self._link, self._min_on_s)  # the bridge's, or the pipeline's once it takes over
        self._bridge = BridgeEnd(self._driver)
        self.board_reports = PipelineEnd(self._bridge.report(), 0.0)
        self._unread: list[Message] = []
        self.camera_lost = self.receiver_silent = False
        self.control_frozen = self.pipeline_ended = self.bridge_frozen = self.bridge_ended = False
        self.stall_s = 0.0  # added to the next inference
        self._inferring: tuple[Frame, float, float] | None = None  # with its start and its end
        self.now_s = 0.0
        self._order = itertools.count()
        self._events: list[tuple[float, int, float, Callable[[], None]]] = []
        for period_s, action in (
            (1 / fix_hz, self._fix),
            (1 / fps, self._frame),
            (REPORT_S, self._report),
            (TICK_S, self._tick),
        ):
            heapq.heappush(self._events, (latency_s, next(self._order), period_s, action))
        self.controller.request_arm()

    def run_until(self, until_s: float) -> None:
        board = self.world.board
        while True:
            driver = self._serving()
            at_s = min(self._events[0][0], board.next_s(), driver.next_step_host_s() if driver else math.inf)
            if at_s > until_s:
                break
            self.now_s = max(self.now_s, at_s)
            if self._events[0][0] <= self.now_s:
                due_s, _, period_s, action = heapq.heappop(self._events)
                heapq.heappush(self._events, (due_s + period_s, next(self._order), period_s, action))
                action()
            exchange(self._serving(), board, self.now_s)
        self.now_s = until_s

    def kill_pipeline(self) -> None:
        """The bridge, if it runs, finds that its input has ended."""
        self.pipeline_ended = True
        if self._serving() and (last_words := self._bridge.last_words(closed=True)):
            self.controller.events.append(last_words)
            self._driver.close_all()

    def _serving(self) -> Driver | None:
        taken_over = self._driver is not self._bridge.driver
        return self._driver if taken_over or not (self.bridge_frozen or self.bridge_ended) else None

    def _fix(self) -> None:
        if not self.receiver_silent:
            for fix in self._parser.feed(self.world.nmea(self.now_s), self.now_s):
                self.speed.push_message(fix)

    def _frame(self) -> None:
        if self.control_frozen or self.pipeline_ended:
            return
        exposed_s = self.now_s - self._latency_s
        image = self.world.photograph(exposed_s)
        self.capture.accept(Picture(image * 0 if self.camera_lost else image, exposed_s), self.now_s)
        self.speed.catch_up()
        self.speed.poll()
        if self._inferring is None and (frame := self.capture.frames.take(0.0)):
            self.perception.begin(frame, self.now_s)
            self._inferring, self.stall_s = (frame, self.now_s, self.now_s + self.stall_s), 0.0
        if self._inferring and self._inferring[2] <= self.now_s:
            self.perception.perceive(*self._inferring[:2])
            self._inferring = None
        while self.perception.sightings:
            self.vision.place(self.perception.sightings.popleft())

    def _report(self) -> None:
        if not (self.bridge_frozen or self.bridge_ended or self.pipeline_ended):
            self._unread.append(self._bridge.report())

    def _tick(self) -> None:
        if self.control_frozen or self.pipeline_ended:
            return
        reports, now_s = self.board_reports, self.now_s
        reports.hear(self._unread, now_s)
        self._unread.clear()
        if loss := reports.loss(self.bridge_ended, now_s):
            self._driver, self.pipeline_ended = make_driver(self._link, self._min_on_s, reports.state["open"]), True
        if fault := loss or reports.fault or self.perception.fault(now_s):
            self.controller.safety.latch(fault)
        while reports.counts:
            self.speed.push_count(*reports.counts.popleft())
        self.speed.poll()
        healthy = self.vision.healthy(now_s) and reports.state["ready"]
        message = reports.message(self.controller.step(now_s, healthy))
        if not (self.bridge_frozen or self.bridge_ended):
            self._bridge.obey(message, now_s)
