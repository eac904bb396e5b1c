"""The control step: sightings and motion in, orders for the board out. It is handed the time, and does no I/O."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass

from edgeweed.actuation.orders import Orders
from edgeweed.actuation.scheduler import Scheduler
from edgeweed.core.plants import Plants
from edgeweed.core.pose import Motion
from edgeweed.ground.lanes import SQUARES_A_CELL, LaneReader
from edgeweed.ground.map import GroundMap, project
from edgeweed.ground.view import View
from edgeweed.odometry.odometer import Odometer
from edgeweed.runtime.config import Config
from edgeweed.runtime.ledger import Ledger
from edgeweed.runtime.safety import BLIND_LIMIT_MM, CropWatch, Safety

TICK_S = 0.01
_BEHIND_MM = 100.0  # read behind the tool, for the ledger


@dataclass(frozen=True)
class TopSpeed:
    m_s: float
    limit: str  # what sets it, and so what would raise it


class Controller:
    def __init__(self, config: Config, odometer: Odometer) -> None:
        self._cameras, self._tool, self._odometer = config.camera, config.tool, odometer
        tool = config.tool
        self._square_mm = tool.cell_mm / SQUARES_A_CELL
        self._reader = LaneReader(tool.lanes, tool.lane_width_mm, tool.crop_buffer_mm, tool.vote_share, self._square_mm)
        self._crop_watch = CropWatch() if config.perception.mode == "indirect" else None
        self._epoch = odometer.epoch
        self._stepped_host_s: float | None = None
        self.views = [View(c.view_width_mm, c.view_width_mm, c.ahead_mm, c.left_mm) for c in self._cameras]
        self._make_map()
        self.events: deque[str] = deque(maxlen=100)  # for the log, which another thread writes
        self.safety = Safety(self.events.append)
        self.scheduler = Scheduler(tool, config.board.link(tool.lanes))
        self.ledger = Ledger(tool.lanes, tool.lane_width_mm)
        self.motion: Motion | None = None
        self.held: str | None = "disarmed"  # why the tool may not fire now
        self.held_s: dict[str, float] = defaultdict(float)

    def request_arm(self) -> None:
        if self._crop_watch and not self.safety.armed:
            self._crop_watch.restart()
        self.safety.request_arm()

    def see(self, plants: Plants, exposed_host_s: float, camera: int = 0) -> bool:
        """Put a frame's plants on the map. False where the pose at its exposure is not known."""
        view = self.views[camera]
        if (length_mm := view.width_mm * plants.height / plants.width) != view.length_mm:
            view = self.views[camera] = View(view.width_mm, length_mm, view.ahead_mm, view.left_mm)
            self._make_map()
        self._check_epoch()
        if (motion := self._odometer.motion_at(exposed_host_s)) is None:
            return False
        if watch := self._crop_watch:
            if watch.is_blind(bool(plants.crop.any()), motion.travelled_mm) and self.safety.wanted:
                self._ground.forget()
                self.safety.latch(
                    f"no crop seen for {BLIND_LIMIT_MM / 1000:g} m; check the model, the lens and the light"
                )
            if not watch.crop_seen:
                return True  # this ground stays unseen, even once crop has been found farther on
        self._ground.add(project(plants, view, motion.pose, motion.travelled_mm, self._square_mm))
        return True

    def step(self, now_s: float, others_healthy: bool) -> Orders:
        """`others_healthy` is whether camera, model and board are fit to arm."""
        self._check_epoch()
        self.motion = motion = None if self._odometer.trouble(now_s) else self._odometer.motion_at(now_s)
        self.safety.update(others_healthy and motion is not None)
        if self.held and self._stepped_host_s is not None:
            self.held_s[self.held] += now_s - self._stepped_host_s
        was_held, self.held, self._stepped_host_s = self.held, self._why_held(motion), now_s
        cancel = bool(self.held and not was_held)
        if cancel:
            self.scheduler.cancel(now_s, motion)
        if motion is None:
            return Orders(self.safety.armed, cancel)

        self._ground.follow(motion.pose)
        ahead_mm = max(0.0, motion.advance_mm(self.scheduler.horizon_s)) + self._tool.margin_mm + self._tool.cell_mm
        strip = self._reader.read(self._ground, motion, _BEHIND_MM, ahead_mm)
        pulses = [] if self.held else self.scheduler.plan(motion, strip)
        self.ledger.count(strip, motion.travelled_mm, self.scheduler, self.held)
        return Orders(self.safety.armed, cancel, pulses)

    def top_speed(self, latency_s: float, period_s: float, camera: int = 0) -> TopSpeed:
        """`latency_s` is from exposure to the map, and `period_s` from one frame that is used to the next."""
        view = self.views[camera]
        room_mm = max(0.0, view.far_mm - self._tool.crop_buffer_mm - self._tool.margin_mm - self._tool.cell_mm)
        in_time = room_mm / (period_s + latency_s + self.scheduler.notice_s)
        no_gaps = (view.length_mm - self._tool.cell_mm) / period_s
        if in_time < no_gaps:
            return TopSpeed(in_time / 1000, "the time from camera to tool; mount the camera farther ahead to go faster")
        return TopSpeed(no_gaps / 1000, "the frame rate; use a faster model or camera, or a longer view, to go faster")

    def _why_held(self, motion: Motion | None) -> str | None:
        if not self.safety.armed:
            return "disarmed"
        if motion is None:
            return "speed unknown"
        if motion.speed_mm_s < 0:
            return "reversing"
        if motion.speed_mm_s < self._tool.min_speed_m_s * 1000:
            return "too slow"
        if self._crop_watch and not self._crop_watch.crop_seen:
            return "waiting for crop"
        return None

    def _check_epoch(self) -> None:
        if self._odometer.epoch != self._epoch:
            self._epoch = self._odometer.epoch
            self._ground.forget()

    def _make_map(self) -> None:
        reach_mm = max(math.hypot(self._tool.width_mm / 2, _BEHIND_MM), *(view.reach_mm for view in self.views))
        reach_mm += self._tool.crop_buffer_mm
        self._ground = GroundMap(self._square_mm, reach_mm)
