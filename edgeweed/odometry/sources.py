"""Every source of speed behind one interface, so that its caller needs no branch for any kind.

source = make_source(config.odometry, min_speed_m_s=..., margin_mm=..., view_width_mm=..., start_host_s=now_s())
Controller(config, source.odometer)
source.open()  # before the board's port, then a thread for each of source.loops, and source.close() at the end
"""

import threading
from collections import deque
from collections.abc import Callable

from edgeweed.core.frame import Frame
from edgeweed.core.newest import Newest
from edgeweed.odometry.can_reader import CanReader
from edgeweed.odometry.encoder import EncoderOdometer
from edgeweed.odometry.gnss import GnssOdometer
from edgeweed.odometry.odometer import FixedOdometer, Odometer
from edgeweed.odometry.pace import Tolerance
from edgeweed.odometry.receiver import Receiver
from edgeweed.odometry.settings import OdometrySettings
from edgeweed.odometry.vehicle import VehicleOdometer
from edgeweed.odometry.visual import GroundTracker, Sighted, VisualOdometer

Loop = Callable[[threading.Event], None]  # runs until the event is set


class SpeedSource:
    """Call every method on every source: one that a kind has no use for does nothing."""

    odometer: Odometer  # pure, there from the start, and for the control thread only
    knows_motion = True  # if not, a real board may arm only for a bench test
    needs_counts = False  # if so, the board must be one that reports an encoder

    def open(self) -> None:
        """Take the port or the bus, or raise InputError. Later losses show in `odometer.trouble` and mend alone."""

    def close(self) -> None:
        """After the loops have ended. Harmless if `open` failed or was never called."""

    @property
    def loops(self) -> dict[str, Loop]:
        """By thread name. Start them after `open`."""
        return {}

    def poll(self) -> None:
        """Hand what has arrived to the odometer. On the control thread, first in each tick. It never waits."""

    def on_arm(self) -> None:
        """The operator's word that the next movement is forward. On the control thread, before the request to arm."""

    def push_count(self, host_s: float, count: int) -> None:
        """The board's wrapping 32-bit count, and when the board read it. From any one thread; it never waits."""

    def push_frame(self, frame: Frame) -> None:
        """Each frame that capture hands over, from its thread. It never waits, and the image is only read."""

    def catch_up(self) -> None:
        """For virtual time, where no loop runs: work through the frame that was pushed, on the caller's thread."""


def make_source(
    settings: OdometrySettings, *, min_speed_m_s: float, margin_mm: float, view_width_mm: float, start_host_s: float
) -> SpeedSource:
    """This opens nothing. The first two keywords are the tool's, and `view_width_mm` is the camera's."""
    tolerance = Tolerance(margin_mm, settings.max_accel_m_s2)
    makers: dict[str, Callable[[], SpeedSource]] = {
        "fixed": lambda: _Fixed(FixedOdometer(settings.speed_m_s or 0.0, start_host_s)),
        "nmea": lambda: _Nmea(settings, GnssOdometer(min_speed_m_s, settings.latency_ms / 1000, tolerance)),
        "encoder": lambda: _Encoder(settings, tolerance),
        "can": lambda: _Can(settings, tolerance),
        "visual": lambda: _Visual(view_width_mm, tolerance),
    }
    return makers[settings.source]()


class _Fixed(SpeedSource):
    knows_motion = False

    def __init__(self, odometer: FixedOdometer) -> None:
        self.odometer = odometer


class _Nmea(SpeedSource):
    odometer: GnssOdometer

    def __init__(self, settings: OdometrySettings, odometer: GnssOdometer) -> None:
        self._settings, self.odometer = settings, odometer
        self._receiver: Receiver | None = None

    def open(self) -> None:
        self._receiver = Receiver(self._settings.port, self._settings.baud)

    def close(self) -> None:
        if self._receiver:
            self._receiver.close()

    @property
    def loops(self) -> dict[str, Loop]:
        return {"odometry": self._read}

    def poll(self) -> None:
        while self._receiver and self._receiver.fixes:
            self.odometer.add(self._receiver.fixes.popleft())

    def on_arm(self) -> None:
        self.odometer.assume_forward()

    def _read(self, stop: threading.Event) -> None:
        assert self._receiver, "open the source before starting its loop"
        self._receiver.run(stop)


class _Encoder(SpeedSource):
    odometer: EncoderOdometer
    needs_counts = True

    def __init__(self, settings: OdometrySettings, tolerance: Tolerance) -> None:
        assert settings.counts_per_m is not None
        self.odometer = EncoderOdometer(settings.counts_per_m, tolerance)
        self._reports: deque[tuple[float, int]] = deque(maxlen=128)

    def push_count(self, host_s: float, count: int) -> None:
        self._reports.append((host_s, count))

    def poll(self) -> None:
        while self._reports:
            self.odometer.add(*self._reports.popleft())


class _Can(SpeedSource):
    odometer: VehicleOdometer

    def __init__(self, settings: OdometrySettings, tolerance: Tolerance) -> None:
        only = None if settings.message == "auto" else settings.message
        self.odometer = VehicleOdometer(only, settings.forward_only, settings.latency_ms / 1000, tolerance)
        self._reader = CanReader(settings.interface, settings.channel, settings.bitrate)

    def open(self) -> None:
        self._reader.open()

    def close(self) -> None:
        self._reader.close()

    @property
    def loops(self) -> dict[str, Loop]:
        return {"odometry": self._reader.run}

    def poll(self) -> None:
        while self._reader.speeds:
            self.odometer.add(self._reader.speeds.popleft())

    def on_arm(self) -> None:
        self.odometer.assume_forward()


class _Visual(SpeedSource):
    odometer: VisualOdometer

    def __init__(self, view_width_mm: float, tolerance: Tolerance) -> None:
        self.odometer, self._tracker = VisualOdometer(view_width_mm, tolerance), GroundTracker(view_width_mm)
        self._frames: Newest[Frame] = Newest()
        self._results: deque[Sighted] = deque(maxlen=64)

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
