"""What crosses the network, as versioned JSON. Nothing here knows how it is carried.

A follower sends a `Ping` every 20 ms, and the leader sends each follower a `Beat` as often. A beat repeats the time
of the newest ping, so the follower can tell its age by its own clock alone.
"""

from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edgeweed.control.reasons import Reason
from edgeweed.control.safety import State
from edgeweed.control.status import Status
from edgeweed.core.motion import Motion
from edgeweed.link.nmea import Position
from edgeweed.odometry.fusion.report import CameraTurn

PERIOD_S = 0.02
LEASE_S = 0.25  # from when a ping left, for as long as a beat that answers it counts
MAX_BYTES = 32_768
MOST_TURNS = 4  # cameras of one section whose turns are sent; more would cost the leader time, and add little
# Far beyond any vehicle's motion, and short of what would keep a follower's control step busy for ever.
_MOST = {"speed_mm_s": 1e5, "speed_step_mm_s": 1e4, "accel_mm_s2": 1e5, "curvature_per_mm": 1.0, "predicted_s": 60.0}
_MOST_OTHERWISE, _MOST_FORECAST_S = 1e12, 5.0
_MOST_TROUBLES, _MOST_LETTERS = 12, 400

Seconds = Annotated[float, Field(ge=-1e10, le=1e10)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class _Message(_Part):
    version: Literal[2]

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class SectionReport(_Part):
    """What the leader's dashboard shows of one section."""

    state: State
    fault: str | None
    troubles: dict[str, str]
    closed_by: tuple[Reason | None, ...]  # for each lane
    shots: int
    top_speed_m_s: float | None
    left_mm: float
    width_mm: float

    @classmethod
    def of(cls, status: Status) -> "SectionReport":
        config, troubles = status.config, list(status.troubles.items())[:_MOST_TROUBLES]
        assert config.boom
        return cls(
            state=status.state,
            fault=str(status.fault)[:_MOST_LETTERS] if status.fault else None,
            troubles={subject: words[:_MOST_LETTERS] for subject, words in troubles},
            closed_by=status.closed_by,
            shots=sum(status.shots_by_lane),
            top_speed_m_s=round(min(status.top_speed.m_s, 99.0), 2) if status.top_speed else None,
            left_mm=config.boom.left_mm,
            width_mm=config.tool.width_mm,
        )


class Ping(_Message):
    section: int
    run: str  # new at each start of the follower
    sent_follower_s: Seconds
    stops: int  # the follower's disarms and faults so far
    stop_pressed: bool  # its board's emergency stop
    turns: Annotated[tuple[CameraTurn | None, ...], Field(max_length=MOST_TURNS)]  # by the follower's clock
    report: SectionReport | None  # only now and then


class Grant(_Part):
    """The operator's word that one follower may arm, once. Beats repeat it for as long as it may stay armed."""

    number: int
    stops_seen: int  # of that follower, when the operator asked; any stop since then overrules it
    expires_follower_s: Seconds


class Beat(_Message):
    run: str  # new at each start of the leader
    sent_leader_s: Seconds
    stops: int  # the leader's
    follower_run: str
    ping_follower_s: Seconds  # when the newest ping left the follower
    held_s: Seconds  # from that ping's arrival until this beat
    grant: Grant | None
    is_trial: bool  # the leader has no board, or does not measure its speed
    tuning: dict[str, float]
    epoch: int
    motion: Motion | None  # of the vehicle's middle line, by the leader's clock
    measured: Motion | None  # the same a moment earlier, when it is no longer a forecast
    curvature_doubt_per_mm: float  # a bound on how far the turn of late may be out
    speed_trouble: str | None
    late_doubt_s: Seconds
    position: Position | None  # stamped when it held, by the leader's clock


M = TypeVar("M", Ping, Beat)
LAPSED = "the leader was not heard in time, so this section disarmed; arm again on the leader"
UNREADABLE = "a message could not be read; install the same release of edgeweed on every computer"


def decode(kind: type[M], data: bytes) -> M | None:
    """None for anything but a whole message of this version."""
    try:
        message = kind.model_validate_json(data) if len(data) <= MAX_BYTES else None
    except ValidationError:
        return None
    return None if isinstance(message, Beat) and not _is_possible(message) else message


def _is_possible(beat: Beat) -> bool:
    """A follower reads as much ground as the motion and its doubt call for, so absurd ones would hang it."""
    if beat.motion and abs(beat.motion.host_s - beat.sent_leader_s) > _MOST_FORECAST_S:
        return False
    motions = (vars(each) | vars(each.pose) for each in (beat.motion, beat.measured) if each)
    numbers = [(key, value) for motion in motions for key, value in motion.items() if key != "pose"]
    numbers.append(("curvature_per_mm", beat.curvature_doubt_per_mm))
    return all(abs(value) <= _MOST.get(key, _MOST_OTHERWISE) for key, value in numbers)
