"""The field as a `Gate`: positions come in, and the stretches that each lane must leave go out."""

import math
from collections.abc import Callable, Mapping, Sequence

from edgeweed.config.field import FieldSettings
from edgeweed.config.robot import Config
from edgeweed.core.gate import Closure, Stretch
from edgeweed.core.motion import Motion
from edgeweed.core.placement import EXACT, ErrorBound
from edgeweed.field.anchor import JITTER_S, JUMP_DOUBT_S, Anchor, Location
from edgeweed.field.limits import Area, FieldLimits
from edgeweed.field.outline import Outline
from edgeweed.field.plane import FieldPlane
from edgeweed.field.tool_path import Doubt, ToolPath
from edgeweed.field.treated import TreatedWindow
from edgeweed.link.nmea import Position

UNSTATED_ANTENNA_MM = 3000.0  # from a tractor's cab to a mounted boom
_BEST_OF_S = 1.05
_SILENCE_S, _PATIENCE_S = 1.5, 2.5
_FAR_CHECK_DEG = 0.005
_SETTLED_MM, _LATEST_SETTLED_MM = 300.0, 10_000.0
_SILENT = "lanes are closed, since no position comes; check the receiver, its cable and its view of the sky"
_JUMPED = "lanes are closed, since the position has jumped by {:.1f} m; they open again when it holds"
_NO_HEADING = "lanes are closed until the positions show which way the robot faces; drive on"
_NO_TILES = "lanes are closed until the job's ground here has been read from the disk"
_ELSEWHERE = "the job was begun far from here; give [field] job another name"


class FieldGate:
    """Once made, it does no I/O. Other threads may read its public attributes, each of which is replaced whole."""

    def __init__(
        self, config: Config, settings: FieldSettings, windows: Mapping[str, TreatedWindow], late_doubt_s: float
    ) -> None:
        """`windows` has each tool's, in a job. A position may be `late_doubt_s` older than stated."""
        odometry, self.limits, self._margin_mm = config.odometry, FieldLimits(settings), settings.margin_mm
        self._min_speed_mm_s = min(tool.min_speed_m_s for tool in config.tools) * 1000
        self._latency_s, self._late_doubt_s = odometry.latency_ms / 1000, late_doubt_s
        self._antenna_doubt_mm = UNSTATED_ANTENNA_MM if odometry.antenna_ahead_mm is None else 0.0
        antenna_mm = complex(*odometry.antenna_mm)
        self._anchor = Anchor(antenna_mm)
        self.paths = [ToolPath(tool, antenna_mm + tool.behind_mm, windows.get(tool.name)) for tool in config.tools]
        self._outlines: Sequence[Outline | None] = ()
        self._epoch, self._bound = 0, EXACT
        self._checked_at: Position | None = None
        self._far: str | None = None
        self.plane: FieldPlane | None = None
        self.areas: tuple[Area | None, Area | None] = (None, None)  # the field and its zones
        self._position: Position | None = None  # the last
        self._best: Position | None = None
        self.antenna: complex | None = None  # on the plane
        self.location: Location | None = None  # as of the last look
        self._lost: str | None = _SILENT  # why the robot's place is not known
        self._waits: dict[int, tuple[float, str]] = {}  # by tool: since when it has waited for something, and for what
        if self.limits.longitude_deg is not None:
            self.use_plane(round(self.limits.longitude_deg))

    def use_plane(self, meridian_deg: int) -> None:
        """Before any position. Without a file or a saved job to choose it, the first position does."""
        if self.plane and self.plane.meridian_deg == meridian_deg:
            return
        plane = FieldPlane(meridian_deg)
        field, zones = self.areas = self.limits.areas(plane)
        self._outlines = (
            Outline(field, forbids_inside=False) if field else None,
            Outline(zones, forbids_inside=True) if zones else None,
        )
        self.plane = plane

    def update(
        self,
        now_s: float,
        position: Position | None,
        epoch: int,
        motion_at: Callable[[float], Motion | None],
        bound: ErrorBound = EXACT,
    ) -> None:
        """Before each step, with the newest position, and the odometer's epoch, motion and error."""
        anchor, self._bound = self._anchor, bound
        if epoch != self._epoch:
            self._epoch, self.location = epoch, None
            anchor.restart()
            for path in self.paths:
                path.forget()
                if path.window:
                    path.window.settle(0.0, 0.0)
        if position and position is not self._position:
            self._take(position, motion_at)
        jumped = anchor.suspect and _JUMPED.format(anchor.suspect[1] / 1000)
        self._lost = (self._far or jumped) if self.fix(now_s) else _SILENT

    def closures(self, tool: int, motion: Motion, near_mm: float, far_mm: float) -> Sequence[Closure]:
        path = self.paths[tool]
        if self._lost:
            return self._close(tool, motion, None)
        if path.is_current(motion, near_mm, far_mm):
            return path.closures
        if (where := self._anchor.locate(motion, path.antenna_mm)) is None:
            return self._close(tool, motion, _NO_HEADING if motion.speed_mm_s >= self._min_speed_mm_s else None)
        self.location = where
        if path.window:
            path.window.follow(where.antenna - where.forward * path.antenna_mm)
            path.window.settle(motion.travelled_mm, min(_SETTLED_MM + 2 * where.error_mm, _LATEST_SETTLED_MM))
        if not path.look(motion, (near_mm, far_mm), where, self._doubt(motion, where), self._outlines):
            return self._close(tool, motion, _NO_TILES)
        self._waits.pop(tool, None)
        return path.closures

    def note_treated(self, tool: int, motion: Motion, stretches: Sequence[Stretch]) -> None:
        path = self.paths[tool]
        if path.window and stretches and (where := self._anchor.locate(motion, path.antenna_mm)):
            path.window.add(motion.travelled_mm, path.patches(motion, where, stretches))

    def trouble(self, now_s: float) -> str | None:
        """Why all lanes are closed, or the margin is wider than the fix needs. The wait of a usual start is none."""
        waits = (why for since_s, why in self._waits.values() if now_s - since_s > _PATIENCE_S)
        if why := self._lost or next(waits, None):
            return why
        if not (jump_mm := self._anchor.jump_mm(now_s)):
            return None
        return f"the position jumped by {jump_mm / 1000:.1f} m, so the margin is that much wider for {JUMP_DOUBT_S:g} s"

    def fix(self, now_s: float) -> Position | None:
        """The best of the last second's. A receiver may give the same fix in a rough sentence and a good one."""
        return self._best if self._position and abs(now_s - self._position.host_s) <= _SILENCE_S else None

    @property
    def margin_mm(self) -> float | None:
        """Beside the lane that needs the most. None while the robot's place is not known."""
        return max((path.margin_mm for path in self.paths if path.margin_mm is not None), default=None)

    def _close(self, tool: int, motion: Motion, awaited: str | None) -> Sequence[Closure]:
        self.paths[tool].forget()
        self.location = None
        since_s, _ = self._waits.pop(tool, (motion.host_s, None))
        if awaited:
            self._waits[tool] = since_s, awaited
        return self.paths[tool].all_closed

    def _take(self, position: Position, motion_at: Callable[[float], Motion | None]) -> None:
        self._position, degrees, last = position, (position.longitude_deg, position.latitude_deg), self._checked_at
        if not self._best or position.error_m <= self._best.error_m or position.host_s - self._best.host_s > _BEST_OF_S:
            self._best = position
        if not last or math.dist(degrees, (last.longitude_deg, last.latitude_deg)) > _FAR_CHECK_DEG:
            self._checked_at, self._far = position, self.limits.why_far(*degrees)
            if not (self._far or self.plane):
                self.use_plane(round(position.longitude_deg))
            if self.plane and not self.plane.covers(position.longitude_deg):
                self._far = self._far or _ELSEWHERE
        if self._far or not self.plane:
            self.antenna = None
            return
        held_s, self.antenna = position.host_s - self._latency_s, self.plane.place_mm(*degrees)
        if then := motion_at(held_s):
            self._anchor.add(held_s, self.antenna, position.error_m * 1000, then)
        if not self._anchor.knows_heading:
            for path in self.paths:
                if path.window:
                    path.window.follow(self.antenna)  # so that the tiles are there when the robot sets off

    def _doubt(self, motion: Motion, where: Location) -> Doubt:
        assert self._position
        late_s = JITTER_S + self._late_doubt_s + self._position.late_doubt_s
        # A fix that is later than stated, or an antenna that is elsewhere, slides the path along itself.
        slide_mm, bound = abs(motion.speed_mm_s) * late_s + self._antenna_doubt_mm, self._bound
        heading_rad = where.heading_error_rad + abs(motion.curvature_per_mm) * slide_mm
        round_mm = self._margin_mm + where.error_mm
        return Doubt(
            round_mm + slide_mm + max(bound.early_mm, bound.late_mm),
            round_mm + slide_mm * math.sin(min(heading_rad, math.pi / 2)) + bound.across_mm,
            heading_rad,
        )
