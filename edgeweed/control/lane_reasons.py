"""Why each of a tool's lanes would not fire on a weed now. None of this decides anything."""

import functools
from collections.abc import Mapping

from edgeweed.config.coverage import beside_mm, lanes_seen
from edgeweed.config.robot import Config
from edgeweed.control.reasons import Cause, Reason
from edgeweed.core.motion import Motion
from edgeweed.ground.lookahead import LaneLookahead

Reasons = tuple[Reason | None, ...]
_NO_CAMERAS: frozenset[int] = frozenset()


class LaneReasons:
    """Sparing crop is a lane's ordinary work, and no such reason."""

    def __init__(self, config: Config) -> None:
        """`config` is the robot as the tool sees it."""
        self._config, self._least_mm_s = config, config.tool.min_speed_m_s * 1000
        self.lanes_seen = functools.lru_cache(64)(self._find_lanes_seen)
        self._by_cameras = functools.lru_cache(64)(self._find_by_cameras)

    def closed_by(
        self,
        lost_cameras: frozenset[int],
        closed_cameras: Mapping[int, Cause],
        lookahead: LaneLookahead,
        motion: Motion,
        opens_blind: bool,
    ) -> Reasons:
        """For a tool that is not held."""
        row = lookahead.row_at(motion.travelled_mm)
        if opens_blind:
            reasons: list[Reason | None] = [None] * len(lookahead.pace)
        elif closed_cameras:
            why = next(iter(closed_cameras.values())).reason
            reasons = list(self._by_cameras(lost_cameras, frozenset(closed_cameras), why))
        else:
            reasons = list(self._by_cameras(lost_cameras, _NO_CAMERAS, None))
        if min(paces := lookahead.pace.tolist()) * motion.speed_mm_s < self._least_mm_s:
            for lane in (lane for lane, pace in enumerate(paces) if pace * motion.speed_mm_s < self._least_mm_s):
                reasons[lane] = reasons[lane] or Reason.INSIDE_A_TURN
        for lane in () if opens_blind else lookahead.unseen[row].nonzero()[0].tolist():
            reasons[lane] = reasons[lane] or Reason.UNSEEN
        for closed_for, marks in reversed([*lookahead.closed.items()]):
            for lane in marks[row].nonzero()[0].tolist():
                reasons[lane] = Reason(closed_for)
        return tuple(reasons)

    def lanes_lost_with(self, camera: int) -> set[int]:
        return self.lanes_seen(_NO_CAMERAS) - self.lanes_seen(frozenset([camera]))

    def _find_by_cameras(self, lost: frozenset[int], closed: frozenset[int], why_closed: Reason | None) -> Reasons:
        causes = (_NO_CAMERAS, Reason.OUT_OF_VIEW), (lost, Reason.CAMERA_LOST), (closed, why_closed)
        return tuple(
            next((reason for cameras, reason in causes if lane not in self.lanes_seen(cameras)), None)
            for lane in range(self._config.tool.lanes)
        )

    def _find_lanes_seen(self, without: frozenset[int]) -> set[int]:
        config = self._config
        cameras = [camera for index, camera in enumerate(config.camera) if index not in without]
        return lanes_seen(cameras, config.tool, beside_mm(config.tool, config.perception.mode))
