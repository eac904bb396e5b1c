"""Whether a robot with a GNSS receiver drives forward or in reverse.

Speed has no sign, and the course is no proof: in reverse it may be empty, swing round slowly, or be the vehicle's
heading. So a stop leaves the direction open, until the antenna's positions show which way it has set off.
"""

import math
import statistics
from collections import deque

from edgeweed.link.nmea import Fix, Position

HIDES_A_STOP_S = 2.0
_STOPPED_M_S = 0.2
STILL_M_S = 0.08  # a receiver at rest reports speeds up to about this
_WORD_LASTS_MM = 100.0  # a start shorter than this is taken for the receiver's noise
_SHORTEST_CHORD_MM, _CHORD_IN_MISFITS = 40.0, 8.0
_FEWEST_MISFITS = 5
_ALIGNED = math.cos(math.radians(60))
_MM_A_DEGREE = 111_195_000.0


class TravelDirection:
    def __init__(self, min_speed_m_s: float, forward_only: bool) -> None:
        """`forward_only` is the user's word that the robot never reverses while armed."""
        self._min_speed_m_s, self._forward_only = min_speed_m_s, forward_only
        self._heard_host_s, self._speed_m_s = -math.inf, 0.0
        self._travelled_mm = self._run_mm = 0.0  # in all, and since the last stop
        # A position, with the distance travelled by then: the last one, and the one where the next chord starts.
        self._last: tuple[Position, float] | None = None
        self._start: tuple[Position, float] | None = None
        self._misfits_mm: deque[float] = deque(maxlen=50)  # between the steps of the position and of the speed
        self.assume_forward()

    def assume_forward(self) -> None:
        """The operator's word that the next movement is forward."""
        self.sign, self.is_proven = 1, True
        self._awaits_start = True
        self._forward: complex | None = None  # the way that the robot faces, as east and north
        self._course_deg: float | None = None

    def confirm(self, forward: bool) -> None:
        """Another sensor's word on the present movement."""
        if forward != (self.sign > 0):
            self._forward, self._course_deg = None, None
        self.sign, self.is_proven = 1 if forward else -1, True

    def add(self, fix: Fix, speed_m_s: float) -> None:
        gap_s, self._heard_host_s = fix.host_s - self._heard_host_s, fix.host_s
        is_unheard = gap_s > HIDES_A_STOP_S
        step_mm = 0.0 if is_unheard else (speed_m_s + self._speed_m_s) / 2 * gap_s * 1000
        self._speed_m_s, self._travelled_mm = speed_m_s, self._travelled_mm + step_mm
        if is_unheard or speed_m_s < min(self._min_speed_m_s, _STOPPED_M_S):
            self._run_mm = 0.0
            self.is_proven &= self._awaits_start or (self._forward_only and self.sign > 0)
        else:
            self._run_mm += step_mm
            self._awaits_start &= self._run_mm < _WORD_LASTS_MM
        if fix.course_deg is not None and speed_m_s >= self._min_speed_m_s:
            self._watch_course(fix.course_deg)
        if is_unheard:
            self._last = self._start = None
        if fix.position and not (self._last and self._last[0] is fix.position):
            self._watch_positions(fix.position, is_still=speed_m_s < min(STILL_M_S, self._min_speed_m_s))

    def _watch_course(self, course_deg: float) -> None:
        """A course that flips is reason enough to close. It gives the sign only where positions never have."""
        if self._course_deg is not None and abs(math.remainder(course_deg - self._course_deg, 360)) > 90:
            self.sign *= -1 if self._forward is None else 1
            self.is_proven = self._forward_only and self.sign > 0 and self._forward is None
        self._course_deg = course_deg

    def _watch_positions(self, position: Position, is_still: bool) -> None:
        here = position, self._travelled_mm
        if self._last and not is_still:
            step_mm = abs(chord_between_mm(self._last[0], position))
            self._misfits_mm.append(abs(step_mm - (self._travelled_mm - self._last[1])))
        self._last = here
        if self._start is None or is_still:
            self._start = here
        if len(self._misfits_mm) < _FEWEST_MISFITS:
            return
        # Coarse or noisy positions need a longer stretch to show its direction.
        driven_mm = self._travelled_mm - self._start[1]
        if driven_mm >= max(_SHORTEST_CHORD_MM, _CHORD_IN_MISFITS * statistics.fmean(self._misfits_mm)):
            chord_mm, self._start = chord_between_mm(self._start[0], position), here
            if 0.6 < abs(chord_mm) / driven_mm < 1.6:  # or the position has jumped, or the robot has turned back
                self._judge(chord_mm / abs(chord_mm))

    def _judge(self, way: complex) -> None:
        if self._forward is not None and abs(along := (way / self._forward).real) > _ALIGNED:
            self.sign, self.is_proven = 1 if along > 0 else -1, True
        if self.is_proven:
            self._forward = way * self.sign


def chord_between_mm(start: Position, end: Position) -> complex:
    """East and north."""
    east_deg = math.remainder(end.longitude_deg - start.longitude_deg, 360) * math.cos(math.radians(end.latitude_deg))
    return complex(east_deg, end.latitude_deg - start.latitude_deg) * _MM_A_DEGREE
