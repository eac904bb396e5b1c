"""The daemon's own control cycle and bridge, driven through a simulated world in virtual time."""

import functools
import heapq
import itertools
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from edgeweed.actuation.bridge.group import BoardGroup, Boards
from edgeweed.actuation.bridge.link import BridgeLink
from edgeweed.cameras.camera import Picture
from edgeweed.cameras.playback import Playback
from edgeweed.config.robot import Config
from edgeweed.control.commands import Arm
from edgeweed.control.inputs import Equipment
from edgeweed.control.records import Entry, Journal
from edgeweed.control.status import Status
from edgeweed.control.weeder import Weeder
from edgeweed.core.orders import TICK_S
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants
from edgeweed.link.boards import BoardLink
from edgeweed.odometry.sources.kinds import speed_source
from edgeweed.perception.live import FrameDetector, PerceiverDetector
from edgeweed.perception.perceiver import Perceiver
from edgeweed.runtime.cycle import ControlCycle
from edgeweed.runtime.inputs.board_gate import BoardGate
from edgeweed.runtime.inputs.equipment import describe_equipment
from edgeweed.runtime.inputs.perception_loop import Sighting
from edgeweed.runtime.inputs.speed import SpeedInput
from edgeweed.sim.boards import Board
from edgeweed.sim.bridge import InMemoryBridge
from edgeweed.sim.detectors import FunctionDetector, StandIn, TrueMasks
from edgeweed.sim.world import World, receiver_baud

_CAN_PERIOD_S = 0.1
_HOLD_UP_EVERY_S = 5.0


class VirtualRun:
    """Between calls of `run_until`, a part can be broken by setting its flag."""

    def __init__(
        self,
        world: World,
        see: Callable[[np.ndarray], Plants] | StandIn,
        fps: float | Sequence[float] = 30,
        latency_s: float = 0.03,
        inference_s: float = 0.0,
        believed: Config | None = None,
        arm: bool = True,
    ) -> None:
        """A frame arrives `latency_s` and its camera's own latency after its exposure. The cameras share one model.

        `believed` is the runtime's config, where that is not the world's.
        """
        self.world, self._latency_s, self._inference_s = world, latency_s, inference_s
        self.config = config = believed or world.config
        self.now_s = 0.0
        self.lost_cameras: set[int] = set()
        self.camera_lost = self.receiver_silent = False  # every camera
        self.control_frozen = self.pipeline_ended = False
        self.stall_s = 0.0  # added to the next inference
        self.listeners: list[Journal] = []  # each is told all that the Weeder takes in and gives out
        self._only_tracks = isinstance(see, TrueMasks)  # so nothing else looks at the pictures
        self._inferring, self._is_heard = False, True
        self._random = np.random.default_rng([world.flaws.seed, 2])
        self._bridges: list[InMemoryBridge] = []
        self._assemble(see)

        self._order = itertools.count()
        self._events: list[tuple[float, int, float, Callable[[], None]]] = []
        self._arrives_s = [0.0] * len(config.camera)  # each camera's last frame
        if config.odometry.source == "can":
            self._plan(latency_s, lambda: self.speed.push_message(world.can_speed(self.now_s)), _CAN_PERIOD_S)
        if receiver_baud(config.odometry):
            self._plan(world.receiver.next_s, self._hear_receiver)
        for index, rate in enumerate(np.broadcast_to(fps, len(config.camera)).tolist()):
            self._plan(latency_s + index / len(config.camera) / rate, functools.partial(self._frame, index), 1 / rate)
        self._tick_s = latency_s
        if arm:
            self.cycle.submit(Arm())

    @property
    def status(self) -> Status:
        return self.cycle.status

    def run_until(self, until_s: float) -> None:
        while (at_s := min(self._events[0][0], self._tick_s, *(each.next_s for each in self._bridges))) <= until_s:
            self.now_s = now_s = max(self.now_s, at_s)
            for bridge in self._bridges:
                if bridge.next_s <= now_s:
                    bridge.service()
            if self._events[0][0] <= now_s:
                due_s, _, period_s, action = heapq.heappop(self._events)
                if period_s:
                    self._plan(due_s + period_s, action, period_s)
                action()
            elif self._tick_s <= now_s:
                self._tick()
        self.now_s = until_s

    def kill_pipeline(self) -> None:
        """The bridge, if it runs, finds that its input has ended."""
        self.pipeline_ended = True
        for bridge in self._bridges[: len(self.world.board.each)]:
            bridge.stop()

    def _assemble(self, see: Callable[[np.ndarray], Plants] | StandIn) -> None:
        config, world = self.config, self.world
        self.speed = source = speed_source(config, start_host_s=0.0)
        detector: FrameDetector = see if isinstance(see, StandIn) else FunctionDetector(see)
        equipment = Equipment(measures_speed=source.knows_motion, speed_from_board=source.needs_counts)
        equipment = replace(equipment, roles=world.field.species.roles)
        if isinstance(see, Perceiver):
            detector, equipment = PerceiverDetector(see, config), describe_equipment(config, see, source)
        # A simulated valve harms nothing, so it may arm on an assumed speed.
        harmless = config.model_copy(update={"safety": config.safety.model_copy(update={"bench_test": True})})
        self.weeder = Weeder(harmless, source.odometer, replace(equipment, dry_run=config.board.kind == "none"))
        self.weeder.journal = self._tell_listeners
        self._link = self._connect_valves(config.link(), config.shortest_pulse_s)
        self.bridge = self._bridges[0]
        speed, counters = SpeedInput(source, config.odometry, config.board), (world.counter, world.right_counter)
        speed.connect_counters(lambda wheel, link: self._connect(link, 0.0, counters[wheel]), ExitStack())
        cameras = [Playback("simulated", iter(())) for _ in config.camera]
        self.cycle = ControlCycle(self.weeder, cameras, detector, speed, self._clock)

    def _connect_valves(self, link: BoardLink, min_on_s: float) -> Boards:
        if not link.parts:
            return self._connect(link, min_on_s, self.world.board)
        wired = zip(link.parts, self.world.board.parts, strict=True)
        boards = BoardGroup([self._connect(part, min_on_s, board) for part, board in wired], link, self._clock, True)
        self.weeder.gates.append(BoardGate(boards, self.config.tools))
        return boards

    def _connect(self, link: BoardLink, min_on_s: float, board: Board | None) -> BridgeLink:
        assert board, "the world has a board for each link of its config"
        self._bridges.append(bridge := InMemoryBridge(link, min_on_s, board, self._clock))
        return BridgeLink(bridge, link, self._clock)

    def _clock(self) -> float:
        return self.now_s

    def _tell_listeners(self, entry: Entry) -> None:
        for listener in self.listeners:
            listener(entry)

    def _plan(self, due_s: float, action: Callable[[], None], period_s: float = 0.0) -> None:
        heapq.heappush(self._events, (due_s, next(self._order), period_s, action))

    def _tick(self) -> None:
        self._tick_s = self.now_s + TICK_S
        if not (self.control_frozen or self.pipeline_ended):
            self.cycle.run_once(self._link)
            self.pipeline_ended = bool(self.status.board.bridge_lost)

    def _hear_receiver(self) -> None:
        receiver = self.world.receiver
        if (data := receiver.read(self.now_s)).endswith(b"$"):  # a sentence is lost whole, or not at all
            self._is_heard = not self.receiver_silent
        if data and self._is_heard:
            self.speed.push_bytes(data, self.now_s)
        self._plan(receiver.next_s, self._hear_receiver)

    def _frame(self, camera: int) -> None:
        """It is due now, unless it is held up."""
        if self.control_frozen or self.pipeline_ended or self._random.random() < self.world.flaws.dropped_frames:
            return
        flaws, settings = self.world.flaws.camera, self.config.camera[camera]
        stamped, known_s = settings.has_own_stamps, settings.latency_s
        if (delay_s := flaws.delay_s) is None:
            delay_s = self._latency_s + self.world.config.camera[camera].latency_s
            known_s += self._latency_s * (stamped or settings.latency_ms is not None)
        late_s = flaws.held_up_s * (self.now_s % _HOLD_UP_EVERY_S > _HOLD_UP_EVERY_S - 1)
        late_s += self._random.uniform(0, flaws.jitter_s) if flaws.jitter_s else 0.0
        self._arrives_s[camera] = arrives_s = max(self.now_s + late_s, self._arrives_s[camera] + 1e-6)
        stamp_s = (self.now_s if stamped else arrives_s) - known_s
        self.world.note_exposure(camera, stamp_s, self.now_s - delay_s)
        arrive = functools.partial(self._arrive, camera, stamp_s, stamped)
        self._plan(arrives_s, arrive) if arrives_s > self.now_s else arrive()

    def _arrive(self, camera: int, stamp_s: float, stamped: bool) -> None:
        if self.camera_lost or camera in self.lost_cameras:
            image = np.broadcast_to(np.uint8(0), (*self.world.cameras[camera].size_px[::-1], 3))
        else:
            draw = self.world.thumbnail if self._only_tracks else self.world.photograph
            image = draw(self.world.exposed_s(camera, stamp_s), camera)
        self.cycle.captures[camera].accept(Picture(image, stamp_s, stamped=stamped), self.now_s)
        self.speed.catch_up()
        self._start_inference()

    def _start_inference(self) -> None:
        while not self._inferring and (frame := self.cycle.frames.take(0.0)):
            if self.cycle.perception.begin(frame):
                self._plan(self.now_s + self.stall_s, functools.partial(self._infer, frame))
                self._inferring, self.stall_s = True, 0.0

    def _infer(self, frame: Frame) -> None:
        """The result is worked out at once, and held back for the time that a model takes, which a band shortens."""
        sighting = self.cycle.perception.infer(frame)
        top, bottom = sighting.plants.rows if sighting else (0.0, 1.0)
        taken_s = self._inference_s * min(1.0, top + bottom)
        if sighting:  # the time that this computer took must not reach the result
            plants = replace(sighting.plants, stages_s={"infer": taken_s})
            sighting = replace(sighting, plants=plants, finished_host_s=self.now_s + taken_s)
        self._plan(self.now_s + taken_s, functools.partial(self._deliver, sighting))

    def _deliver(self, sighting: Sighting | None) -> None:
        self.cycle.perception.finish(sighting)
        if sighting:
            self._tick()  # a sighting wakes the control thread
        self._inferring = False
        self._start_inference()
