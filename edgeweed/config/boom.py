"""The `[boom]` table, which makes a computer one section of a wide boom."""

import ipaddress
from typing import Annotated

from pydantic import AfterValidator, Field, model_validator

from edgeweed.config.field import FieldSettings
from edgeweed.config.odometry import OdometrySettings
from edgeweed.core.settings import Settings
from edgeweed.link.network import Address, parse_listen_address

MAX_COMPUTERS = 32
_FORMS = 'write the leader\'s, such as "192.168.5.10:7447"'
# Zenoh trusts the public certificate authorities beside the boom's own, and none of them may vouch for these.
_PRIVATE = [ipaddress.ip_network(each) for each in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8")]


def leader_address(text: str) -> Address:
    address = parse_listen_address(text, _FORMS)
    if not any(ipaddress.ip_address(address.host) in network for network in _PRIVATE):
        raise ValueError(f"must be one address of a private IPv4 network; {_FORMS}")
    return address


LeaderAddress = Annotated[str, AfterValidator(lambda text: str(leader_address(text)))]


class BoomSettings(Settings):
    section: int = Field(ge=1, le=MAX_COMPUTERS, description="this computer's place, counted from the left")
    sections: int = Field(ge=2, le=MAX_COMPUTERS, description="the number of computers")
    leader: int = Field(ge=1, le=MAX_COMPUTERS, description="the section that has the speed source")
    address: LeaderAddress = Field(description="where the leader listens")
    left_mm: float = Field(ge=-50_000, le=50_000, description="from the vehicle's middle left to this tool's middle")
    key: str = Field(min_length=1, description="the file that edgeweed boom write made for this section")

    @model_validator(mode="after")
    def _are_on_the_boom(self) -> "BoomSettings":
        if max(self.section, self.leader) > self.sections:
            raise ValueError(f"has {self.sections} sections, so section and leader can be no higher than that")
        return self

    @property
    def leads(self) -> bool:
        return self.section == self.leader

    @property
    def followers(self) -> list[int]:
        return [section for section in range(1, self.sections + 1) if section != self.leader]


def check_boom(
    boom: BoomSettings | None,
    odometry: OdometrySettings,
    field: FieldSettings | None,
    arms_on_start: bool,
    has_switch: bool,
) -> None:
    """For a config's validator."""
    follows = odometry.source == "leader"
    if follows and (boom is None or boom.leads):
        raise ValueError('[odometry] source = "leader" is only for a follower on a [boom]; name this computer\'s own')
    if boom is None:
        return
    if not boom.leads and (not follows or odometry.receiver):
        raise ValueError('a follower has the leader\'s motion; set [odometry] source = "leader", and name no receiver')
    if not boom.leads and has_switch:
        raise ValueError("only the leader arms a [boom]; wire the cab switch to it, and remove [board] switch_pin here")
    knows_turns = odometry.right_port or (odometry.receiver and odometry.use_course and not odometry.position_port)
    if boom.leads and odometry.source != "fixed" and not knows_turns:
        raise ValueError(
            "the ends of a [boom] move faster or slower in a bend, so [odometry] must tell how the vehicle turns; "
            'use source = "nmea" with its course, heading_port, or a second encoder'
        )
    if arms_on_start:
        raise ValueError("a [boom] is armed once its sections have joined; remove [safety] arm_on_start")
    if field and field.job is not None:
        raise ValueError(
            "the computers of a [boom] do not share the ground that they have treated, so a job could not prevent a "
            "second dose; remove [field] job, and let [sections] close the overlaps"
        )
