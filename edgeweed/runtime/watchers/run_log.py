"""Log what changes from one status to the next."""

import logging
import math

from edgeweed.config.coverage import tools_out_of_view
from edgeweed.control.safety import State
from edgeweed.control.status import Status, ToolStatus
from edgeweed.perception.roles import ClassUses

log = logging.getLogger(__name__)

_MEASURE_S = 0.7  # of frames, before the top speed is stated
_REPEAT_S = 5.0


class RunLog:
    def __init__(self) -> None:
        self._last_event = 0
        self._troubles: dict[str, str] = {}
        self._told_host_s: dict[str, float] = {}
        self._corrections: set[str] = set()
        self._first_frame_host_s = math.inf
        self._greeted = self._told_top_speed = False

    def __call__(self, status: Status) -> None:
        if not self._greeted:
            self._greeted = True
            _greet(status)
        for number, event in status.events:
            if number > self._last_event:
                self._last_event = number
                log.info("%s", event)
        self._tell_top_speed(status)
        for correction in status.corrections:
            if correction.name not in self._corrections:
                self._corrections.add(correction.name)
                log.warning("self-check: %s; the measured value is in use, and the dashboard can save it", correction)
        troubles = dict(status.troubles)
        if status.board.found_stopped:
            troubles["board, before this start"] = status.board.found_stopped
        for subject in [subject for subject in self._troubles if subject not in troubles]:
            log.info("%s: back to normal", subject)
            del self._troubles[subject]
        for subject, words in troubles.items():
            # An input that flickers must not flood the log.
            is_due = status.host_s - self._told_host_s.get(subject, -math.inf) > _REPEAT_S
            if is_due and words != self._troubles.get(subject):
                self._troubles[subject], self._told_host_s[subject] = words, status.host_s
                waiting = status.state == State.ARMING and subject == "odometry"
                log.warning("%s%s: %s", "will not arm: " if waiting else "", subject, words)

    def _tell_top_speed(self, status: Status) -> None:
        if not (top := status.top_speed) or self._told_top_speed:
            return
        self._first_frame_host_s = min(self._first_frame_host_s, status.host_s)
        if status.host_s - self._first_frame_host_s > _MEASURE_S:
            self._told_top_speed = True
            log.info("top speed %.2f m/s, set by %s", top.m_s, top.limit)


def _greet(status: Status) -> None:
    config, equipment = status.config, status.equipment
    for tool in status.tools:
        log.info("%s", _purpose(tool, is_alone=len(status.tools) == 1))
    if alarm := ClassUses(equipment.protected, equipment.treated, equipment.crop_treated).alarm:
        log.warning("%s", alarm)
    if field := config.field:
        limits = {"boundary": field.boundary, "avoids": ", ".join(field.avoid), "job": field.job}
        log.info("field: %s", "; ".join(f"{name} {value}" for name, value in limits.items() if value))
    if words := tools_out_of_view(config.camera, config.tools, config.perception.mode):
        log.warning("%s", words)
    if sum(camera.source.startswith("/dev/video") for camera in config.camera) > 1:
        log.warning("/dev/video numbers can swap at any start; name each camera by its link in /dev/v4l/by-path/")


def _purpose(tool: ToolStatus, is_alone: bool) -> str:
    settings = tool.settings
    uses = ClassUses(tool.spared, ("all the ground",) if settings.kind == "hoe" else tool.treated, ())
    return str(uses) if is_alone else f"{settings.name} ({settings.kind}): {uses}"
