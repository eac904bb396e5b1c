"""The control step: sightings and motion in, orders for the board out. It is handed the time, and does no I/O."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.control.area_accounts import AreaAccounts
from edgeweed.control.planning.scheduler import Scheduler
from edgeweed.control.planning.treated_history import TreatedHistory
from edgeweed.control.records import CommandRecord, Journal, SightingRecord, StepRecord
from edgeweed.control.safety import BLIND_LIMIT_MM, CropWatch, Safety
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.orders import Orders
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.lanes import LEAST_PACE, Boom, LaneReader
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.ground.map import SQUARES_A_CELL, GroundMap
from edgeweed.ground.view import View, make_view
from edgeweed.odometry.estimation.odometer import Odometer

TICK_S = 0.01
_VOTES_A_VIEW = 64
_BEHIND_MM = 100.0  # read behind the tool, for the ledger


@dataclass(frozen=True)
class TopSpeed:
    m_s: float
    limit: str  # what sets it, and so what would raise it


class Controller:
    def __init__(self, config: Config, odometer: Odometer) -> None:
        self._cameras, self._tool, self._odometer = config.camera, config.tool, odometer
        tool = config.tool
        self.journal: Journal = lambda entry: None
        self._square_mm = tool.cell_mm / SQUARES_A_CELL
        self._reader = self._make_reader()
        self._crop_watches = [CropWatch() for _ in config.camera] if config.perception.mode == "indirect" else []
        self._epoch = odometer.epoch
        self._stepped_host_s: float | None = None
        self._voted_at = [Pose(math.inf)] * len(config.camera)
        self.views = [make_view(camera, camera.width_px or 640, camera.height_px or 480) for camera in config.camera]
        self.events: deque[str] = deque(maxlen=100)  # for the log, which another thread writes
        self.safety = Safety(self.events.append)
        self.scheduler = Scheduler(tool, config.board.link(tool.lanes))
        self.ledger = AreaAccounts(tool.lane_width_mm)
        self._trail = TreatedHistory(tool, self.scheduler)
        self.ground = GroundMap(self._square_mm, self._reach_mm(), tool.vote_share)
        self.motion: Motion | None = None
        self.strip: LaneLookahead | None = None  # what the last step read
        self.held: str | None = "disarmed"  # why the tool may not fire now
        self.held_s: dict[str, float] = defaultdict(float)
        self._compile()

    def request_arm(self) -> None:
        self.journal(CommandRecord("arm"))
        if not self.safety.armed:
            for watch in self._crop_watches:
                watch.restart()
        self.safety.request_arm()

    def disarm(self) -> None:
        self.journal(CommandRecord("disarm"))
        self.safety.disarm()

    def latch(self, reason: str) -> None:
        """A fault in something that this step does not see for itself."""
        if self.safety.wanted or not self.safety.fault:
            self.journal(CommandRecord("fault", reason))
        self.safety.latch(reason)

    def tune(self, config: Config) -> None:
        """Take up the keys that `tuning` allows. The map has slack enough for any buffer that it allows."""
        self.journal(config)
        self._tool = tool = config.tool
        self._reader = self._make_reader()
        self.scheduler.margin_mm, self.ground.vote_share = tool.margin_mm, tool.vote_share

    def see(self, plants: Plants, exposed_host_s: float, camera: int = 0) -> bool:
        """Put a frame's plants on the map. False where the pose at its exposure is not known."""
        view = self._view_for(camera, plants)
        self._check_epoch()
        motion = self._odometer.motion_at(exposed_host_s)
        self.journal(SightingRecord(plants, exposed_host_s, camera, self._epoch, motion))
        if motion is None:
            return False
        if self._crop_watches and not self._has_found_crop(camera, plants, motion):
            return True  # this ground stays unseen, even once crop has been found farther on
        # Votes go by distance, so that a standstill cannot outvote the rest.
        if votes := motion.pose.distance_mm(self._voted_at[camera]) >= view.length_mm / _VOTES_A_VIEW:
            self._voted_at[camera] = motion.pose
        self.ground.add(plants, view, motion.pose, votes)
        return True

    def step(self, now_s: float, others_healthy: bool) -> Orders:
        """`others_healthy` is whether camera, model and board are fit to arm."""
        self._check_epoch()
        self.motion = motion = None if self._odometer.trouble(now_s) else self._odometer.motion_at(now_s)
        orders, safety = self._decide(now_s, others_healthy, motion), self.safety
        self.journal(
            StepRecord(now_s, others_healthy, self._epoch, motion, safety.wanted, self.held, safety.fault, orders)
        )
        return orders

    def top_speed(self, latency_s: float, period_s: float, camera: int = 0) -> TopSpeed:
        """`latency_s` is from exposure to the map, and `period_s` from one frame that is used to the next."""
        view = self.views[camera]
        room_mm = max(0.0, view.far_mm - self._tool.crop_buffer_mm - self._tool.margin_mm - self._tool.cell_mm)
        in_time = room_mm / (period_s + latency_s + self.scheduler.notice_s)
        no_gaps = (view.length_mm - self._tool.cell_mm) / period_s
        if in_time < no_gaps:
            return TopSpeed(in_time / 1000, "the time from camera to tool; mount the camera farther ahead to go faster")
        return TopSpeed(no_gaps / 1000, "the frame rate; use a faster model or camera, or a longer view, to go faster")

    def _decide(self, now_s: float, others_healthy: bool, motion: Motion | None) -> Orders:
        self.safety.update(others_healthy and motion is not None)
        if self.held and self._stepped_host_s is not None:
            self.held_s[self.held] += now_s - self._stepped_host_s
        was_held, self.held, self._stepped_host_s = self.held, self._why_held(motion), now_s
        if cancel := bool(self.held and not was_held) or self._drags_a_lane_back(motion):
            self.scheduler.cancel(now_s, motion)
        if motion is None:
            return Orders(self.safety.armed, cancel)

        self.ground.follow(motion.pose)
        if self._trail.follow(motion, self.ground, firing=not self.held):
            self.ledger.rewind()
        ahead_mm = max(0.0, motion.advance_mm(self.scheduler.horizon_s)) + self._tool.margin_mm + self._tool.cell_mm
        self.strip = strip = self._reader.read(self.ground, motion, _BEHIND_MM, ahead_mm)
        pulses = [] if self.held else self.scheduler.plan(motion, strip)
        if block := self.ledger.count(strip, motion.travelled_mm, now_s, self.scheduler, self.held):
            self.journal(block)
        return Orders(self.safety.armed, cancel, pulses)

    def _why_held(self, motion: Motion | None) -> str | None:
        if not self.safety.armed:
            return "disarmed"
        if motion is None:
            return "speed unknown"
        if motion.speed_mm_s < 0:
            return "reversing"
        if motion.speed_mm_s < self._tool.min_speed_m_s * 1000:
            return "too slow"
        if self._crop_watches and not any(watch.crop_seen for watch in self._crop_watches):
            return "waiting for crop"
        return None

    def _drags_a_lane_back(self, motion: Motion | None) -> bool:
        """Whether a turn has tightened so fast that a lane with a pulse is about to go backward."""
        if motion is None or 1 - abs(motion.curvature_per_mm) * self._tool.width_mm / 2 >= LEAST_PACE:
            return False
        paces = (1 - motion.curvature_per_mm * self._tool.lane_left_mm(lane) for lane in range(self._tool.lanes))
        return any(pace < LEAST_PACE and self.scheduler.has_pulse(n, motion.host_s) for n, pace in enumerate(paces))

    def _has_found_crop(self, camera: int, plants: Plants, motion: Motion) -> bool:
        watch = self._crop_watches[camera]
        blind = watch.is_blind(bool(plants.crop.any()), motion.travelled_mm, self.views[camera].length_mm)
        if blind and self.safety.wanted:
            self._forget()
            where = f" by camera {camera + 1}" if len(self.views) > 1 else ""
            self.safety.latch(
                f"no crop seen for {BLIND_LIMIT_MM / 1000:g} m{where}; check the model, the lens and the light"
            )
        return watch.crop_seen

    def _check_epoch(self) -> None:
        if self._odometer.epoch != self._epoch:
            self._epoch = self._odometer.epoch
            self._forget()

    def _forget(self) -> None:
        self.ground.forget()
        self._trail.repaint()

    def _view_for(self, camera: int, plants: Plants) -> View:
        """A view follows from the size of the frames."""
        if (plants.width, plants.height) != (self.views[camera].width_px, self.views[camera].height_px):
            self.views[camera] = make_view(self._cameras[camera], plants.width, plants.height)
            if (reach_mm := self._reach_mm()) > self.ground.reach_mm:
                self.ground = GroundMap(self._square_mm, reach_mm, self._tool.vote_share)
                self._trail.repaint()
        return self.views[camera]

    def _make_reader(self) -> LaneReader:
        tool = self._tool
        boom = Boom(tool.lanes, tool.lane_width_mm, tool.footprint_mm, tool.nozzle_length_mm, tool.crop_buffer_mm)
        return LaneReader(boom, self._square_mm)

    def _reach_mm(self) -> float:
        tool_mm = math.hypot((self._tool.width_mm + self._tool.footprint_mm) / 2, _BEHIND_MM)
        return max(tool_mm, *(view.reach_mm for view in self.views)) + self._tool.crop_buffer_mm

    def _compile(self) -> None:
        """The map's loops compile on first use, which must not fall in a control step."""
        blank = np.zeros((2, 2), bool)
        self.ground.add(Plants(2, 2, blank, blank), View(10, 10, 0), Pose(0.0))
        self._reader.read(self.ground, Motion(0.0, Pose(0.0), 0.0, 0.0), _BEHIND_MM, 0.0)
        self.ground.forget()
