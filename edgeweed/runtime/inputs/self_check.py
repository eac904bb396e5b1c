"""Track the ground in every frame, and hand the results to the fusion on the control thread."""

from collections import deque

from edgeweed.config.robot import Config
from edgeweed.core.placement import Placement
from edgeweed.core.vision.frame import Frame
from edgeweed.odometry.fusion.delays import SHARED_DELAY_S
from edgeweed.odometry.fusion.fused import FusedOdometer, compile_fusion
from edgeweed.odometry.fusion.report import RigReport
from edgeweed.odometry.sensors.step_tracker import FrameFlow, StepTracker, compile_tracker
from edgeweed.odometry.sources.source import SpeedSource

_WAITING_FRAMES = 256  # of one camera


class SelfCheck:
    def __init__(self, config: Config, source: SpeedSource) -> None:
        self.odometer, self._source = FusedOdometer(config, source.odometer), source
        self._shares_the_camera = config.odometry.source == "visual"
        self._trackers = [StepTracker(camera) for camera in config.camera]
        self._flows: list[deque[FrameFlow]] = [deque() for _ in config.camera]
        self._has_news = False
        compile_tracker()
        compile_fusion()

    def track(self, frame: Frame) -> None:
        """On the camera's own thread, once perception has been handed the frame, so that no order waits for it."""
        # A frame that is passed over loses no distance, since the next is matched to the last that was tracked.
        if len(flows := self._flows[frame.camera]) < _WAITING_FRAMES:
            flows.append(self._trackers[frame.camera].track(frame))

    def poll(self, now_s: float) -> None:
        """After the speed source's own poll."""
        for flows in self._flows:
            for _ in range(len(flows)):
                self.odometer.add(flows.popleft())
                self._has_news = True
        self.odometer.follow_time(now_s)
        if self._has_news and (forward := self.odometer.seen_forward) is not None:
            self._source.confirm_direction(forward)

    def place(self, frame: Frame) -> Placement:
        return self.odometer.place(frame.camera, frame.exposed_host_s)

    def report(self, now_s: float) -> RigReport:
        return self.odometer.report(now_s)

    def review(self) -> None:
        """After the orders have been sent."""
        if self._has_news:
            self._has_news = False
            self.odometer.review(SHARED_DELAY_S if self._shares_the_camera else self._source.late_doubt_s)
            if self._source.position:
                self.odometer.add_position(self._source.position)
