"""The live pipeline: capture, perception and control threads around the pure control step."""

import gc
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack

from edgeweed.actuation.bridge import NOT_CLOSED, Bridge
from edgeweed.cameras.camera import Camera
from edgeweed.cameras.capture import Capture
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.core.latency import Profile
from edgeweed.perception.perceiver import Perceiver
from edgeweed.runtime.config import Config
from edgeweed.runtime.controller import TICK_S, Controller, TopSpeed
from edgeweed.runtime.perception_loop import PerceptionLoop, Sighting
from edgeweed.runtime.speed_input import SharedFrames, SpeedInput, counter_link

_SWITCH_INTERVAL_S = 0.0005  # how long one thread may keep Python's lock from another; the default is 5 ms
_JOIN_S = 3.0
_MOVING_MM_S = 100.0


class Pipeline:
    """Runs while it is entered as a context manager. The board's port opens last, so bad input never reaches it."""

    def __init__(self, config: Config, camera: Camera, see: Perceiver) -> None:
        self.config, self.see = config, see
        self._stop, self._wake = threading.Event(), threading.Event()
        self._requests: deque[Callable[[], None]] = deque()  # run by the control thread
        source = config.speed_source(now_s())
        self.speed = SpeedInput(source, counter_link(config.odometry, config.board))
        self.controller = Controller(config, source.odometer)
        self.capture = Capture(camera, self._is_moving)
        self.capture.frames = SharedFrames(source)
        self.perception = PerceptionLoop(see, self.capture.frames, self._wake)
        self.profile = Profile()
        self.latest: Sighting | None = None
        self.frames_used = self.frames_unplaced = 0
        self.odometry_trouble: str | None = None
        self.crash: BaseException | None = None

    def __enter__(self) -> "Pipeline":
        with ExitStack() as stack:
            loops = {"capture": self.capture.run, "perception": self.perception.run, "control": self._control}
            self.speed.open(stack)
            gc.collect()
            gc.freeze()  # or each full collection would walk the libraries' objects, with every thread stopped
            stack.callback(gc.unfreeze)
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(_SWITCH_INTERVAL_S)
            tool = self.config.tool
            self.bridge = Bridge(self.config.board.link(tool.lanes), tool.min_on_ms / 1000)
            self.started_host_s = now_s()
            for name, loop in (self.speed.source.loops | loops).items():
                thread = threading.Thread(target=self._guard, args=(loop,), name=name, daemon=True)
                thread.start()
                stack.callback(thread.join, _JOIN_S)
            stack.callback(self._stop.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped_host_s = now_s()
        self._stack.close()

    def arm(self) -> None:
        """Arm as soon as the inputs are healthy. This also clears a fault."""
        self.check_may_arm()
        self._requests.append(self.speed.source.on_arm)
        self._requests.append(self.controller.request_arm)

    def disarm(self) -> None:
        self._requests.append(self.controller.safety.disarm)

    def check_may_arm(self) -> None:
        if names := self.see.unstated_classes:
            raise InputError(
                f"will not arm: no role is given for {', '.join(map(repr, names))}; "
                "list each class under crop, weed or ignore in [perception]"
            )
        blind = "a recorded source" if self.capture.camera.recorded else ""
        blind = blind if self.speed.source.knows_motion else "fixed odometry"
        if blind and self.config.board.kind != "none" and not self.config.safety.bench_test:
            raise InputError(
                f"will not arm a real board on {blind}, which cannot tell whether the robot moves; "
                "for a test with water, set bench_test = true under [safety]"
            )

    def top_speed(self) -> TopSpeed | None:
        """From the latency measured so far. None until a frame has been through."""
        total, period_s = self.profile.stages.get("total"), self.capture.period_s()
        if not (total and period_s):
            return None
        busy_s = sum(self.profile.stages[stage].percentile_s(95) for stage in self._perception_stages)
        return self.controller.top_speed(total.percentile_s(95), max(period_s, busy_s))

    def _is_moving(self) -> bool:
        motion = self.controller.motion
        return motion is not None and abs(motion.speed_mm_s) > _MOVING_MM_S

    def _guard(self, loop: Callable[[threading.Event], None]) -> None:
        try:
            loop(self._stop)
        except BaseException as error:
            self.crash = self.crash or error
            self._stop.set()

    def _control(self, stop: threading.Event) -> None:
        try:
            while not stop.is_set():
                self._wake.clear()
                self._tick()
                self._wake.wait(TICK_S)
        finally:
            if not self.bridge.close():
                self.controller.safety.latch(NOT_CLOSED)

    def _tick(self) -> None:
        controller = self.controller
        fault = self.bridge.check()
        self.speed.poll(self.bridge)
        while self._requests:
            self._requests.popleft()()
        if fault := fault or self.perception.fault(now_s()):
            controller.safety.latch(fault)
        placed = []
        while self.perception.sightings:
            sighting, started_s = self.perception.sightings.popleft(), now_s()
            self.frames_unplaced += not controller.see(sighting.plants, sighting.frame.exposed_host_s)
            placed.append((sighting, started_s, now_s()))
        healthy = self.capture.trouble is None and self.perception.working and self.bridge.ready
        stepped_s = now_s()
        self.bridge.send(controller.step(stepped_s, healthy))
        sent_s = now_s()
        self.odometry_trouble = self.speed.trouble(stepped_s)
        for sighting, started_s, mapped_s in placed:
            frame = sighting.frame
            self._perception_stages = tuple(sighting.plants.stages_s)
            self.profile.add(
                {
                    "capture": frame.arrived_host_s - frame.exposed_host_s,
                    "queues": sighting.started_host_s - frame.arrived_host_s + started_s - sighting.finished_host_s,
                    **sighting.plants.stages_s,
                    "map": mapped_s - started_s,
                    "schedule": sent_s - stepped_s,
                    "total": sent_s - frame.exposed_host_s,
                }
            )
            self.latest = sighting
            self.frames_used += 1
