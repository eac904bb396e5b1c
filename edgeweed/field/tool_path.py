"""One tool's way through the field: where its nozzles will pass, how sure that is, and what they must leave."""

import cmath
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.core.compiled import compiled
from edgeweed.core.gate import STRIP_MM, ClosedFor, Closure, Stretch
from edgeweed.core.motion import Motion
from edgeweed.field.anchor import UNNOTICED_PER_MM, Location
from edgeweed.field.outline import CLEAR, CLOSE, Outline
from edgeweed.field.treated import CELL_MM, TreatedWindow

ROW_MM = 50.0
_LASTS_S = 0.1  # an answer reaches farther than was asked, so that it serves for this long
_SWERVE_RAD = 0.02
_PAD_MM = 50.0  # a shot is remembered this much longer at each end, for the error between two passes
_NARROWEST_MM = CELL_MM * math.sqrt(2)  # a patch this wide covers the middle of a cell, however it lies
_WHY: tuple[ClosedFor, ...] = ("outside the field", "no-spray zone", "treated earlier")


class Doubt(NamedTuple):
    """How far a nozzle may be from its place on the plane."""

    along_mm: float
    across_mm: float
    heading_rad: float


class ToolPath:
    def __init__(self, tool: ToolSettings, antenna_mm: complex, window: TreatedWindow | None) -> None:
        """`antenna_mm` is ahead, plus i times left, of this tool's middle."""
        self.antenna_mm, self.window = antenna_mm, window
        self._lefts_mm = np.array([tool.lane_left_mm(lane) for lane in range(tool.lanes)])
        self._nozzle_mm = complex(tool.nozzle_length_mm, tool.footprint_mm) / 2
        self._own_mm = min(tool.footprint_mm, tool.lane_width_mm) / 2  # nozzles that overlap are meant to
        self._strip_lefts_mm: np.ndarray | None = None
        if tool.kind == "point":
            self._strip_lefts_mm = tool.width_mm / 2 - STRIP_MM * (np.arange(tool.width_mm // STRIP_MM + 1) + 0.5)
            self._own_mm = STRIP_MM / 2 + _PAD_MM
        self.all_closed = (Closure("no position", 0, tool.lanes - 1, -math.inf, math.inf),)
        self.closures: tuple[Closure, ...] = ()
        self.forget()
        _lay_out(self._lefts_mm, 0.0, 1, 0.0, 0.0, 0j, 0j, 0j, 0.0)  # the loops compile now, and not in a control step
        _runs(np.zeros((1, 1), np.uint8))
        _patches(np.zeros((0, 3)), self._lefts_mm, 0.0, 0.0, 0.0, 0j, 0j, 0j)

    def forget(self) -> None:
        self._looked_at: Motion | None = None
        self.margin_mm: float | None = None  # beside the lane that needs the most
        self._rows = range(0)
        self._was_open = np.zeros((len(self._lefts_mm), 0), np.bool_)

    def is_current(self, motion: Motion, near_mm: float, far_mm: float) -> bool:
        """Whether `closures` covers these distances, on the path that the robot now takes."""
        then, rows = self._looked_at, self._rows
        if not then or motion.host_s - then.host_s >= _LASTS_S:
            return False
        if near_mm < rows.start * ROW_MM or far_mm > rows.stop * ROW_MM:
            return False
        swerve_rad = (motion.curvature_per_mm - then.curvature_per_mm) * (far_mm - motion.travelled_mm)
        turn_rad = motion.pose.heading_rad - then.pose.heading_rad
        turn_rad -= then.curvature_per_mm * (motion.travelled_mm - then.travelled_mm)
        return abs(swerve_rad) + abs(turn_rad) < _SWERVE_RAD

    def look(
        self,
        motion: Motion,
        span_mm: tuple[float, float],
        where: Location,
        doubt: Doubt,
        outlines: Sequence[Outline | None],
    ) -> bool:
        """Make `closures` anew, from the boundary's outline and the zones'. False if the job's tiles have not come."""
        spare_mm = ROW_MM + max(0.0, motion.speed_mm_s) * _LASTS_S
        rows = range(math.floor(span_mm[0] / ROW_MM) - 1, math.ceil((span_mm[1] + spare_mm) / ROW_MM))
        arc = (rows.start + 0.5) * ROW_MM - motion.travelled_mm, len(rows), motion.curvature_per_mm
        sizes = self.antenna_mm, self._nozzle_mm, complex(doubt.along_mm, doubt.across_mm), doubt.heading_rad
        spots, halves, reach_mm = _lay_out(self._lefts_mm, *arc, float(motion.axle_ahead_mm), *sizes)
        self.margin_mm = float(halves[:, 0].imag.max()) - self._nozzle_mm.imag
        why = np.zeros(spots.shape, np.uint8)  # one more than the index into _WHY
        by_strip = np.zeros((0, 0), np.uint8)
        if self.window:
            # The outermost half cell of a lane is left out, or a pass would close the edge of the next.
            marks, places, half_mm = why, spots, max(0.0, self._own_mm - CELL_MM / 2)
            if self._strip_lefts_mm is not None:
                places = _lay_out(self._strip_lefts_mm, *arc, float(motion.axle_ahead_mm), *sizes)[0]
                marks = by_strip = np.zeros(places.shape, np.uint8)
                half_mm = 0.0
            if (treated := self.window.treated(where.antenna, where.forward, places, half_mm)) is None:
                return False
            marks[treated] = len(_WHY)
        was_open, is_open = self._open_before(rows), np.ones(spots.shape, np.bool_)
        for number, outline in reversed(list(enumerate(outlines, 1))):
            if outline and (found := outline.touches(where, spots, halves, reach_mm)) is not None:
                # Ground that was open stays so until it is within the margin itself, so that noise cancels no pulse.
                closed = found > np.where(was_open, CLOSE, CLEAR)
                why[closed], is_open[closed] = number, False
        self._looked_at, self._rows, self._was_open = motion, rows, is_open
        self.closures = tuple(
            Closure(_WHY[number - 1], first, last, (rows.start + start) * ROW_MM, (rows.start + end) * ROW_MM)
            for number, first, last, start, end in _runs(why).tolist() + _runs(by_strip).tolist()
        )
        return True

    def patches(self, motion: Motion, where: Location, stretches: Sequence[Stretch]) -> np.ndarray:
        """The ground of these stretches, on the plane."""
        pieces = np.fromiter(itertools.chain.from_iterable(stretches), float).reshape(-1, 3)
        arc = float(motion.travelled_mm), float(motion.curvature_per_mm), float(motion.axle_ahead_mm)
        pad = complex(self._nozzle_mm.real + _PAD_MM, max(self._own_mm, _NARROWEST_MM / 2))
        origin = where.antenna - where.forward * self.antenna_mm
        lefts_mm = self._lefts_mm if self._strip_lefts_mm is None else self._strip_lefts_mm
        return _patches(pieces, lefts_mm, *arc, origin, where.forward, pad)

    def _open_before(self, rows: range) -> np.ndarray:
        was_open, old = np.zeros((len(self._lefts_mm), len(rows)), np.bool_), self._rows
        if (first := max(rows.start, old.start)) < (after := min(rows.stop, old.stop)):
            was_open[:, first - rows.start : after - rows.start] = self._was_open[
                :, first - old.start : after - old.start
            ]
        return was_open


@compiled
def _lay_out(
    lefts_mm: np.ndarray,
    first_mm: float,
    rows: int,
    curvature_per_mm: float,
    axle_ahead_mm: float,
    antenna: complex,
    nozzle: complex,
    doubt: complex,
    heading_rad: float,
) -> tuple[np.ndarray, np.ndarray, float]:
    """For [lane, row], the middle and the half sides of a box that holds all that the nozzle may wet. Then their reach.

    They are ahead, plus i times left, of where the antenna is now.
    """
    spots = np.empty((len(lefts_mm), rows), np.complex128)
    halves, reach_squared = np.empty_like(spots), 0.0
    for row in range(rows):
        gap_mm = first_mm + row * ROW_MM
        axle, facing = _axle_after(gap_mm, curvature_per_mm, axle_ahead_mm)
        sin = abs(facing.imag)
        # The robot may steer otherwise before it gets there, and the whole tool swings round the antenna.
        swing_rad = min(math.pi, heading_rad + UNNOTICED_PER_MM * max(0.0, gap_mm))
        aside, inward = math.sin(min(swing_rad, math.pi / 2)), 1 - math.cos(swing_rad)
        for lane in range(len(lefts_mm)):
            lever = complex(-axle_ahead_mm, lefts_mm[lane])
            spots[lane, row] = spot = axle + facing * lever - antenna
            step = facing * (1 + 1j * curvature_per_mm * lever) * ROW_MM / 2
            half = complex(
                abs(step.real) + nozzle.real + nozzle.imag * sin, abs(step.imag) + nozzle.imag + nozzle.real * sin
            )
            ahead, left = abs(spot.real) + half.real, abs(spot.imag) + half.imag
            halves[lane, row] = half + doubt + complex(left * aside + ahead * inward, ahead * aside + left * inward)
            corner = complex(abs(spot.real), abs(spot.imag)) + halves[lane, row]
            reach_squared = max(reach_squared, corner.real**2 + corner.imag**2)
    return spots, halves, math.sqrt(reach_squared)


@compiled
def _patches(
    stretches: np.ndarray,
    lefts_mm: np.ndarray,
    travelled_mm: float,
    curvature_per_mm: float,
    axle_ahead_mm: float,
    origin: complex,
    forward: complex,
    pad: complex,
) -> np.ndarray:
    """The tool's middle is now at `origin` on the plane."""
    patches = np.empty((len(stretches), 3), np.complex128)
    for index, (lane, start_mm, end_mm) in enumerate(stretches):
        axle, facing = _axle_after((start_mm + end_mm) / 2 - travelled_mm, curvature_per_mm, axle_ahead_mm)
        left_mm = lefts_mm[int(lane)]
        patches[index, 0] = origin + forward * (axle + facing * complex(-axle_ahead_mm, left_mm))
        patches[index, 1] = forward * facing
        patches[index, 2] = pad + (end_mm - start_mm) * abs(1 - curvature_per_mm * left_mm) / 2
    return patches


@compiled
def _axle_after(gap_mm: float, curvature_per_mm: float, axle_ahead_mm: float) -> tuple[complex, complex]:
    """Its place from where the tool is now, and the way that the robot then faces."""
    turn_rad = gap_mm * curvature_per_mm
    return axle_ahead_mm + gap_mm * np.sinc(turn_rad / math.tau) * cmath.exp(0.5j * turn_rad), cmath.exp(1j * turn_rad)


@compiled
def _runs(why: np.ndarray) -> np.ndarray:
    """Rectangles of one number in [lane, row]: the number, the first and last lane, the first row and the one after."""
    runs, count = np.empty((why.size, 5), np.int64), 0
    last_from = np.full(why.shape[1], -1)  # for each row, the last rectangle that began at it
    for lane in range(len(why)):
        start = 0
        for end in range(1, why.shape[1] + 1):
            if end < why.shape[1] and why[lane, end] == why[lane, start]:
                continue
            number, last = why[lane, start], last_from[start]
            if last >= 0 and (runs[last, 0], runs[last, 2], runs[last, 4]) == (number, lane - 1, end):
                runs[last, 2] = lane
            elif number:
                runs[count] = np.int64(number), lane, lane, start, end
                last_from[start], count = count, count + 1
            start = end
    return runs[:count]
