"""The `[field]` table."""

import re

from pydantic import Field, field_validator, model_validator

from edgeweed.config.odometry import OdometrySettings
from edgeweed.core.settings import Settings

MAX_AVOID_FILES = 64
_JOB_NAME = re.compile(r"\w[\w .-]{0,59}")


class FieldSettings(Settings):
    boundary: str | None = Field(None, min_length=1)
    avoid: list[str] = Field([], max_length=MAX_AVOID_FILES)
    job: str | None = None
    jobs_folder: str = Field("jobs", min_length=1)
    margin_mm: float = Field(300, ge=0, le=50_000)
    zone_radius_mm: float = Field(1000, ge=10, le=200_000)

    @field_validator("avoid", mode="before")
    @classmethod
    def _one_file_is_a_list_of_one(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _says_something(self) -> "FieldSettings":
        if not (self.boundary or self.avoid or self.job is not None):
            raise ValueError("has no boundary, avoid or job; add one of them, or remove the table")
        if self.job is not None and not _JOB_NAME.fullmatch(self.job):
            raise ValueError(
                f"job = {self.job!r} cannot name a file; use up to 60 letters, digits, spaces, dots and dashes, "
                'such as "north-may"'
            )
        return self


def check_field(field: FieldSettings | None, odometry: OdometrySettings) -> None:
    """For a config's validator. A fixed speed is a bench test or a user's program, which gives its own positions.

    A follower on a boom is told the leader's.
    """
    if field is None or odometry.source in ("fixed", "leader"):
        return
    if not odometry.receiver:
        key = "position_port" if odometry.right_port else "heading_port"
        raise ValueError(f"[field] needs positions from a GNSS receiver; give its port as [odometry] {key}")
    if not odometry.use_course:
        raise ValueError("[field] needs to know how the robot turns; remove [odometry] use_course = false")
