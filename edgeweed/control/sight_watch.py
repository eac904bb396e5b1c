"""Judge whether the cameras and the model are fit to arm, and when the model has failed."""

import math
from collections.abc import Sequence

from edgeweed.control.inputs import CameraReport, ModelReport
from edgeweed.control.reasons import Cause, Reason

WAIT_FOR_CAMERAS_S = 3.0  # once one camera works, arming waits this long for those that give no frames
_HUNG_AFTER_S = 5.0
_COMPILE_S = 60.0  # the longest that a model may take to prepare for a size of frame
_BAD_OUTPUTS_FOR_S = 1.0
_SLOW_AFTER_S = 0.7
_BAD_SHOWS_S = 1.0


class SightWatch:
    def __init__(self) -> None:
        self._working_since_host_s = math.inf

    def is_ready(self, cameras: Sequence[CameraReport], model: ModelReport, now_s: float) -> bool:
        """A lost camera is no bar for long, since its lanes stay closed."""
        giving = {index for index, camera in enumerate(cameras) if camera.trouble is None}
        if model.compiling or not giving or not giving <= model.answered:
            return False
        self._working_since_host_s = min(self._working_since_host_s, now_s)
        return len(giving) == len(cameras) or now_s - self._working_since_host_s >= WAIT_FOR_CAMERAS_S

    def fault(self, model: ModelReport, now_s: float) -> Cause | None:
        """A slow frame or a bad one only leaves ground unseen. A model that stays that way is a fault."""
        limit_s = _COMPILE_S if model.compiling else _HUNG_AFTER_S
        if _busy_for_s(model, now_s) > limit_s:
            return Cause(Reason.MODEL_HUNG, f"{limit_s:g}")
        for bad in model.bad.values():
            is_recent = now_s - bad.last_host_s < _HUNG_AFTER_S  # its camera may have been lost since
            if is_recent and bad.last_host_s - bad.first_host_s >= _BAD_OUTPUTS_FOR_S:
                return Cause(Reason.MODEL_OUTPUT, bad.cause)
        return None


def model_trouble(model: ModelReport, now_s: float) -> str | None:
    """Why the model is leaving ground unseen, if it is."""
    if _busy_for_s(model, now_s) > _SLOW_AFTER_S:
        if model.compiling:
            return "it is being prepared for this size of frame"
        return f"it is slow: one frame has taken over {_SLOW_AFTER_S:g} s, and others are being skipped"
    bad = model.last_bad
    return f"a frame was skipped: {bad.cause}" if bad and now_s - bad.last_host_s < _BAD_SHOWS_S else None


def _busy_for_s(model: ModelReport, now_s: float) -> float:
    return 0.0 if model.busy_since_host_s is None else now_s - model.busy_since_host_s
