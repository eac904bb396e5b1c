"""The live pipeline: capture, perception and control threads around the pure control step."""

import gc
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack

from edgeweed.actuation.bridge.link import NOT_CLOSED, Bridge
from edgeweed.cameras.camera import Camera
from edgeweed.config.robot import Config
from edgeweed.config.tuning import Knob, knobs, tuned
from edgeweed.control.lane_test import Clicks, movement
from edgeweed.control.records import BoardReport, StageTimings
from edgeweed.control.weeder import TICK_S, Controller, TopSpeed
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError
from edgeweed.core.latency import Profile
from edgeweed.core.motion import Motion
from edgeweed.odometry.sources.kinds import speed_source
from edgeweed.perception.perceiver import Perceiver
from edgeweed.runtime.inputs.frame_statistics import CameraRecord
from edgeweed.runtime.inputs.perception_loop import Sighting
from edgeweed.runtime.inputs.speed import SpeedInput
from edgeweed.runtime.inputs.vision import PerceiverEye, Vision

_SWITCH_INTERVAL_S = 0.0005  # how long one thread may keep Python's lock from another; the default is 5 ms
_JOIN_S = 3.0


class Pipeline:
    """Runs while it is entered as a context manager. The board's port opens last, so bad input never reaches it."""

    def __init__(self, config: Config, cameras: Camera | Sequence[Camera], see: Perceiver) -> None:
        """`cameras` are in the order of the config's tables."""
        cameras = cameras if isinstance(cameras, Sequence) else [cameras]
        self.config, self.see = config, see
        self._eye = eye = PerceiverEye(see, config)
        self._stop = threading.Event()
        self._requests: deque[Callable[[], None]] = deque()  # run by the control thread
        source = speed_source(config, now_s())
        self.speed = SpeedInput(source, config.odometry, config.board)
        self.controller = Controller(config, source.odometer)
        self.vision = Vision(config, cameras, eye, self.controller, source)
        self.cameras = [CameraRecord(capture) for capture in self.vision.captures]
        self.profile = Profile()
        self.latest: Sighting | None = None
        self.odometry_trouble: str | None = None
        self.crash: BaseException | None = None
        self.ticks = 0
        self.sighted = threading.Event()  # set as a frame's work ends, which is the best time for any other
        self.shots_by_lane = [0] * config.tool.lanes  # as the board reports them
        self.clicks: Clicks | None = None  # the last lane test
        self.side_troubles: dict[str, Callable[[], str | None]] = {}  # of what watches the run, by subject
        self._journalled: tuple[object, ...] = (None, 0, None)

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
        if self.clicks and self.clicks.running:
            raise InputError("will not arm during the lane test; wait for it, or disarm to stop it")
        self._requests.append(self.speed.source.on_arm)
        self._requests.append(self.controller.request_arm)

    def disarm(self) -> None:
        if self.clicks:
            self.clicks.stop("disarm was pressed")
        self._requests.append(self.controller.disarm)

    def test_lanes(self) -> None:
        """Click each valve in turn. It needs a disarmed robot that stands still, as far as anyone can tell."""
        if self.controller.safety.wanted or self._requests or (self.clicks and self.clicks.running):
            raise InputError("the lane test needs a disarmed robot; disarm it first")
        if why_not := movement(self._true_motion()) or (not self.bridge.ready and "the board is not ready"):
            raise InputError(f"the lane test will not start: {why_not}")
        self.controller.events.append("lane test")
        self.clicks = Clicks(self.config.tool.lanes, self.config.tool.min_on_ms)

    def knobs(self) -> list[Knob]:
        return knobs(self.config, self.see.gives_scores)

    def tune(self, values: Mapping[str, object]) -> None:
        """All of them or, with an InputError, none."""
        self.config = config = tuned(self.config, self.knobs(), values)
        self._eye.tune(config)
        self._requests.append(lambda: self.controller.tune(config))
        self.controller.events.append("tuned: " + ", ".join(f"{key} = {value}" for key, value in values.items()))

    def check_may_arm(self) -> None:
        self.see.check_roles()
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

    def top_speed(self) -> TopSpeed | None:
        """The lowest of the cameras'."""
        speeds = self.top_speeds()
        if not (known := [(top.m_s, index, top.limit) for index, top in enumerate(speeds) if top]):
            return None
        m_s, index, limit = min(known)
        return TopSpeed(m_s, limit + (f" (camera {index + 1})" if len(speeds) > 1 else ""))

    def _true_motion(self) -> Motion | None:
        return self.controller.motion if self.speed.source.knows_motion else None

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
                self.controller.latch(NOT_CLOSED)

    def _tick(self) -> None:
        controller, vision = self.controller, self.vision
        fault = self.bridge.check()
        self.speed.poll(self.bridge)
        while self._requests:
            self._requests.popleft()()
        if fault := fault or vision.perception.fault(now_s()):
            controller.latch(fault)
            if self.clicks:
                self.clicks.stop(fault)
        taken = []
        for _ in range(len(vision.perception.sightings)):  # not those that come meanwhile, or the step might never run
            sighting, started_s = vision.perception.sightings.popleft(), now_s()
            taken.append((sighting, vision.place(sighting), started_s, now_s()))
        stepped_s = now_s()
        switched = [self.bridge.switched.popleft() for _ in range(len(self.bridge.switched))]
        clicks = self.clicks if self.clicks and self.clicks.running else None
        orders = controller.step(stepped_s, vision.healthy(stepped_s) and self.bridge.ready and not clicks)
        self.bridge.send(clicks.step(stepped_s, self._true_motion(), switched) if clicks else orders)
        sent_s = now_s()
        self.odometry_trouble = self.speed.trouble(stepped_s)
        self._note_inputs(switched)
        for sighting, placed, started_s, mapped_s in taken:
            frame = sighting.frame
            stages_s = {
                "capture": frame.arrived_host_s - frame.exposed_host_s,
                "queues": sighting.started_host_s - frame.arrived_host_s + started_s - sighting.finished_host_s,
                **sighting.plants.stages_s,
                "map": mapped_s - started_s,
                "schedule": sent_s - stepped_s,
                "decided": sent_s - frame.arrived_host_s,
                "total": sent_s - frame.exposed_host_s,
            }
            self.profile.add(stages_s)
            controller.journal(StageTimings(frame.camera, stages_s))
            self.cameras[frame.camera].add(sighting, placed, stages_s["total"])
            self.latest = sighting
        self.ticks += 1
        if taken:
            self.sighted.set()

    def _note_inputs(self, switched: list[tuple[float, int, bool]]) -> None:
        for _, lane, on in switched:
            if on and lane < len(self.shots_by_lane):
                self.shots_by_lane[lane] += 1
        position, dropped, trouble = state = self.speed.source.position, self.bridge.dropped, self.bridge.trouble
        if position and position is not self._journalled[0]:
            self.controller.journal(position)
        if switched or state[1:] != self._journalled[1:]:
            self.controller.journal(BoardReport(switched, dropped, trouble))
        self._journalled = state
