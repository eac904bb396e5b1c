"""The pipeline's end of the bridge: start it, feed it, and close the valves if it dies."""

import contextlib
import dataclasses
import json
import select
import subprocess
import sys
from collections.abc import Sequence

from edgeweed.actuation.bridge_process import Relays
from edgeweed.actuation.channel import Channel, Message
from edgeweed.actuation.relay_timer import HEARTBEAT_TIMEOUT_S
from edgeweed.core.clock import now_s
from edgeweed.core.errors import EdgeweedError, InputError
from edgeweed.core.pulse import Pulse
from edgeweed.link.relays import RelayLink

_START_TIMEOUT_S = 20.0
_EXIT_TIMEOUT_S = 0.5  # beyond the time that the offs take


@dataclasses.dataclass(frozen=True)
class Orders:
    """What one control step asks of the board."""

    armed: bool = False
    cancel: bool = False  # close the open lanes and drop the pulses to come
    pulses: Sequence[Pulse] = ()


class OrderWriter:
    """Turns orders into the bridge's messages. Arming is said once, so that a fault in the bridge stays latched."""

    def __init__(self) -> None:
        self.armed, self.arming = False, 0

    def message(self, orders: Orders) -> Message:
        message: Message = {}
        if orders.armed and not self.armed:
            self.arming += 1
            message["arm"] = self.arming
        if self.armed and not orders.armed:
            message["disarm"] = True
        self.armed = orders.armed
        if orders.cancel:
            message["cancel"] = True
        if orders.pulses:
            message["pulses"] = [dataclasses.astuple(pulse) for pulse in orders.pulses]
        return message


class Bridge:
    def __init__(self, link: RelayLink, min_on_s: float) -> None:
        self._link, self._min_on_s = link, min_on_s
        self._writer = OrderWriter()
        options = json.dumps({"link": dataclasses.asdict(link), "min_on_s": min_on_s})
        self._process = subprocess.Popen(
            [sys.executable, "-m", "edgeweed.actuation.bridge_process", options],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # so that Ctrl-Z, or a signal to the whole group, leaves it running
        )
        assert self._process.stdin
        assert self._process.stdout
        self._pipes = self._process.stdin, self._process.stdout
        self._channel = Channel(self._process.stdout.fileno(), self._process.stdin.fileno())
        self._ended = False
        self._told = True
        self._state = self._first_state()
        self._heard_host_s = now_s()

    @property
    def ready(self) -> bool:
        return not self._ended and self._state["ready"]

    @property
    def open_lanes(self) -> list[int]:
        return [] if self._ended else self._state["open"]

    @property
    def dropped(self) -> int:
        return self._state["dropped"]

    def send(self, orders: Orders) -> None:
        """Also the heartbeat, so only the control thread may call it."""
        if not self._ended:
            self._channel.send(self._writer.message(orders))

    def check(self) -> str | None:
        """The fault that has closed the board since it was last armed, if any. Raises if the bridge is gone."""
        asked_host_s = now_s()  # before reading, or a pause of our own would look like the bridge's
        if messages := self._channel.receive():
            self._state, self._heard_host_s = messages[-1], now_s()
        if self._channel.closed or asked_host_s - self._heard_host_s > HEARTBEAT_TIMEOUT_S:
            self._take_over()
            outcome = "every lane was switched off" if self._told else "a valve may be open"
            raise EdgeweedError(f"the bridge process {'ended' if self._channel.closed else 'froze'}; {outcome}")
        return self._state["fault"] if self._writer.armed and self._state["arming"] == self._writer.arming else None

    def close(self) -> bool:
        """Switch every lane off and end the bridge. False if the board could not be told."""
        self._pipes[0].close()
        if not self._ended:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_TIMEOUT_S + self._link.lanes * self._link.slot_s)
            if self._process.returncode != 0:
                self._take_over()
        self._ended = True
        self._pipes[1].close()
        return self._told

    def _take_over(self) -> None:
        self._ended = True
        self._process.kill()
        self._process.wait()  # which frees the port
        try:
            self._told = Relays(self._link, self._min_on_s).shut(self._state["open"])
        except InputError:
            self._told = False

    def _first_state(self) -> Message:
        messages: list[Message] = []
        while not (messages or self._channel.closed) and select.select([self._pipes[1]], [], [], _START_TIMEOUT_S)[0]:
            messages = self._channel.receive()
        if messages and "refused" not in messages[0]:
            return messages[-1]
        self._ended = True
        self._process.kill()
        self._process.wait()
        self.close()
        raise InputError(f"[board] {messages[0]['refused']}") if messages else EdgeweedError("the bridge did not start")
