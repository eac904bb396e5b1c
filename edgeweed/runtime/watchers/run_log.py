"""Watch a pipeline from the side: log what changes, and sum the run up. A slow terminal holds up only this."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from edgeweed.config.coverage import lanes_text
from edgeweed.control.weeder import TopSpeed
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError
from edgeweed.runtime.inputs.frame_statistics import CameraRecord
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.runtime.troubles import troubles

log = logging.getLogger(__name__)

_POLL_S = 0.05
_MEASURE_S = 0.7  # of frames, before the top speed is stated
_REPEAT_S = 5.0
_MAX_RUN_OUT_S = 10.0
_FRAME_COUNTS = ("frames", "frames_in_bands", "frames_dropped", "frames_without_pose")


class Monitor:
    def __init__(self, pipeline: Pipeline, advise: bool = True) -> None:
        """Without `advise` it logs nothing about the robot, for a run that has none."""
        self._pipeline, self._advise = pipeline, advise
        self._troubles: dict[str, str | None] = {}
        self._told_host_s: dict[str, float] = {}
        self._first_frame_host_s = math.inf
        self._top_speed: TopSpeed | None = None

    def watch(self, seconds: float | None, each_poll: Callable[[], bool] = lambda: True) -> None:
        """Return after `seconds`, after a recording's last ground has passed the tool, or if `each_poll` is false."""
        pipeline = self._pipeline
        end_host_s = pipeline.started_host_s + (math.inf if seconds is None else seconds)
        if lanes := pipeline.config.lanes_out_of_view():
            log.warning("no camera sees the whole of %s, which will never open", lanes_text(lanes))
        if sum(camera.source.startswith("/dev/video") for camera in pipeline.config.camera) > 1:
            log.warning("/dev/video numbers can swap at any start; name each camera by its link in /dev/v4l/by-path/")
        while now_s() < end_host_s and pipeline.crash is None and each_poll():
            if self._advise:
                self._log_changes()
            if all(capture.ended for capture in pipeline.vision.captures):
                motion = pipeline.controller.motion
                speed_mm_s = motion.speed_mm_s if motion else 0.0
                far_mm = max(view.far_mm for view in pipeline.controller.views)
                run_out_s = far_mm / speed_mm_s if speed_mm_s > 0 else 0.0
                end_host_s = min(end_host_s, now_s() + min(run_out_s, _MAX_RUN_OUT_S) + 0.2)
            time.sleep(max(0.0, min(_POLL_S, end_host_s - now_s())))
        # A service manager signals the bridge too, which then closes the valves and ends before we do.
        if pipeline.crash and not (isinstance(pipeline.crash, EdgeweedError) and not each_poll()):
            raise pipeline.crash

    def summary(self) -> dict[str, Any]:
        """For a pipeline that has stopped."""
        self._log_events()
        pipeline, controller = self._pipeline, self._pipeline.controller
        cameras = [self._camera_summary(*each) for each in zip(pipeline.cameras, pipeline.top_speeds(), strict=True)]
        top_speed = pipeline.top_speed()
        return {
            "seconds": round(pipeline.stopped_host_s - pipeline.started_host_s, 2),
            "backend": pipeline.see.backend,
            "armed": controller.safety.armed,
            "fault": controller.safety.fault,
            "top_speed_m_s": round(top_speed.m_s, 2) if top_speed else None,
            **{key: sum(camera[key] for camera in cameras) for key in _FRAME_COUNTS},
            "cameras": cameras,
            "bad_model_outputs": pipeline.vision.perception.bad_outputs,
            "pulses": controller.scheduler.shots,
            "pulses_dropped": pipeline.bridge.dropped,
            "ground_m2": {outcome: round(m2, 4) for outcome, m2 in controller.ledger.area_m2.items()},
            "saved_share": controller.ledger.saved_share,
            "closed_s": {reason: round(seconds, 2) for reason, seconds in controller.held_s.items()},
            "latency_ms": pipeline.profile.summary_ms(),
        }

    def _camera_summary(self, record: CameraRecord, top_speed: TopSpeed | None) -> dict[str, Any]:
        counts = record.used, record.in_bands, record.dropped, record.unplaced
        return {
            "name": record.capture.camera.name,
            "trouble": record.capture.trouble,
            "top_speed_m_s": round(top_speed.m_s, 2) if top_speed else None,
            **dict(zip(_FRAME_COUNTS, counts, strict=True)),
            "latency_ms": record.latency.summary_ms(),
        }

    def _log_events(self) -> None:
        while self._advise and self._pipeline.controller.events:
            log.info("%s", self._pipeline.controller.events.popleft())

    def _log_changes(self) -> None:
        pipeline = self._pipeline
        self._log_events()
        if pipeline.latest:
            self._first_frame_host_s = min(self._first_frame_host_s, now_s())
        if now_s() - self._first_frame_host_s > _MEASURE_S:
            stated, self._top_speed = self._top_speed, pipeline.top_speed()
            if self._top_speed and not stated:
                log.info("top speed %.2f m/s, set by %s", self._top_speed.m_s, self._top_speed.limit)
        if pipeline.bridge.found_stopped:
            self._note("board, before this start", pipeline.bridge.found_stopped)
        waiting = pipeline.controller.safety.wanted and not pipeline.controller.safety.armed
        for subject, trouble in troubles(pipeline, self._top_speed).items():
            self._note(subject, trouble, "will not arm: " if waiting and subject == "odometry" else "")

    def _note(self, subject: str, trouble: str | None, prefix: str = "") -> None:
        if trouble == self._troubles.get(subject):
            return
        if trouble is None:
            log.info("%s: back to normal", subject)
        elif now_s() - self._told_host_s.get(subject, -math.inf) > _REPEAT_S:
            self._told_host_s[subject] = now_s()
            log.warning("%s%s: %s", prefix, subject, trouble)
        else:
            return  # a flickering input must not flood the log
        self._troubles[subject] = trouble
