"""Where the tool has sprayed, kept beyond the map's edge, so that ground passed again is not treated twice."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.control.planning.scheduler import Scheduler
from edgeweed.core.gate import Stretch
from edgeweed.core.motion import Motion, Pose
from edgeweed.ground.map import GroundMap

MEMORY_MM = 100_000.0  # of forward travel
_BATCH_MM = 40.0
_ROLLBACK_MM = 10.0  # a shorter roll backward is covered by the scheduler's own memory of its pulses
_BEYOND_MM = 5000.0  # past where the reversing began, after which odometry is not trusted to find the old shots
_REPAINT_MM = 100.0


class TreatedHistory:
    def __init__(
        self, tool: ToolSettings, scheduler: Scheduler, on_treated: Callable[[Motion, Sequence[Stretch]], None]
    ) -> None:
        self._tool, self._scheduler, self._on_treated = tool, scheduler, on_treated
        self._shots: deque[tuple[float, Motion, list[Stretch]]] = deque()
        self._noted_mm = self._turned_back_mm = -math.inf
        self._forward_mm = 0.0
        self._earlier = np.empty((0, 2, 3))  # each shot's two ends before the last reversing: x_mm, y_mm, heading_rad
        self._unsorted = 0  # the batches of `_shots` that are not in `_earlier` yet
        self.repaint()

    def repaint(self) -> None:
        """The map was wiped, so the earlier shots must be marked on it again."""
        self._painted, self._painted_at = np.zeros(len(self._earlier), bool), Pose(math.inf)

    def follow(self, motion: Motion, ground: GroundMap, firing: bool) -> bool:
        """Call it at each step. True while the robot backs over ground that it has passed."""
        at_mm = motion.travelled_mm
        if backing := motion.speed_mm_s < 0 and at_mm < self._noted_mm - _ROLLBACK_MM:
            self._turn_back(at_mm)
        elif at_mm > self._noted_mm + firing * _BATCH_MM:
            self._note(motion)
        if len(self._earlier) and at_mm > self._turned_back_mm + _BEYOND_MM:
            self._earlier, self._unsorted = self._earlier[:0], len(self._shots)
        pose = motion.pose
        if len(self._earlier) and pose.distance_mm(self._painted_at) > _REPAINT_MM:
            self._paint(pose, ground)
        return backing

    def _note(self, motion: Motion) -> None:
        if math.isfinite(self._noted_mm):
            self._forward_mm += motion.travelled_mm - self._noted_mm
        if pieces := self._scheduler.treated_between(self._noted_mm, motion.travelled_mm):
            self._shots.append((self._forward_mm, motion, pieces))
            self._unsorted += 1
            self._on_treated(motion, pieces)
        while self._shots and self._shots[0][0] < self._forward_mm - MEMORY_MM:
            self._shots.popleft()
        self._noted_mm = motion.travelled_mm

    def _turn_back(self, at_mm: float) -> None:
        self._turned_back_mm, self._noted_mm = max(self._turned_back_mm, self._noted_mm), at_mm
        self._scheduler.rewind()
        if self._unsorted:
            ends = [
                (pose.x_mm, pose.y_mm, pose.heading_rad, self._tool.lane_left_mm(lane))
                for _, motion, pieces in list(self._shots)[-self._unsorted :]
                for lane, *ends_mm in pieces
                for pose in map(motion.pose_at, ends_mm)
            ]
            x_mm, y_mm, heading, left_mm = np.reshape(ends, (-1, 2, 4)).T
            new = np.transpose([x_mm - left_mm * np.sin(heading), y_mm + left_mm * np.cos(heading), heading])
            self._earlier, self._unsorted = np.concatenate([self._earlier, new]), 0
            self.repaint()

    def _paint(self, pose: Pose, ground: GroundMap) -> None:
        """Shots are painted a little narrow, so that they do not close the lanes beside them."""
        near = np.hypot(*(self._earlier[:, 0, :2] - (pose.x_mm, pose.y_mm)).T) < ground.reach_mm + _REPAINT_MM
        new, self._painted, self._painted_at = self._earlier[near & ~self._painted], near, pose
        if not len(new):
            return
        width_mm, step_mm = min(self._tool.footprint_mm, self._tool.lane_width_mm), ground.square_mm * 0.7
        half_mm = max(width_mm / 4, width_mm / 2 - 2 * ground.square_mm)
        across_mm = np.linspace(-half_mm, half_mm, math.ceil(2 * half_mm / step_mm) + 1)
        lengths_mm = np.hypot(*(new[:, 1, :2] - new[:, 0, :2]).T)
        along = np.linspace(new[:, 0], new[:, 1], math.ceil(lengths_mm.max() / step_mm) + 1)
        x_mm, y_mm, heading = along.reshape(-1, 3).T[..., None]
        points_mm = np.stack([x_mm - across_mm * np.sin(heading), y_mm + across_mm * np.cos(heading)], axis=-1)
        ground.mark_treated(points_mm.reshape(-1, 2))
