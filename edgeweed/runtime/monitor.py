"""Watch a pipeline from the side: log what changes, and sum the run up. A slow terminal holds up only this."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from edgeweed.core.clock import now_s
from edgeweed.runtime.camera_record import CameraRecord
from edgeweed.runtime.controller import TopSpeed
from edgeweed.runtime.coverage import lanes_text
from edgeweed.runtime.pipeline import Pipeline

log = logging.getLogger(__name__)

_POLL_S = 0.05
_MEASURE_S = 0.7  # of frames, before the top speed is stated
_PATIENCE_S = 1.0  # for inputs to come up, before their absence is worth a line
_BOARD_PATIENCE_S = 3.5  # an Arduino restarts when its port opens, and then its clock is measured
_REPEAT_S = 5.0
_MAX_RUN_OUT_S = 10.0
_FRAME_COUNTS = ("frames", "frames_in_bands", "frames_dropped", "frames_without_pose")
_HOLDS = {
    "reversing": "the course flipped, so the robot is taken to be reversing; if it is not, arm again",
    "waiting for crop": "nothing is treated until crop has been seen",
}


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
        if pipeline.crash:
            raise pipeline.crash

    def summary(self) -> dict[str, Any]:
        """For a pipeline that has stopped."""
        self._log_events()
        pipeline, controller = self._pipeline, self._pipeline.controller
        cameras = [self._camera_summary(*each) for each in zip(pipeline.cameras, pipeline.top_speeds(), strict=True)]
        top_speed = self._lowest_top_speed()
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

    def _lowest_top_speed(self) -> TopSpeed | None:
        speeds = self._pipeline.top_speeds()
        if not (known := [(top.m_s, index, top.limit) for index, top in enumerate(speeds) if top]):
            return None
        m_s, index, limit = min(known)
        return TopSpeed(m_s, limit + (f" (camera {index + 1})" if len(speeds) > 1 else ""))

    def _note_cameras(self) -> None:
        config, captures = self._pipeline.config, self._pipeline.vision.captures
        if len(captures) == 1:
            self._note(f"camera {captures[0].camera.name}", captures[0].trouble)
            return
        some_go_on = not all(capture.ended for capture in captures)
        for capture in captures:
            trouble = "its recording has ended" if capture.ended else capture.trouble
            if trouble and (lanes := set(config.lanes_out_of_view(capture.index)) - set(config.lanes_out_of_view())):
                trouble += f"; closed without it: {lanes_text(lanes)}"
            if some_go_on:
                self._note(f"camera {capture.index + 1} ({capture.camera.name})", trouble)

    def _log_events(self) -> None:
        while self._advise and self._pipeline.controller.events:
            log.info("%s", self._pipeline.controller.events.popleft())

    def _log_changes(self) -> None:
        pipeline = self._pipeline
        self._log_events()
        if pipeline.latest:
            self._first_frame_host_s = min(self._first_frame_host_s, now_s())
        if now_s() - self._first_frame_host_s > _MEASURE_S:
            stated, self._top_speed = self._top_speed, self._lowest_top_speed()
            if self._top_speed and not stated:
                log.info("top speed %.2f m/s, set by %s", self._top_speed.m_s, self._top_speed.limit)
        if now_s() - pipeline.started_host_s < _PATIENCE_S:
            return
        motion, top = pipeline.controller.motion, self._top_speed
        too_fast = motion and top and motion.speed_mm_s > top.m_s * 1000
        self._note_cameras()
        self._note("model", pipeline.vision.perception.trouble(now_s()))
        if pipeline.bridge.found_stopped:
            self._note("board, before this start", pipeline.bridge.found_stopped)
        booting = now_s() - pipeline.started_host_s < _BOARD_PATIENCE_S
        if not booting:
            self._note("board", pipeline.bridge.trouble)
        if not (booting and pipeline.speed.source.needs_counts):
            safety, trouble = pipeline.controller.safety, pipeline.odometry_trouble
            self._note("odometry", trouble, "will not arm: " if safety.wanted and not safety.armed else "")
        self._note("speed", "over the top speed, so weeds are being missed; slow down" if too_fast else None)
        self._note("tool", _HOLDS.get(pipeline.controller.held or ""))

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
