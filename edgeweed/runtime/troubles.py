"""What is wrong with a running pipeline, in plain words. Any thread may ask."""

from edgeweed.config.coverage import lanes_text
from edgeweed.control.weeder import TopSpeed
from edgeweed.core.clock import now_s
from edgeweed.runtime.pipeline import Pipeline

_PATIENCE_S = 1.0  # for inputs to come up, before their absence is worth a line
_BOARD_PATIENCE_S = 3.5  # an Arduino restarts when its port opens, and then its clock is measured
_HOLDS = {
    "reversing": "the course flipped, so the robot is taken to be reversing; if it is not, arm again",
    "waiting for crop": "nothing is treated until crop has been seen",
}


def troubles(pipeline: Pipeline, top: TopSpeed | None) -> dict[str, str | None]:
    """By subject, with None for one that is well."""
    if (running_s := now_s() - pipeline.started_host_s) < _PATIENCE_S:
        return {}
    found = _of_cameras(pipeline) | {"model": pipeline.vision.perception.trouble(now_s())}
    if running_s >= _BOARD_PATIENCE_S:
        found["board"] = pipeline.bridge.trouble
    if running_s >= _BOARD_PATIENCE_S or not pipeline.speed.source.needs_counts:
        found["odometry"] = pipeline.odometry_trouble
    motion = pipeline.controller.motion
    too_fast = motion and top and motion.speed_mm_s > top.m_s * 1000
    found["speed"] = "over the top speed, so weeds may be missed; slow down" if too_fast else None
    found["tool"] = _HOLDS.get(pipeline.controller.held or "")
    return found | {subject: ask() for subject, ask in pipeline.side_troubles.items()}


def _of_cameras(pipeline: Pipeline) -> dict[str, str | None]:
    config, captures = pipeline.config, pipeline.vision.captures
    if len(captures) == 1:
        return {f"camera {captures[0].camera.name}": captures[0].trouble}
    found = {}
    for capture in () if all(capture.ended for capture in captures) else captures:
        trouble = "its recording has ended" if capture.ended else capture.trouble
        if trouble and (lanes := set(config.lanes_out_of_view(capture.index)) - set(config.lanes_out_of_view())):
            trouble += f"; closed without it: {lanes_text(lanes)}"
        found[f"camera {capture.index + 1} ({capture.camera.name})"] = trouble
    return found
