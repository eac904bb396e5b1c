"""The control step: sightings, motion, reports and commands in, and orders and a status out.

The daemon, the simulator, replay and a user's own program all drive this one object. It is handed the time.
"""

import math
from collections import defaultdict
from types import MappingProxyType

from edgeweed.config.robot import Config
from edgeweed.config.tuning import tuned
from edgeweed.control.area_accounts import AreaAccounts
from edgeweed.control.band_hints import BandHistory
from edgeweed.control.commands import Arm, Command, Disarm, Latch, StartLaneTest, Tune
from edgeweed.control.crop_watch import CropWatch
from edgeweed.control.frame_statistics import FrameStatistics
from edgeweed.control.inputs import CameraReport, Equipment, Inputs, ModelReport
from edgeweed.control.lane_test import why_not_still
from edgeweed.control.planning.planner import LanePlanner
from edgeweed.control.reasons import Cause, Reason
from edgeweed.control.records import CommandRecord, Journal, SightingRecord, StepRecord
from edgeweed.control.rig_findings import flawed_cameras
from edgeweed.control.safety import SafetyMachine, State, arming_bar
from edgeweed.control.sight_watch import SightWatch
from edgeweed.control.status import CameraStatus, Status
from edgeweed.control.stuck_ground import StuckGround
from edgeweed.control.top_speed import TopSpeed, camera_top_speed, spare_s, valve_top_speed
from edgeweed.control.troubles import TroubleFinder
from edgeweed.core.errors import InputError
from edgeweed.core.motion import Motion
from edgeweed.core.orders import TICK_S, BoardReport, LinkTiming, Orders
from edgeweed.core.placement import Placement
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.band_hint import BandHint
from edgeweed.odometry.estimation.odometer import Odometer

_EVENTS_KEPT = 100
_UNSURE_MM = 20.0
_AS_STATED = LinkTiming()


class Weeder:
    """Before each `step` come the commands and the sightings that have arrived since the last. All on one thread."""

    def __init__(self, config: Config, odometer: Odometer, equipment: Equipment) -> None:
        self.config, self.odometer, self.equipment = config, odometer, equipment
        self.arming_bar = arming_bar(equipment, config.safety.bench_test)
        self.journal: Journal = lambda entry: None
        self.planner = LanePlanner(config)
        self.frames = FrameStatistics(len(config.camera))
        self.safety = SafetyMachine(config.tool.lanes, config.tool.min_on_ms, self._tell)
        self._accounts = AreaAccounts(config)
        self._crop_watch, self._sight_watch = CropWatch(config, equipment), SightWatch()
        self._trouble_finder = TroubleFinder(config, equipment)
        self._bands = [BandHistory() for _ in config.camera]
        self._stuck_ground = [StuckGround() for _ in config.camera]
        self._inputs = Inputs(BoardReport(), (CameraReport(),) * len(config.camera), ModelReport())
        self._epoch = odometer.epoch
        self._now_s = self._first_host_s = math.nan
        self._steps = 0
        self._motion: Motion | None = None
        self._speed_trouble: str | None = None
        self._model_fault: Cause | None = None
        self._held: Reason | None = Reason.DISARMED
        self._closed_s: dict[str, float] = defaultdict(float)
        self._shots_by_lane = [0] * config.tool.lanes
        self._events: tuple[tuple[int, str], ...] = ()

    def command(self, command: Command, now_s: float) -> Cause | None:
        """Returns the refusal, if there is one."""
        match command:
            case Arm():
                return self.arming_bar or self._arm(command, now_s)
            case StartLaneTest():
                return self.safety.start_lane_test(command, now_s, self._why_not_still())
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
        self.planner.tune(config.tool)
        self._accounts.causes.tune(config)
        self._trouble_finder = TroubleFinder(config, self.equipment)  # a wider crop buffer may reach out of view

    def add_sighting(
        self, plants: Plants, exposed_host_s: float, camera: int = 0, placement: Placement | None = None
    ) -> bool:
        """Put a frame's plants on the map. False where the pose at its exposure is not known.

        Without a `placement`, the camera and its stamp are taken to be as the config says.
        """
        if self.planner.fit_view(camera, plants):
            self._forget_bands()
        self._check_epoch()
        placement = placement or Placement(self.odometer.motion_at(exposed_host_s))
        motion, view = placement.motion, self.planner.views[camera]
        self.journal(SightingRecord(plants, exposed_host_s, camera, self._epoch, placement))
        if motion is None:
            return False
        if self._stuck_ground[camera].is_due(plants, motion, view, self.planner.scheduler.horizon_s):
            self._forget()
        was_closed = self._crop_watch.closed_cameras.keys()
        if (fault := self._crop_watch.add(camera, plants, motion, view)) and self._is_arming_or_armed:
            self._forget()
            self.safety.latch(fault)  # it is not journalled, since a replay finds it for itself
        elif self._crop_watch.closed_cameras.keys() - was_closed:
            self._forget()  # the ground that is on its way to the tool is what raised the doubt
        if trusted := self._crop_watch.trusted_part(camera, plants, view):
            self.planner.add(trusted, motion, placement, camera)
            self._bands[camera].add(motion, view, plants.is_whole)
        if trusted or self.config.perception.mode != "indirect":  # which sees nothing without crop, in any light
            self._accounts.causes.add(camera, plants, motion.travelled_mm, view)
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
        if self._held and self._steps:
            self._closed_s[self._held.value] += now_s - self._now_s
        self._now_s, self._first_host_s = now_s, self._first_host_s if self._steps else now_s
        self._steps += 1
        planned = self._plan(now_s, motion)
        held, fault = self._held and self._held.value, str(safety.fault) if safety.fault else None
        healthy &= inputs.board.ready
        state, timing = (self._is_arming_or_armed, held, fault), inputs.board.timing
        link = None if timing == _AS_STATED else timing
        self.journal(StepRecord(now_s, healthy, self._epoch, motion, *state, planned, inputs.rig.bound, link))
        return safety.orders(planned.pulses, planned.cancel)

    def band_hint(self, camera: int) -> BandHint:
        view, motion, period_s = self.planner.views[camera], self._motion, self._inputs.cameras[camera].period_s
        # While the scale is being found, ground is worth seeing again lower in the picture, when it is placed better.
        if not (motion and period_s and motion.speed_mm_s > 0) or self._inputs.rig.bound.across_mm > _UNSURE_MM:
            return BandHint(view, motion)
        spare = spare_s(self.config.tool, view, self.planner.scheduler.notice_s, period_s, motion.speed_mm_s)
        return self._bands[camera].hint(view, motion, spare - 2 * TICK_S - self._unstated_delay_s(camera))

    def top_speed(self, latency_s: float, period_s: float, camera: int = 0) -> TopSpeed:
        """For a camera with this latency from exposure to the map, and this time from one frame used to the next."""
        scheduler = self.planner.scheduler
        by_camera = camera_top_speed(
            self.config.tool, self.planner.views[camera], scheduler.notice_s, latency_s, period_s
        )
        return min(by_camera, valve_top_speed(scheduler.least_room_s, self._accounts.crop_gaps.tight_mm) or by_camera)

    def status(self) -> Status:
        """As of the last step. Nothing in it changes afterwards."""
        inputs, safety, motion, finder = self._inputs, self.safety, self._motion, self._trouble_finder
        cameras, running_s = self._camera_statuses(), self._now_s - self._first_host_s if self._steps else 0.0
        top = _lowest_top_speed(cameras)
        too_fast = bool(motion and top and motion.speed_mm_s > top.m_s * 1000)
        no_crop = self._crop_watch.closed_cameras if safety.state == State.ARMED else {}
        troubles = finder.troubles(
            inputs, self._now_s, running_s, self.frames.cameras, self._speed_trouble, too_fast, self._held, no_crop
        )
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
            closed_by=finder.closed_by(
                self._held, inputs.cameras, flawed_cameras(inputs.rig) | no_crop, self.planner.lookahead, motion
            ),
            lane_test=safety.lane_test,
            troubles=MappingProxyType(troubles),
            events=self._events,
            motion=motion,
            rig=inputs.rig,
            buffer_growth=self.planner.growth,
            top_speed=top,
            cameras=cameras,
            model_hung=bool(self._model_fault and self._model_fault.reason == Reason.MODEL_HUNG),
            bad_model_outputs=inputs.model.bad_count,
            latency=self.frames.latency,
            board=inputs.board,
            pulses=self.planner.scheduler.shots,
            shots_by_lane=tuple(self._shots_by_lane),
            ground_m2=MappingProxyType(dict(self._accounts.area_m2)),
            worked_m2=self._accounts.worked_m2,
            saved_share=self._accounts.saved_share,
            closed_s=MappingProxyType(dict(self._closed_s)),
        )

    @property
    def _is_arming_or_armed(self) -> bool:
        return self.safety.state in (State.ARMING, State.ARMED)

    def _hear(self, inputs: Inputs, now_s: float) -> None:
        board, before, self._inputs = inputs.board, self._inputs.board, inputs
        if board.timing != before.timing:
            self.planner.scheduler.adapt(board.timing)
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
        self._crop_watch.restart()
        self.odometer.assume_forward()
        return None

    def _latch(self, fault: Cause) -> None:
        if self.safety.latch(fault):
            self.journal(CommandRecord("fault", str(fault)))

    def _plan(self, now_s: float, motion: Motion | None) -> Orders:
        planner, was_held = self.planner, self._held
        self._held = held = self._why_held(motion)
        if cancel := bool(held and not was_held) or bool(motion and planner.drags_a_lane_back(motion)):
            planner.scheduler.cancel(now_s, motion)
        if motion is None:
            return Orders(self.safety.state == State.ARMED, cancel)
        lookahead, pulses = planner.plan(motion, not held, self._inputs.rig.bound)
        if planner.is_backing:
            self._accounts.rewind()
        if block := self._accounts.count(lookahead, motion.travelled_mm, now_s, planner.scheduler, held and held.value):
            self.journal(block)
        return Orders(self.safety.state == State.ARMED, cancel, pulses)

    def _why_held(self, motion: Motion | None) -> Reason | None:
        if self.safety.state != State.ARMED:
            return Reason.DISARMED
        if motion is None:
            return Reason.SPEED_UNKNOWN
        if motion.speed_mm_s < 0:
            return Reason.REVERSING
        if motion.speed_mm_s < self.config.tool.min_speed_m_s * 1000:
            return Reason.TOO_SLOW
        return hold.reason if (hold := self._crop_watch.hold) else None

    def _why_not_still(self) -> Cause | None:
        return why_not_still(self._motion, self._speed_trouble) if self.equipment.measures_speed else None

    def _camera_statuses(self) -> tuple[CameraStatus, ...]:
        round_s = sum(frames.busy_s for frames in self.frames.cameras)  # the cameras take turns at one model
        statuses = []
        for index, (report, frames) in enumerate(zip(self._inputs.cameras, self.frames.cameras, strict=True)):
            top = None
            if frames.used and report.period_s:
                top = self.top_speed(
                    frames.latency_p95_s + self._unstated_delay_s(index), max(report.period_s, round_s), index
                )
            statuses.append(CameraStatus(report, frames, self.planner.views[index], top))
        return tuple(statuses)

    def _unstated_delay_s(self, camera: int) -> float:
        """The most by which its frames may be older than their stamps."""
        checks = self._inputs.rig.cameras
        return (checks[camera].late_s or 0.0) + checks[camera].unknown_delay_s if checks else 0.0

    def _check_epoch(self) -> None:
        if self.odometer.epoch != self._epoch:
            self._epoch = self.odometer.epoch
            self._accounts.causes.forget()
            self._forget()

    def _forget(self) -> None:
        self.planner.forget()
        self._forget_bands()

    def _forget_bands(self) -> None:
        for history in self._bands:
            history.forget()

    def _tell(self, event: str) -> None:
        number = self._events[-1][0] + 1 if self._events else 1
        self._events = (*self._events[1 - _EVENTS_KEPT :], (number, event))


def _lowest_top_speed(cameras: tuple[CameraStatus, ...]) -> TopSpeed | None:
    known = [(camera.top_speed, number) for number, camera in enumerate(cameras, 1) if camera.top_speed]
    if not known:
        return None
    top, number = min(known)
    return TopSpeed(top.m_s, f"{top.limit} (camera {number})") if len(cameras) > 1 else top
