"""One turn of the control loop: gather the inputs, step the `Weeder`, send its orders and publish its status.

The daemon runs it on a thread, the simulator in virtual time, and a user's program by calling `step`.
"""

import functools
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, TypeVar

from edgeweed.boom.follower import Follower
from edgeweed.boom.leader import Leader
from edgeweed.boom.member import Member
from edgeweed.cameras.camera import Camera
from edgeweed.cameras.capture import Capture
from edgeweed.cameras.pacer import WholeFramePacer
from edgeweed.config.robot import Config
from edgeweed.control.commands import Command, Latch, OpeningCommand
from edgeweed.control.inputs import CameraReport, Inputs
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.records import StageTimings
from edgeweed.control.rig_findings import doubts_the_speed
from edgeweed.control.safety import State
from edgeweed.control.weeder import Weeder
from edgeweed.core.clock import Clock
from edgeweed.core.orders import BoardReport, Orders
from edgeweed.link.nmea import Position
from edgeweed.odometry.fusion.report import NOT_CHECKED
from edgeweed.perception.live import FrameDetector, LivePerception
from edgeweed.runtime.inputs.perception_loop import Guidance, PerceptionLoop, Sighting
from edgeweed.runtime.inputs.sections import SectionInput
from edgeweed.runtime.inputs.self_check import SelfCheck
from edgeweed.runtime.inputs.speed import SharedFrames, SpeedInput
from edgeweed.runtime.watchers.camera_views import CameraView, CameraViews

if TYPE_CHECKING:
    from edgeweed.runtime.inputs.field import FieldInput

T = TypeVar("T")


class ValveLink(Protocol):
    """A `BridgeLink`, or a user's program that switches its own valves."""

    def poll(self) -> BoardReport: ...

    def send(self, orders: Orders) -> None: ...


class ControlCycle:
    """Other threads may use `status`, `submit`, `views`, `field.map`, `boom.summary` and `clock`, and nothing else."""

    def __init__(
        self, weeder: Weeder, cameras: Sequence[Camera], detector: FrameDetector, speed: SpeedInput, clock: Clock
    ) -> None:
        self.weeder, self.speed, self.clock = weeder, speed, clock
        self.status = weeder.status()
        self.views = CameraViews(len(cameras))
        # An assumed speed, or a recording's pictures, have nothing to do with how the robot moves.
        can_check = weeder.equipment.measures_speed and not weeder.equipment.recorded_source
        self.self_check = SelfCheck(weeder.config, speed.source) if can_check else None
        if self.self_check:
            weeder.odometer = self.self_check.odometer
        self.field, self.sections = _add_field(weeder), _add_sections(weeder)
        self.boom = _join_boom(weeder, speed)
        self.frames = SharedFrames(speed.source, self.self_check)
        self.captures = [
            Capture(camera, self._speed_mm_s, self.frames, index, _pacer(weeder.config, index))
            for index, camera in enumerate(cameras)
        ]
        self.perception = PerceptionLoop(
            LivePerception(detector, weeder.config),
            self._guidance(),
            clock,
            lambda camera: self.captures[camera].want_another(),
        )
        self.other_troubles: dict[str, Callable[[], str | None]] = {}  # by subject; none of these may wait
        self.other_troubles["speed source"] = lambda: speed.source.advice
        self.interlock: Cause | None = None  # while there is one, no command that could open a valve is obeyed
        self._commands: deque[tuple[Command, Future[Cause | None]]] = deque()
        self._position: Position | None = None

    def submit(self, command: Command) -> "Future[Cause | None]":
        """Queue a command for the next turn. The result is its refusal, if any, and comes once `status` shows it."""
        self._commands.append((command, answer := Future[Cause | None]()))
        return answer

    def run_once(self, link: ValveLink) -> None:
        weeder, clock = self.weeder, self.clock
        self.speed.poll(board := link.poll())
        if self.boom:
            self.boom.listen(clock(), self.status, self._obey)
        if self.self_check:
            self.self_check.poll(clock())
        answers = [(answer, self._take(command)) for command, answer in _take_all(self._commands)]
        placings = [self._place(sighting) for sighting in _take_all(self.perception.sightings)]
        stepped_s = clock()
        link.send(weeder.step(stepped_s, self._inputs(board, stepped_s)))
        sent_s = clock()

        if self.self_check:
            self.self_check.review()
        for placing in placings:
            self._count(*placing, stepped_s, sent_s)
        if (position := self.speed.source.position) and position is not self._position:
            self._position = position
            weeder.journal(position)
        self._publish()
        if self.boom:
            self.boom.speak(clock(), self.status)
        for sighting, *_ in placings:
            self.views.offer(sighting.frame.camera, functools.partial(self._view_of, sighting))
        for answer, refusal in answers:
            answer.set_result(refusal)

    def finish(self, all_off: bool) -> None:
        """The link has been closed, and this is whether every valve is known to be closed."""
        if not all_off:
            self.weeder.command(Latch(Cause(Reason.NOT_CLOSED)), self.clock())
        self._publish()

    def _take(self, command: Command) -> Cause | None:
        return self.boom.command(command, self._obey) if self.boom else self._obey(command)

    def _obey(self, command: Command) -> Cause | None:
        if self.interlock and isinstance(command, OpeningCommand):
            return self.interlock
        return self.weeder.command(command, self.clock())

    def _publish(self) -> None:
        self.status = self.weeder.status()
        self.perception.guidance = self._guidance()

    def _guidance(self) -> Guidance:
        hints = tuple(map(self.weeder.band_hint, range(len(self.status.cameras))))
        return Guidance(hints, self.status.config.perception, may_compile=self.status.state != State.ARMED)

    def _speed_mm_s(self) -> float | None:
        motion = self.status.motion
        return motion.speed_mm_s if motion else None

    def _inputs(self, board: BoardReport, now_s: float) -> Inputs:
        cameras = tuple(
            CameraReport(each.camera.name, each.trouble, each.ended, each.count, each.period_s())
            for each in self.captures
        )
        others = {subject: ask() for subject, ask in self.other_troubles.items()}
        rig = self.self_check.report(now_s) if self.self_check else NOT_CHECKED
        if self.boom:
            rig = self.boom.widened(rig, self.status)
            others |= self.boom.troubles
        if field := self.field:
            field.poll(now_s, self.speed.source.position, self.weeder.odometer, rig.bound)
            others |= field.troubles
        if self.sections:
            others |= self.sections.poll(now_s)
        given = board, cameras, self.perception.report, self.speed.port_trouble, others, rig, doubts_the_speed(rig)
        return Inputs(*given, field_summary=field.summary if field else None)

    def _place(self, sighting: Sighting) -> tuple[Sighting, bool, float, float]:
        """With the sighting come whether it reached the map, and when that work began and ended."""
        frame, began_s = sighting.frame, self.clock()
        self.weeder.journal(frame)
        placement = self.self_check.place(frame) if self.self_check else None
        placed = self.weeder.add_sighting(sighting.plants, frame.exposed_host_s, frame.camera, placement)
        return sighting, placed, began_s, self.clock()

    def _count(
        self, sighting: Sighting, placed: bool, began_s: float, mapped_s: float, stepped_s: float, sent_s: float
    ) -> None:
        frame = sighting.frame
        stages_s = {
            "capture": frame.arrived_host_s - frame.exposed_host_s,
            "queues": sighting.started_host_s - frame.arrived_host_s + began_s - sighting.finished_host_s,
            **sighting.plants.stages_s,
            "map": mapped_s - began_s,
            "schedule": sent_s - stepped_s,
            "decided": sent_s - frame.arrived_host_s,
            "total": sent_s - frame.exposed_host_s,
        }
        self.weeder.frames.add(frame.camera, frame.sequence, sighting.plants, placed, stages_s)
        self.weeder.journal(StageTimings(frame.camera, stages_s))

    def _view_of(self, sighting: Sighting, index: int = 0) -> CameraView:
        """As that tool takes it: weed is what it treats, and crop what it spares."""
        tool = self.weeder.tools[index]
        own = replace(sighting, plants=tool.classes.select(sighting.plants))
        return CameraView.of(own, tool.map.views[sighting.frame.camera], tool.motion, tool.map.ground)


def _pacer(config: Config, camera: int) -> WholeFramePacer | None:
    """Without the picture checks, only a whole frame shows that a camera has gone black."""
    return None if config.perception.picture_checks == "off" else WholeFramePacer(config.camera[camera].view_width_mm)


def _add_field(weeder: Weeder) -> "FieldInput | None":
    if not (settings := weeder.config.field):
        return None
    from edgeweed.runtime.inputs.field import FieldInput

    weeder.gates.append((field := FieldInput(weeder.config, settings)).gate)
    return field


def _add_sections(weeder: Weeder) -> SectionInput | None:
    if not (settings := weeder.config.sections):
        return None
    weeder.gates.append((sections := SectionInput(weeder.config, settings)).gate)
    return sections


def _join_boom(weeder: Weeder, speed: SpeedInput) -> Member | None:
    if not (settings := weeder.config.boom):
        return None
    given = weeder.config, speed.source, secrets.token_hex(8)
    return Leader(*given, weeder.odometer) if settings.leads else Follower(*given)


def _take_all(queue: deque[T]) -> list[T]:
    """What arrives meanwhile is left, or the step might never run."""
    return [queue.popleft() for _ in range(len(queue))]
