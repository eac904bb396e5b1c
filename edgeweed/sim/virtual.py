"""A world in virtual time, driving the production code from the speed source and the model to the board's wire."""

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from edgeweed.actuation.bridge.board_port import make_driver
from edgeweed.actuation.bridge.channel import Message
from edgeweed.actuation.bridge.protocol import REPORT_S, BridgeEnd, PipelineEnd
from edgeweed.actuation.drivers.driver import Driver
from edgeweed.cameras.camera import Picture
from edgeweed.cameras.playback import Playback
from edgeweed.config.ports import counter_link, right_counter_link
from edgeweed.config.robot import Config
from edgeweed.control.weeder import TICK_S, Controller
from edgeweed.core.orders import Orders
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants
from edgeweed.link.nmea import NmeaParser
from edgeweed.odometry.sources.kinds import speed_source
from edgeweed.runtime.inputs.perception_loop import Sighting
from edgeweed.runtime.inputs.vision import Vision
from edgeweed.sim.boards import Board
from edgeweed.sim.detectors import TrueMasks, make_eye
from edgeweed.sim.world import World


def exchange(driver: Driver | None, board: Board, at_s: float) -> None:
    """What a `BoardPort` does, with a simulated board. None is a port that nobody serves."""
    data = board.read(at_s)
    if driver and data:
        driver.receive(data, at_s)
    while driver and (command := driver.step(at_s)) is not None:
        board.write(command, at_s)


def _serve_until(driver: Driver, board: Board, at_s: float, until_s: float) -> None:
    while (at_s := max(at_s, min(board.next_s(), driver.next_step_host_s()))) <= until_s:
        exchange(driver, board, at_s)


class VirtualRun:
    """Between calls of `run_until`, a part can be broken by setting its flag."""

    def __init__(
        self,
        world: World,
        see: Callable[[np.ndarray], Plants] | TrueMasks,
        fps: float | Sequence[float] = 30,
        latency_s: float = 0.03,
        fix_hz: float = 10,
        inference_s: float = 0.0,
        believed: Config | None = None,
    ) -> None:
        """A frame arrives `latency_s` and its camera's own latency after its exposure. The cameras share one model.

        `believed` is the runtime's config, where that is not the world's.
        """
        self.world, self._latency_s, self._inference_s, self._parser = world, latency_s, inference_s, NmeaParser()
        self.config = config = believed or world.config
        self._link, self._min_on_s = config.board.link(config.tool.lanes), config.tool.min_on_ms / 1000
        self.speed = speed_source(config, start_host_s=0.0)
        self.controller = Controller(config, self.speed.odometer)
        self._draws = not isinstance(see, TrueMasks) or config.odometry.source == "visual"
        cameras = [Playback("simulated", iter(())) for _ in config.camera]
        self.vision = Vision(config, cameras, make_eye(see, config), self.controller, self.speed)
        self.capture, self.perception = self.vision.captures[0], self.vision.perception
        self._driver = make_driver(self._link, self._min_on_s)  # the bridge's, or the pipeline's once it takes over
        self._bridge = BridgeEnd(self._driver)
        links = counter_link(config.odometry, config.board), right_counter_link(config.odometry)
        boards = world.counter, world.right_counter
        self._counters = [
            (wheel, make_driver(link, 0.0), board)
            for wheel in (0, 1)
            if (link := links[wheel]) and (board := boards[wheel])
        ]
        self.board_reports = PipelineEnd(self._bridge.report(), 0.0)
        self._unread: list[Message] = []
        self.lost_cameras: set[int] = set()
        self.camera_lost = self.receiver_silent = False  # every camera
        self.control_frozen = self.pipeline_ended = self.bridge_frozen = self.bridge_ended = False
        self.stall_s = 0.0  # added to the next inference
        self.after_step: list[Callable[[Orders], None]] = []
        self.after_sighting: list[Callable[[Sighting], None]] = []
        self._inferring = False
        self._random = np.random.default_rng([world.flaws.seed, 2])
        self.now_s = 0.0
        self._order = itertools.count()
        self._events: list[tuple[float, int, float, Callable[[], None]]] = []
        self._plan(latency_s, self._fix, 1 / fix_hz)
        for index, rate in enumerate(np.broadcast_to(fps, len(cameras)).tolist()):
            self._plan(latency_s + index / len(cameras) / rate, functools.partial(self._frame, index), 1 / rate)
        self._plan(latency_s, self._report, REPORT_S)
        self._plan(latency_s, self._tick, TICK_S)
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
                if period_s:
                    self._plan(due_s + period_s, action, period_s)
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

    def _plan(self, due_s: float, action: Callable[[], None], period_s: float = 0.0) -> None:
        heapq.heappush(self._events, (due_s, next(self._order), period_s, action))

    def _fix(self) -> None:
        odometry = self.config.odometry
        if odometry.source == "can":
            self.speed.push_message(self.world.can_speed(self.now_s))
        if (odometry.source == "nmea" or odometry.heading_port) and not self.receiver_silent:
            for fix in self._parser.feed(self.world.nmea(self.now_s), self.now_s):
                self.speed.push_message(fix)

    def _frame(self, camera: int) -> None:
        if self.control_frozen or self.pipeline_ended or self._random.random() < self.world.flaws.dropped_frames:
            return
        exposed_s = self.now_s - self._latency_s - self.world.config.camera[camera].latency_ms / 1000
        stamped_s = self.now_s - self._latency_s - self.config.camera[camera].latency_ms / 1000
        lost = self.camera_lost or camera in self.lost_cameras
        if self._draws and not lost:
            image = self.world.photograph(exposed_s, camera)
        else:
            image = np.broadcast_to(np.uint8(0 if lost else 128), (*self.world.cameras[camera].size_px[::-1], 3))
        self.vision.captures[camera].accept(Picture(image, stamped_s), self.now_s)
        self.speed.catch_up()
        self.speed.poll()
        self._start_inference()

    def _start_inference(self) -> None:
        if not self._inferring and (frame := self.vision.frames.take(0.0)):
            self.perception.begin(frame, self.now_s)
            self._plan(self.now_s + self.stall_s, functools.partial(self._infer, frame, self.now_s))
            self._inferring, self.stall_s = True, 0.0

    def _infer(self, frame: Frame, started_s: float) -> None:
        """The result is worked out at once, and held back for the time that a model takes, which a band shortens."""
        self.perception.perceive(frame, started_s)
        rows = self.perception.sightings[-1].plants.rows if self.perception.sightings else (0.0, 1.0)
        self._plan(self.now_s + self._inference_s * min(1.0, rows[1] + rows[0]), self._place)

    def _place(self) -> None:
        while self.perception.sightings:
            sighting = self.perception.sightings.popleft()
            if self.vision.place(sighting):
                for watch in self.after_sighting:
                    watch(sighting)
        self._inferring = False
        self._start_inference()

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
            self.controller.latch(fault)
        while reports.counts and self.world.counter is self.world.board:
            self.speed.push_count(*reports.counts.popleft())
        for wheel, driver, board in self._counters:
            _serve_until(driver, board, now_s - TICK_S, now_s)
            while driver.counts:
                self.speed.push_count(*driver.counts.popleft(), wheel)
        self.speed.poll()
        healthy = self.vision.healthy(now_s) and reports.state["ready"]
        orders = self.controller.step(now_s, healthy)
        for watch in self.after_step:
            watch(orders)
        message = reports.message(orders)
        if not (self.bridge_frozen or self.bridge_ended):
            self._bridge.obey(message, now_s)
