"""Carry a member's messages on Zenoh, over TLS with a certificate at both ends. No control step waits for it."""

import base64
import json
import threading
from pathlib import Path
from typing import Any

from edgeweed.boom.keys import SectionKey, read_key
from edgeweed.boom.member import Member
from edgeweed.config.boom import BoomSettings
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.extras import need_boom

_TOPIC = "edgeweed/boom/{}"  # of what is sent to that section
_POLL_S = 0.1


def zenoh_settings(settings: BoomSettings, key: SectionKey) -> dict[str, Any]:
    """The leader listens at one address, and a follower calls only that one. Nothing is looked for or announced."""
    endpoints, side = [f"tls/{settings.address}"], "listen" if settings.leads else "connect"
    files = {
        "root_ca_certificate": key.authority,
        f"{side}_private_key": key.private_key,
        f"{side}_certificate": key.certificate,
    }
    tls = {f"{name}_base64": base64.b64encode(pem).decode() for name, pem in files.items()}
    return {
        "mode": "peer",
        "listen": {"endpoints": endpoints if settings.leads else []},
        "connect": {
            "endpoints": [] if settings.leads else endpoints,
            "retry": {"period_init_ms": 200, "period_max_ms": 1000, "period_increase_factor": 2},
        },
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}},
        "open": {"return_conditions": {"connect_scouted": False, "declares": False}},
        "adminspace": {"enabled": False},
        "transport": {
            "shared_memory": {"enabled": False},
            "link": {
                "protocols": ["tls"],
                "tx": {"lease": 2000},  # in ms; a dead connection is given up after this, and a new one is made
                "tls": tls | {"enable_mtls": True, "verify_name_on_connect": True},
            },
        },
    }


class ZenohLink:
    """Open while it is entered as a context manager. `run` is its sending thread's loop."""

    def __init__(self, member: Member) -> None:
        self._member, self._has_mail = member, threading.Event()

    def __enter__(self) -> "ZenohLink":
        need_boom()
        import zenoh

        settings = self._member.settings
        config = zenoh.Config.from_json5(json.dumps(zenoh_settings(settings, read_key(Path(settings.key)))))
        try:
            self._session = session = zenoh.open(config)
        except zenoh.ZError as error:
            cause = first_line(error).partition(" at /")[0]  # the rest is a place in Zenoh's source
            raise InputError(
                f"cannot open the boom's link at {settings.address} ({cause}); check that the leader has that address, "
                "that nothing else listens there, and that [boom] key is this section's"
            ) from None
        self._subscriber = session.declare_subscriber(_TOPIC.format(settings.section), self._arrive)
        urgent: dict[str, Any] = {"congestion_control": zenoh.CongestionControl.DROP, "express": True}
        others = settings.followers if settings.leads else [settings.leader]
        self._publishers = {other: session.declare_publisher(_TOPIC.format(other), **urgent) for other in others}
        self._member.wake = self._has_mail.set
        return self

    def __exit__(self, *_: object) -> None:
        self._subscriber.undeclare()
        self._session.close()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._has_mail.wait(_POLL_S)
            self._has_mail.clear()
            self.flush()

    def flush(self) -> None:
        while outbox := self._member.outbox:
            self.send(*outbox.popleft())

    def send(self, section: int, data: bytes) -> None:
        self._publishers[section].put(data)

    def _arrive(self, sample: Any) -> None:
        self._member.inbox.append((sample.payload.to_bytes(), now_s()))
