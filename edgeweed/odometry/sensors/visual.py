"""Motion from the camera. The tracker does the pixel work, and the odometer takes its results."""

from dataclasses import dataclass

from edgeweed.config.camera import CameraSettings
from edgeweed.core.settings import validate
from edgeweed.core.vision.frame import Frame
from edgeweed.odometry.estimation.measured import MeasuredOdometer
from edgeweed.odometry.estimation.rate import DEFAULT_TOLERANCE, Tolerance
from edgeweed.odometry.sensors.step_tracker import StepTracker

_GRAIN_SHARE = 0.005  # of the view's width
_JITTER_S = 0.03  # of an exposure time that is only worked out from the arrival
_MAX_LATENCY_S = 0.3
_BARE = "visual odometry sees no texture on the ground; check the light, the focus and the lens cap"
_LOST = (
    "visual odometry cannot match one frame to the next; drive slower, or raise the frame rate, "
    "or shorten the exposure; on featureless ground use another source"
)
_LATE = f"frames arrive over {_MAX_LATENCY_S * 1000:g} ms late, too late for visual odometry; use another source"


@dataclass(frozen=True)
class TrackedFrame:
    """One frame's result. Distance is a running total, so that none is lost with a result that is dropped."""

    exposed_host_s: float
    arrived_host_s: float
    travelled_mm: float
    run: int  # distances of different runs do not join up
    trouble: str | None = None


class GroundTracker:
    """The distance alone, from a camera that looks straight down."""

    def __init__(self, view_width_mm: float) -> None:
        keys = {
            "source": "the first",
            "view_width_mm": view_width_mm,
            "ahead_mm": 1,
        }  # its place has no bearing on this
        self._tracker = StepTracker(validate(CameraSettings, keys))
        self._travelled_mm, self._run, self._had_texture = 0.0, 0, False

    def track(self, frame: Frame) -> TrackedFrame:
        tracked, trouble = self._tracker.track(frame), None
        if tracked.step:
            self._travelled_mm += tracked.step.ahead_mm
        else:
            self._run += 1
            trouble = _BARE if tracked.texture.bare else _LOST if self._had_texture else None
        self._had_texture = not tracked.texture.bare
        return TrackedFrame(frame.exposed_host_s, frame.arrived_host_s, self._travelled_mm, self._run, trouble)


class VisualOdometer(MeasuredOdometer):
    name = "the camera"
    silence = "no new frames for visual odometry; it resumes when the picture changes, so drive on or check the camera"

    def __init__(self, view_width_mm: float, tolerance: Tolerance = DEFAULT_TOLERANCE) -> None:
        super().__init__(tolerance)
        self._grain_mm = view_width_mm * _GRAIN_SHARE
        self._travelled_mm, self._run = 0.0, 0

    def add(self, sighted: TrackedFrame) -> None:
        self._latency_s = sighted.arrived_host_s - sighted.exposed_host_s
        if sighted.run != self._run:
            self._run = sighted.run
            self._break()
        step_mm = sighted.travelled_mm - self._travelled_mm
        if trouble := _LATE if self._latency_s > _MAX_LATENCY_S else sighted.trouble:
            self._add_void(sighted.exposed_host_s, trouble)
        elif self._add_step(sighted.exposed_host_s, step_mm, self._grain_mm, _JITTER_S):
            self._travelled_mm = sighted.travelled_mm
