"""Put sightings on the ground map, and turn the ground that nears the tool into pulses."""

import math

import numpy as np

from edgeweed.config.coverage import beside_mm
from edgeweed.config.robot import Config
from edgeweed.config.tool import ToolSettings
from edgeweed.control.planning.scheduler import Scheduler
from edgeweed.control.planning.sighting_bounds import SightingBounds
from edgeweed.control.planning.treated_history import TreatedHistory
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.orders import Pulse
from edgeweed.core.placement import EXACT, ErrorBound, Placement
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.lanes import LEAST_PACE, Boom, LaneReader
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.ground.map import SQUARES_A_CELL, GroundMap
from edgeweed.ground.view import View, make_view

_VOTES_A_VIEW = 64
_BEHIND_MM = 100.0  # read behind the tool, for the area accounts


class LanePlanner:
    def __init__(self, config: Config) -> None:
        self._cameras, self._tool = config.camera, (tool := config.tool)
        self._mode = config.perception.mode
        self._square_mm = tool.cell_mm / SQUARES_A_CELL
        self._reader = self._make_reader()
        self._voted_at = [Pose(math.inf)] * len(config.camera)
        self.views = [make_view(camera, camera.width_px or 640, camera.height_px or 480) for camera in config.camera]
        self.scheduler = Scheduler(tool, config.board.link(tool.lanes))
        self._treated = TreatedHistory(tool, self.scheduler)
        self.ground = GroundMap(self._square_mm, self._reach_mm(), tool.vote_share)
        self._bounds = SightingBounds(len(config.camera))
        self.growth = EXACT  # of the crop buffer, at the last step
        self.lookahead: LaneLookahead | None = None  # what the last step read
        self.is_backing = False  # over ground that has already passed the tool
        self._compile()

    def tune(self, tool: ToolSettings) -> None:
        """The map reaches far enough for any crop buffer that tuning allows."""
        self._tool = tool
        self._reader = self._make_reader()
        self.scheduler.margin_mm, self.ground.vote_share = tool.margin_mm, tool.vote_share

    def forget(self) -> None:
        self.ground.forget()
        self._bounds.forget()
        self._treated.repaint()

    def fit_view(self, camera: int, plants: Plants) -> bool:
        """A camera's view follows from the size of its frames. True if this sighting has changed it."""
        if (plants.width, plants.height) == (self.views[camera].width_px, self.views[camera].height_px):
            return False
        self.views[camera] = make_view(self._cameras[camera], plants.width, plants.height)
        if (reach_mm := self._reach_mm()) > self.ground.reach_mm:
            self.ground = GroundMap(self._square_mm, reach_mm, self._tool.vote_share)
            self._treated.repaint()
        return True

    def add(self, plants: Plants, motion: Motion, placement: Placement, camera: int) -> None:
        view, pose = self.views[camera], motion.pose
        # Votes go by distance, so that a standstill cannot outvote the rest.
        if votes := pose.distance_mm(self._voted_at[camera]) >= view.length_mm / _VOTES_A_VIEW:
            self._voted_at[camera] = pose
        self.ground.add(plants, view, pose, votes, placement.scale, placement.turn_rad)
        far_mm, near_mm = (
            view.ahead_mm + placement.scale * (view.ahead_mm_at(row) - view.ahead_mm) for row in plants.rows
        )
        self._bounds.add(camera, motion.travelled_mm + near_mm, motion.travelled_mm + far_mm, placement.bound)

    def plan(self, motion: Motion, may_fire: bool, bound: ErrorBound = EXACT) -> tuple[LaneLookahead, list[Pulse]]:
        """The ground around the tool, and the pulses that are due to be sent. `bound` is that of `motion`."""
        self.ground.follow(motion.pose)
        self.is_backing = self._treated.follow(motion, self.ground, may_fire)
        ahead_mm = max(0.0, motion.advance_mm(self.scheduler.horizon_s)) + self._tool.cell_mm
        if self._mode == "green":  # it spares no crop, so an error costs no more than a weed
            bound = EXACT
        else:
            far_mm = motion.travelled_mm + ahead_mm + self._tool.crop_buffer_mm + self.growth.late_mm
            bound = self._bounds.widest(motion.travelled_mm - _BEHIND_MM, far_mm, bound)
            self.growth = bound.growth(self._tool.crop_buffer_mm)
        ahead_mm += self.scheduler.margins_mm(bound)[0]
        self.lookahead = lookahead = self._reader.read(self.ground, motion, _BEHIND_MM, ahead_mm, self.growth)
        return lookahead, self.scheduler.plan(motion, lookahead, bound) if may_fire else []

    def drags_a_lane_back(self, motion: Motion) -> bool:
        """Whether a turn has tightened so fast that a lane with a pulse is about to go backward."""
        if 1 - abs(motion.curvature_per_mm) * self._tool.width_mm / 2 >= LEAST_PACE:
            return False
        paces = (1 - motion.curvature_per_mm * self._tool.lane_left_mm(lane) for lane in range(self._tool.lanes))
        return any(pace < LEAST_PACE and self.scheduler.has_pulse(n, motion.host_s) for n, pace in enumerate(paces))

    def _make_reader(self) -> LaneReader:
        tool = self._tool
        boom = Boom(tool.lanes, tool.lane_width_mm, tool.footprint_mm, tool.nozzle_length_mm, tool.crop_buffer_mm)
        return LaneReader(boom, self._square_mm, beside_mm(tool, self._mode))

    def _reach_mm(self) -> float:
        tool_mm = math.hypot((self._tool.width_mm + self._tool.footprint_mm) / 2, _BEHIND_MM)
        return max(tool_mm, *(view.reach_mm for view in self.views)) + self._tool.crop_buffer_mm

    def _compile(self) -> None:
        """The map's loops compile on first use, which must not fall in a control step."""
        both = np.ones((2, 2), bool)
        self.ground.add(Plants(2, 2, both, both), View(10, 10, 0), Pose(0.0))
        self._reader.read(self.ground, Motion(0.0, Pose(0.0), 0.0, 0.0), _BEHIND_MM, 0.0)
        self.ground.forget()
