"""The live pipeline: capture, perception and control threads around the pure control step."""

import gc
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from edgeweed.actuation.bridge import NOT_CLOSED, Bridge
from edgeweed.cameras.camera import Camera
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.core.latency import Profile
from edgeweed.perception.perceiver import Perceiver
from edgeweed.runtime.camera_record import CameraRecord
from edgeweed.runtime.config import Config
from edgeweed.runtime.controller import TICK_S, Controller, TopSpeed
from edgeweed.runtime.perception_loop import Sighting
from edgeweed.runtime.speed_input import SpeedInput
from edgeweed.runtime.vision import PerceiverEye, Vision

_SWITCH_INTERVAL_S = 0.0005  # how long one thread may keep Python's lock from another; the default is 5 ms
_JOIN_S = 3.0


class Pipeline:
    """Runs while it is entered as a context manager. The board's port opens last, so bad input never reaches it."""

    def __init__(self, config: Config, cameras: Camera | Sequence[Camera], see: Perceiver) -> None:
        """`cameras` are in the order of the config's tables."""
        cameras = cameras if isinstance(cameras, Sequence) else [cameras]
        self.config, self.see = config, see
        eye = PerceiverEye(see, config)
        self._stop = threading.Event()
        self._requests: deque[Callable[[], None]] = deque()  # run by the control thread
        source = config.speed_source(now_s())
        self.speed = SpeedInput(source, config.odometry, config.board)
        self.controller = Controller(config, source.odometer)
        self.vision = Vision(config, cameras, eye, self.controller, source)
        self.cameras = [CameraRecord(capture) for capture in self.vision.captures]
        self.profile = Profile()
        self.latest: Sighting | None = None
        self.odometry_trouble: str | None = None
        self.crash: BaseException | None = None

    def __enter__(self) -> "Pipeline":
        with ExitStack() as stack:
            loops = {f"capture {capture.index + 1}": capture.run for capture in self.vision.captures}
            loops |= {"perception": self.vision.perception.run, "control": self._control}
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
        blind = "a recorded source" if any(each.camera.recorded for each in self.vision.captures) else ""
        blind = blind if self.speed.source.knows_motion else "fixed odometry"
        if blind and self.config.board.kind != "none" and not self.config.safety.bench_test:
            raise InputError(
                f"will not arm a real board on {blind}, which cannot tell whether the robot moves; "
                "for a test with water, set bench_test = true under [safety]"
            )

    def top_speeds(self) -> list[TopSpeed | None]:
        """Each camera's, from the latency measured so far. None until one of its frames has been through."""
        round_s = sum(record.busy_s() for record in self.cameras)  # the cameras take turns at one model
        return [
            self.controller.top_speed(record.latency.percentile_s(95), max(period_s, round_s), index)
            if record.used and (period_s := record.capture.period_s())
            else None
            for index, record in enumerate(self.cameras)
        ]

    def _guard(self, loop: Callable[[threading.Event], None]) -> None:
        try:
            loop(self._stop)
        except BaseException as error:
            self.crash = self.crash or error
            self._stop.set()

    def _control(self, stop: threading.Event) -> None:
        try:
            while not stop.is_set():
                self.vision.wake.clear()
                self._tick()
                self.vision.wake.wait(TICK_S)
        finally:
            if not self.bridge.close():
                self.controller.safety.latch(NOT_CLOSED)

    def _tick(self) -> None:
        controller, vision = self.controller, self.vision
        fault = self.bridge.check()
        self.speed.poll(self.bridge)
        while self._requests:
            self._requests.popleft()()
        if fault := fault or vision.perception.fault(now_s()):
            controller.safety.latch(fault)
        taken = []
        for _ in range(len(vision.perception.sightings)):  # not those that come meanwhile, or the step might never run
            sighting, started_s = vision.perception.sightings.popleft(), now_s()
            taken.append((sighting, vision.place(sighting), started_s, now_s()))
        stepped_s = now_s()
        self.bridge.send(controller.step(stepped_s, vision.healthy(stepped_s) and self.bridge.ready))
        sent_s = now_s()
        self.odometry_trouble = self.speed.trouble(stepped_s)
        for sighting, placed, started_s, mapped_s in taken:
            frame = sighting.frame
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
            self.cameras[frame.camera].add(sighting, placed, sent_s - frame.exposed_host_s)
            self.latest = sighting
