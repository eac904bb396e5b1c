"""The control step: sightings, motion, reports and commands in, and orders and a status out.

The daemon, the simulator, replay and a user's own program all drive this one object. It is handed the time.
"""

import math
from dataclasses import replace
from types import MappingProxyType

from edgeweed.config.robot import Config
from edgeweed.config.tool_checks import class_error
from edgeweed.config.tuning import tuned
from edgeweed.control.commands import Arm, Command, Disarm, EndPrime, Latch, Prime, StartLaneTest, Tune
from edgeweed.control.frame_statistics import FrameStatistics
from edgeweed.control.inputs import CameraReport, Equipment, Inputs, ModelReport
from edgeweed.control.lane_test import why_not_still
from edgeweed.control.lane_tool import LaneTool
from edgeweed.control.planning.planner import LanePlanner
from edgeweed.control.planning.timetable import EdgeTimetable
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.records import CommandRecord, Journal, SightingRecord, StepRecord
from edgeweed.control.rig_findings import flawed_cameras
from edgeweed.control.safety import SafetyMachine, State, arming_bar
from edgeweed.control.sight_watch import SightWatch
from edgeweed.control.sighting_router import SightingRouter
from edgeweed.control.status import CameraStatus, Status
from edgeweed.control.tool_control import ToolControl
from edgeweed.control.top_speed import TopSpeed
from edgeweed.control.top_speeds import TopSpeeds, unstated_delay_s
from edgeweed.control.troubles import TroubleFinder
from edgeweed.core.errors import InputError
from edgeweed.core.gate import Gate
from edgeweed.core.motion import Motion
from edgeweed.core.orders import BoardReport, LinkTiming, Orders, Pulse
from edgeweed.core.placement import Placement
from edgeweed.core.targets import Target
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.band_hint import BandHint
from edgeweed.odometry.estimation.odometer import Odometer

_EVENTS_KEPT = 100
_UNSURE_MM = 20.0
_AS_STATED = LinkTiming()


class Weeder:
    """Before each `step` come the commands and the sightings that have arrived since the last. All on one thread."""

    def __init__(self, config: Config, odometer: Odometer, equipment: Equipment) -> None:
        if error := class_error(config.tools, config.perception.mode, equipment.roles):
            raise InputError(error)
        self.config, self.odometer, self.equipment = config, odometer, equipment
        self.arming_bar = arming_bar(equipment, config.safety.bench_test)
        self.journal: Journal = lambda entry: None
        self.gates: list[Gate] = []
        self.tools = _make_tools(config, equipment, self.gates)
        self.rasters_needed = tuple(sorted({name for tool in self.tools for name in tool.classes.rasters_needed}))
        # A blade's edges have the least room to move, so they get their places on the wire first.
        self._planning_order = sorted(self.tools, key=lambda tool: tool.settings.kind != "hoe")
        self.frames = FrameStatistics(len(config.camera))
        self.safety = SafetyMachine(config.tools, self._tell)
        self._router, self._sight_watch = SightingRouter(config, equipment, self.tools), SightWatch()
        self._trouble_finder, self._top_speeds = TroubleFinder(config, equipment, self.tools), TopSpeeds(self.tools)
        self._inputs = Inputs(BoardReport(), (CameraReport(),) * len(config.camera), ModelReport())
        self._epoch = odometer.epoch
        self._now_s = self._first_host_s = math.nan
        self._steps = 0
        self._motion: Motion | None = None
        self._speed_trouble: str | None = None
        self._model_fault: Cause | None = None
        self._held: Reason | None = Reason.DISARMED
        self._shots_by_lane = [0] * config.outputs
        self._events: tuple[tuple[int, str], ...] = ()

    @property
    def planner(self) -> LanePlanner:
        """That of the first tool of lanes."""
        return next(tool.planner for tool in self.tools if isinstance(tool, LaneTool))

    def command(self, command: Command, now_s: float) -> Cause | None:
        """Returns the refusal, if there is one."""
        match command:
            case Arm():
                return self.arming_bar or self._arm(command, now_s)
            case StartLaneTest():
                return self.safety.start_lane_test(command, now_s, self._why_not_still())
            case Prime():
                return self.safety.prime(command, now_s, self._why_not_still())
            case EndPrime():
                self.safety.end_prime(command)
            case Tune(values):
                try:
                    self.retune(tuned(self.config, self.equipment.knobs(self.config), values))
                except InputError as error:
                    return Cause(Reason.BAD_VALUE, str(error))
                self._tell("tuned: " + ", ".join(f"{key} = {value}" for key, value in values.items()))
            case Disarm():
                self.journal(CommandRecord("disarm"))
                self.safety.disarm()
            case Latch(fault):
                self._latch(fault)
        return None

    def retune(self, config: Config) -> None:
        """Take up the keys of a config that `Tune` can change."""
        self.journal(config)
        self.config = config
        for tool in self.tools:
            tool.tune(config)
        self._trouble_finder = TroubleFinder(config, self.equipment, self.tools)

    def add_sighting(
        self, plants: Plants, exposed_host_s: float, camera: int = 0, placement: Placement | None = None
    ) -> bool:
        """Put a frame's plants on the map. False where the pose at its exposure is not known.

        Without a `placement`, the camera and its stamp are taken to be as the config says.
        """
        router = self._router
        router.fit_views(camera, plants)
        self._check_epoch()
        placement = placement or Placement(self.odometer.motion_at(exposed_host_s))
        self.journal(SightingRecord(plants, exposed_host_s, camera, self._epoch, placement, self.rasters_needed))
        if placement.motion is None:
            return False
        if fault := router.add(plants, placement.motion, placement, camera, self._is_arming_or_armed):
            self.safety.latch(fault)  # it is not journalled, since a replay finds it for itself
        return True

    def step(self, now_s: float, inputs: Inputs) -> Orders:
        """A fault in `inputs` is latched after the commands, so that no `Arm` can clear one that it knew nothing of."""
        safety = self.safety
        self._hear(inputs, now_s)
        self._check_epoch()
        trouble = self.odometer.trouble(now_s)
        self._speed_trouble = trouble and (inputs.speed_port_trouble or trouble)
        self._motion = motion = None if trouble else self.odometer.motion_at(now_s)
        healthy = self._sight_watch.is_ready(inputs.cameras, inputs.model, now_s) and not self._model_fault
        safety.update(now_s, healthy and motion is not None, self._why_not_still())
        since_s = now_s - self._now_s if self._steps else 0.0
        self._now_s, self._first_host_s = now_s, self._first_host_s if self._steps else now_s
        self._steps += 1
        planned = self._plan(now_s, since_s, motion)
        held, fault = self._held and self._held.value, str(safety.fault) if safety.fault else None
        healthy &= inputs.board.ready
        link = None if inputs.board.timing == _AS_STATED else inputs.board.timing
        closures = tuple(tool.closures for tool in self.tools) if self.gates else ()
        given = planned, inputs.rig.bound, link, closures, inputs.speed_doubted
        self.journal(StepRecord(now_s, healthy, self._epoch, motion, self._is_arming_or_armed, held, fault, *given))
        orders = safety.orders(planned.pulses, planned.cancel)
        return replace(orders, targets=planned.targets) if planned.targets else orders

    def band_hint(self, camera: int) -> BandHint:
        inputs = self._inputs
        # While the scale is being found, ground is worth seeing again lower in the picture, when it is placed better.
        period_s = None if inputs.rig.bound.across_mm > _UNSURE_MM else inputs.cameras[camera].period_s
        return self._router.band_hint(camera, self._motion, period_s, unstated_delay_s(inputs.rig, camera))

    def top_speed(self, latency_s: float, period_s: float, camera: int = 0) -> TopSpeed:
        """For a camera with this latency from exposure to the map, and this time from one frame used to the next."""
        return min(tool.top_speed(latency_s, period_s, camera) for tool in self.tools)

    def status(self) -> Status:
        """As of the last step. Nothing in it changes afterwards."""
        inputs, safety, motion, frames = self._inputs, self.safety, self._motion, self.frames.cameras
        running_s = self._now_s - self._first_host_s if self._steps else 0.0
        top, by_tool, by_camera = self._top_speeds.find(inputs, frames)
        lost = frozenset([index for index, camera in enumerate(inputs.cameras) if camera.trouble])
        flawed, no_crop = flawed_cameras(inputs.rig), self._router.no_crop if safety.state == State.ARMED else {}
        tools = tuple([tool.status(tool.closed_by(lost, flawed, no_crop), by_tool[tool.index]) for tool in self.tools])
        speed = self._speed_trouble, motion.speed_mm_s if motion else 0.0
        troubles = self._trouble_finder.troubles(inputs, self._now_s, running_s, frames, *speed, tools, no_crop)
        return Status(
            host_s=self._now_s,
            seconds=running_s,
            steps=self._steps,
            config=self.config,
            equipment=self.equipment,
            state=safety.state,
            fault=safety.fault,
            stops=safety.stops,
            held=self._held,
            tools=tools,
            lane_test=safety.lane_test,
            prime=safety.prime_progress,
            troubles=MappingProxyType(troubles),
            events=self._events,
            motion=motion,
            rig=inputs.rig,
            field=inputs.field_summary,
            top_speed=top,
            cameras=tuple(map(CameraStatus, inputs.cameras, frames, self._router.views, by_camera)),
            model_hung=bool(self._model_fault and self._model_fault.reason == Reason.MODEL_HUNG),
            bad_model_outputs=inputs.model.bad_count,
            latency=self.frames.latency,
            board=inputs.board,
            shots_by_lane=tuple(self._shots_by_lane),
        )

    @property
    def _is_arming_or_armed(self) -> bool:
        return self.safety.state in (State.ARMING, State.ARMED)

    def _hear(self, inputs: Inputs, now_s: float) -> None:
        board, before, self._inputs = inputs.board, self._inputs.board, inputs
        for tool in self.tools:
            tool.hear(board, now_s)
        for _, lane, on in board.switched:
            if on and lane < len(self._shots_by_lane):
                self._shots_by_lane[lane] += 1
        if board.switched or (board.dropped, board.trouble) != (before.dropped, before.trouble):
            self.journal(board)
        self._model_fault = self._sight_watch.fault(inputs.model, now_s)
        if fault := self.safety.hear(board) or self._model_fault:
            self._latch(fault)

    def _arm(self, command: Arm, now_s: float) -> Cause | None:
        was_at_rest = self.safety.is_at_rest
        if (refusal := self.safety.arm(command, now_s)) or not was_at_rest:
            return refusal
        self.journal(CommandRecord("arm"))
        self._router.restart_crop_watch()
        self.odometer.assume_forward()
        return None

    def _latch(self, fault: Cause) -> None:
        if self.safety.latch(fault):
            self.journal(CommandRecord("fault", str(fault)))

    def _plan(self, now_s: float, since_s: float, motion: Motion | None) -> Orders:
        """A cancel closes the whole board, so a tool that is stopped alone sends one only if it has a lane to close."""
        tools, held, for_crop = self._planning_order, self._why_held(motion), self._router.crop_hold
        stopped = [tool for tool in tools if tool.hold(held, for_crop, motion, since_s)]
        self._held = self.tools[0].held if all(tool.held for tool in tools) else None
        cancel = bool(stopped) and (bool(self._held) or any(tool.is_busy(now_s) for tool in stopped))
        moving = [(tool, tool.motion) for tool in tools if tool.motion]
        for tool, own in moving:
            cancel |= tool.look(own, self._inputs)
        for tool in tools if cancel else ():
            tool.cancel(now_s)
        pulses: list[Pulse] = []
        targets: list[Target] = []
        for tool, own in moving:
            more_pulses, more_targets = tool.plan(own, self.journal)
            pulses += more_pulses
            targets += more_targets
        return Orders(self.safety.state == State.ARMED, cancel, pulses, targets)

    def _why_held(self, motion: Motion | None) -> Reason | None:
        """For every tool alike."""
        if self.safety.state != State.ARMED:
            return Reason.DISARMED
        if motion is None:
            return Reason.SPEED_UNKNOWN
        return Reason.REVERSING if motion.speed_mm_s < 0 else None

    def _why_not_still(self) -> Cause | None:
        return why_not_still(self._motion, self._speed_trouble) if self.equipment.measures_speed else None

    def _check_epoch(self) -> None:
        if self.odometer.epoch != self._epoch:
            self._epoch = self.odometer.epoch
            self._router.forget_all()

    def _tell(self, event: str) -> None:
        number = self._events[-1][0] + 1 if self._events else 1
        self._events = (*self._events[1 - _EVENTS_KEPT :], (number, event))


def _make_tools(config: Config, equipment: Equipment, gates: list[Gate]) -> list[ToolControl]:
    timetable = EdgeTimetable.of(config.link())
    if any(tool.kind == "point" for tool in config.tools):
        from edgeweed.control.points.point_tool import PointTool  # its loops are slow to load, and others need none
    return [
        PointTool(config, index, equipment, gates)
        if tool.kind == "point"
        else LaneTool(config, index, equipment, gates, timetable)
        for index, tool in enumerate(config.tools)
    ]
