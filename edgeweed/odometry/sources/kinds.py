"""Every kind of speed source, and the choice of one from the config."""

import math
import threading
from collections import deque
from collections.abc import Callable

from edgeweed.config.odometry import OdometrySettings
from edgeweed.config.robot import Config
from edgeweed.core.mailbox import LatestMailbox
from edgeweed.core.vision.frame import Frame
from edgeweed.link.can_speed import CanSpeed
from edgeweed.link.nmea import Fix
from edgeweed.odometry.estimation.odometer import FixedOdometer
from edgeweed.odometry.estimation.rate import Tolerance
from edgeweed.odometry.sensors.antenna import AntennaLever
from edgeweed.odometry.sensors.boom import LeaderOdometer, SectionOdometer
from edgeweed.odometry.sensors.can_bus import CanOdometer
from edgeweed.odometry.sensors.course import CourseOdometer
from edgeweed.odometry.sensors.encoder import EncoderOdometer, TwoWheelOdometer
from edgeweed.odometry.sensors.gnss import GnssOdometer
from edgeweed.odometry.sensors.visual import GroundTracker, TrackedFrame, VisualOdometer
from edgeweed.odometry.sources.network import make_receiver
from edgeweed.odometry.sources.readers import CanReader
from edgeweed.odometry.sources.source import Loop, SpeedSource, WithReceiver

_COURSE_EXPIRY_S = 0.5
_UNSTATED_LATENCY_S = 0.15  # an assumption about the slowest that a receiver or a vehicle's computer is


def speed_source(config: Config, start_host_s: float) -> SpeedSource:
    odometry, left_mm = config.odometry, config.boom.left_mm if config.boom else 0.0
    source = make_source(
        odometry.model_copy(update={"antenna_left_mm": odometry.antenna_left_mm + left_mm}),
        min_speed_m_s=min(tool.min_speed_m_s for tool in config.tools),
        margin_mm=min(tool.margin_mm for tool in config.tools),
        view_width_mm=config.camera[0].view_width_mm,
        start_host_s=start_host_s,
    )
    if config.boom:  # the sensors tell of the vehicle's middle line
        source.odometer = SectionOdometer(source.odometer, left_mm)
    return source


def make_source(
    settings: OdometrySettings, *, min_speed_m_s: float, margin_mm: float, view_width_mm: float, start_host_s: float
) -> SpeedSource:
    """This opens nothing. The first two keywords are the least of any tool, and `view_width_mm` is the camera's."""
    tolerance, latency_s = Tolerance(margin_mm, settings.max_accel_m_s2), settings.latency_ms / 1000
    makers: dict[str, Callable[[], SpeedSource]] = {
        "fixed": lambda: _Fixed(FixedOdometer(settings.speed_m_s or 0.0, start_host_s)),
        "nmea": lambda: _Gnss(settings, min_speed_m_s, tolerance),
        "encoder": lambda: _Encoder(settings, tolerance),
        "can": lambda: _Can(settings, tolerance),
        "visual": lambda: _Visual(view_width_mm, tolerance),
        "leader": _Leader,
    }
    source = makers[settings.source]()
    expiry_s = _COURSE_EXPIRY_S if settings.heading_port else math.inf  # or the speed expires with it
    course = CourseOdometer(source.odometer, min_speed_m_s, latency_s, settings.axle_ahead_mm, expiry_s)
    lever = AntennaLever(complex(*settings.antenna_mm) - settings.axle_ahead_mm, min_speed_m_s)

    def take(fix: Fix) -> None:
        if isinstance(source, _Gnss):
            source.add(lever.with_axles_speed(fix, course.curvature_per_mm))
        course.add(lever.with_heading(fix))

    if not (receiver := settings.receiver):
        return source
    port, baud = receiver
    odometer = course if settings.use_course and not settings.position_port else source.odometer
    return WithReceiver(source, odometer, make_receiver(port, baud, settings.sender), port, take)


def latency_doubt_s(settings: OdometrySettings) -> float:
    """How much older than the config says a reading may be."""
    is_known = "latency_ms" in settings.model_fields_set or settings.source == "leader"  # which sends its own doubt
    return 0.0 if is_known else _UNSTATED_LATENCY_S


class _Fixed(SpeedSource):
    knows_motion = False

    def __init__(self, odometer: FixedOdometer) -> None:
        self.odometer = odometer


class _Leader(SpeedSource):
    """A boom's `Follower` hands it what the leader sends."""

    def __init__(self) -> None:
        self.odometer = LeaderOdometer()


class _Gnss(SpeedSource):
    odometer: GnssOdometer

    def __init__(self, settings: OdometrySettings, min_speed_m_s: float, tolerance: Tolerance) -> None:
        self.odometer = GnssOdometer(min_speed_m_s, settings.latency_ms / 1000, tolerance, settings.forward_only)
        self.late_doubt_s = self._latency_doubt_s = latency_doubt_s(settings)

    def add(self, fix: Fix) -> None:
        self.odometer.add(fix)
        self.late_doubt_s = self._latency_doubt_s + fix.doubt_s

    def confirm_direction(self, forward: bool) -> None:
        self.odometer.confirm_direction(forward)


class _Encoder(SpeedSource):
    needs_counts = True

    def __init__(self, settings: OdometrySettings, tolerance: Tolerance) -> None:
        assert settings.counts_per_m is not None
        first = EncoderOdometer(settings.counts_per_m, tolerance)
        self._wheels: EncoderOdometer | TwoWheelOdometer = first
        if settings.right_counts_per_m and settings.track_mm:
            right = EncoderOdometer(settings.right_counts_per_m, tolerance)
            self._wheels = TwoWheelOdometer(first, right, settings.track_mm, settings.axle_ahead_mm)
        self.odometer = self._wheels
        self._reports: deque[tuple[float, int, int]] = deque(maxlen=256)

    def push_count(self, host_s: float, count: int, wheel: int = 0) -> None:
        self._reports.append((host_s, count, wheel))

    def poll(self) -> None:
        while self._reports:
            host_s, count, wheel = self._reports.popleft()
            if isinstance(self._wheels, TwoWheelOdometer):
                self._wheels.add(host_s, count, wheel)
            else:
                self._wheels.add(host_s, count)


class _Can(SpeedSource):
    odometer: CanOdometer

    def __init__(self, settings: OdometrySettings, tolerance: Tolerance) -> None:
        only = None if settings.message == "auto" else settings.message
        self.odometer = CanOdometer(only, settings.forward_only, settings.latency_ms / 1000, tolerance)
        self._reader = CanReader(settings.interface, settings.channel, settings.bitrate)
        self.late_doubt_s = latency_doubt_s(settings)

    def confirm_direction(self, forward: bool) -> None:
        self.odometer.confirm_direction(forward)

    def open(self) -> None:
        self._reader.open()

    def close(self) -> None:
        self._reader.close()

    @property
    def port_trouble(self) -> str | None:
        return self._reader.trouble

    @property
    def loops(self) -> dict[str, Loop]:
        return {"odometry": self._reader.run}

    def poll(self) -> None:
        while self._reader.speeds:
            self.odometer.add(self._reader.speeds.popleft())

    def push_message(self, message: Fix | CanSpeed) -> None:
        if isinstance(message, CanSpeed):
            self._reader.speeds.append(message)


class _Visual(SpeedSource):
    odometer: VisualOdometer

    def __init__(self, view_width_mm: float, tolerance: Tolerance) -> None:
        self.odometer, self._tracker = VisualOdometer(view_width_mm, tolerance), GroundTracker(view_width_mm)
        self._frames: LatestMailbox[Frame] = LatestMailbox()
        self._results: deque[TrackedFrame] = deque(maxlen=64)

    @property
    def loops(self) -> dict[str, Loop]:
        return {"odometry": self._run}

    def push_frame(self, frame: Frame) -> None:
        self._frames.put(frame)

    def catch_up(self) -> None:
        self._track_next(0.0)

    def poll(self) -> None:
        while self._results:
            self.odometer.add(self._results.popleft())

    def _run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._track_next(0.1)

    def _track_next(self, timeout_s: float) -> None:
        if frame := self._frames.take(timeout_s):
            self._results.append(self._tracker.track(frame))
