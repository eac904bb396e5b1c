"""One tool's ground map: put sightings on it, and read the ground that nears the tool."""

import math

import numpy as np

from edgeweed.config.coverage import beside_mm, spares_anything
from edgeweed.config.robot import Config
from edgeweed.config.tool import ToolSettings
from edgeweed.control.planning.sighting_bounds import SightingBounds
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.placement import EXACT, ErrorBound, Placement
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.lanes import Boom, LaneReader
from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.ground.map import SQUARES_A_CELL, GroundMap
from edgeweed.ground.view import View, make_view

_VOTES_A_VIEW = 64
_BEHIND_MM = 100.0  # read behind the tool, for the area accounts


class ToolMap:
    """On this map, weed is whatever the tool treats and crop is whatever it spares. Motions are the tool's own."""

    def __init__(self, config: Config) -> None:
        """`config` is the robot as this tool sees it."""
        self._cameras, self._tool = config.camera, (tool := config.tool)
        self._mode = config.perception.mode
        self._spares = spares_anything(tool, self._mode)
        self._square_mm = tool.cell_mm / SQUARES_A_CELL
        self._reader = self._make_reader()
        self._voted_at = [Pose(math.inf)] * len(config.camera)
        self.views = [make_view(camera, camera.width_px or 640, camera.height_px or 480) for camera in config.camera]
        self.ground = self._make_ground()
        self._bounds = SightingBounds(len(config.camera))
        self.growth = EXACT  # of the crop buffer, at the last step
        self.lookahead: LaneLookahead | None = None  # what the last step read
        self._compile()

    def tune(self, tool: ToolSettings) -> None:
        """The map reaches far enough for any crop buffer that tuning allows."""
        self._tool = tool
        self._reader = self._make_reader()
        self.ground.vote_share = tool.vote_share

    def forget(self) -> None:
        self.ground.forget()
        self._bounds.forget()

    def fit_view(self, camera: int, plants: Plants) -> bool:
        """A camera's view follows from the size of its frames. True if this sighting has changed it."""
        if (plants.width, plants.height) == (self.views[camera].width_px, self.views[camera].height_px):
            return False
        self.views[camera] = make_view(self._cameras[camera], plants.width, plants.height)
        if self._reach_mm() > self.ground.reach_mm:
            self.ground = self._make_ground()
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

    def bound_within(self, ahead_mm: float, motion: Motion, bound: ErrorBound) -> ErrorBound:
        """Of a shot on ground up to that far ahead, where `bound` is that of `motion`. It sets `growth`."""
        if self._mode == "green":  # it spares no crop, so an error costs no more than a weed
            return EXACT
        far_mm = motion.travelled_mm + ahead_mm + self._tool.crop_buffer_mm + self.growth.late_mm
        bound = self._bounds.widest(motion.travelled_mm - _BEHIND_MM, far_mm, bound)
        self.growth = bound.growth(self._tool.crop_buffer_mm) if self._spares else EXACT
        return bound

    def read(self, ahead_mm: float, motion: Motion) -> LaneLookahead:
        self.lookahead = self._reader.read(self.ground, motion, _BEHIND_MM, ahead_mm, self.growth)
        return self.lookahead

    def _make_ground(self) -> GroundMap:
        tool = self._tool
        least_mm2 = 0.0 if tool.kind == "point" else tool.min_plant_mm2  # a point tool sizes each plant that it tracks
        return GroundMap(self._square_mm, self._reach_mm(), tool.vote_share, least_mm2)

    def _make_reader(self) -> LaneReader:
        tool = self._tool
        buffer_mm = tool.crop_buffer_mm if tool.spare else 0.0
        boom = Boom(tool.lanes, tool.lane_width_mm, tool.footprint_mm, tool.nozzle_length_mm, buffer_mm)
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
