"""Share a measured difference in delay out between a camera and the speed source, and bound what is left unknown."""

from typing import NamedTuple

UNMEASURED_DELAY_S = 0.15  # that a camera with no stamps and no stated latency may have, until the speed has changed
SHARED_DELAY_S = 0.1  # that it may then still have in common with a speed source whose latency is not stated
MEASURED_WITHIN_S = 0.05
_SIGMAS = 3.0
_NEGLIGIBLE_S = 0.005


class Delays(NamedTuple):
    """The first two are beyond what the config states. The camera's may be out by the next two."""

    camera_s: float = 0.0
    source_s: float = 0.0
    less_s: float = 0.0
    more_s: float = 0.0
    unknown_s: float = 0.0  # the part of `more_s` that no driving can reveal, or that none has yet


def share_out(delay_s: float, sd_s: float, stated_s: float | None, source_doubt_s: float) -> Delays:
    """`delay_s` is the camera's less the source's. `stated_s` is 0 for a camera with true stamps."""
    if sd_s > MEASURED_WITHIN_S:
        if stated_s is not None and delay_s < 2 * sd_s:
            return Delays()
        more_s = max(UNMEASURED_DELAY_S, delay_s + _SIGMAS * sd_s if delay_s > 0 else 0.0)
        return Delays(more_s=more_s, unknown_s=more_s * (stated_s is None))
    if stated_s is None:
        camera_s, shared_s = max(0.0, delay_s), min(source_doubt_s, SHARED_DELAY_S)
        more_s = max(0.0, delay_s + _SIGMAS * sd_s) - camera_s + shared_s
        return Delays(camera_s, camera_s - delay_s, min(camera_s, _SIGMAS * sd_s), more_s, shared_s)
    # What was stated is given up by degrees, as the difference stands out from its error.
    belief = min(max(abs(delay_s) / (sd_s + _NEGLIGIBLE_S) - 1, 0.0), 1.0)
    # A stated latency can be too long, but only a source with true times can show that.
    camera_s = max(delay_s, 0.0 if source_doubt_s else -stated_s)
    error_s = belief * (_SIGMAS * sd_s + (1 - belief) * abs(camera_s)) if camera_s else 0.0
    return Delays(belief * camera_s, belief * (camera_s - delay_s), error_s, error_s)
