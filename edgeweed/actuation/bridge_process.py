"""The bridge: a small process that owns the board's port, and outlives the pipeline to close the valves.

Each message from the pipeline is a heartbeat, and may hold `arm` (a number that goes up), `disarm`, `cancel` and
`pulses`. The bridge answers with its state. The end of its input, or a signal, closes every lane and ends it.
"""

import contextlib
import json
import os
import select
import signal
import sys
import time
from collections.abc import Iterable

from edgeweed.actuation.channel import Channel, Message
from edgeweed.actuation.relay_timer import RelayTimer
from edgeweed.core.clock import now_s
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.pulse import Pulse
from edgeweed.link.port import PORT_ERRORS, open_port
from edgeweed.link.relays import RelayLink

_REPORT_S = 0.02
_WRITE_TIMEOUT_S = 0.05
_REOPEN_S = 0.1


class Relays:
    """A timer and the port that it writes to."""

    def __init__(self, link: RelayLink, min_on_s: float) -> None:
        self._link = link
        self.timer = RelayTimer(link, min_on_s)
        self._port = open_port(link.port, link.baud, _WRITE_TIMEOUT_S) if link.port else None
        self._reopen_host_s = 0.0

    @property
    def connected(self) -> bool:
        return self._port is None or self._port.is_open

    def service(self) -> None:
        if not self.connected and now_s() >= self._reopen_host_s:
            self._reopen_host_s = now_s() + _REOPEN_S
            with contextlib.suppress(InputError):
                self._port = open_port(self._link.port, self._link.baud, _WRITE_TIMEOUT_S)
                self.timer.close_all()  # the board may have held its state while it was away
        while self.connected and (command := self.timer.step(now_s())) is not None:
            if self._port is None:
                continue
            try:
                self._port.write(command)
            except PORT_ERRORS as error:
                self.timer.close_all(f"lost the board on {self._link.port} ({first_line(error)}); a valve may be open")
                self._port.close()

    def shut(self, open_lanes: Iterable[int] = ()) -> bool:
        """Close every lane, and then the port. False if the board could not be told."""
        self.timer.open_lanes.update(open_lanes)
        self.timer.close_all()
        self.service()
        while self.connected and self.timer.closing:
            time.sleep(max(0.0, self.timer.next_step_host_s() - now_s()))
            self.service()
        told = self.connected
        if self._port:
            time.sleep(self._link.slot_s)  # closing a USB port can drop what has not left it
            self._port.close()
        return told


def obey(timer: RelayTimer, message: Message, at_s: float) -> None:
    if "arm" in message:
        timer.arm(at_s)
    timer.beat(at_s)
    if "disarm" in message:
        timer.close_all()
    if "cancel" in message:
        timer.cancel()
    for pulse in message.get("pulses", ()):
        timer.add(Pulse(*pulse))


def serve(relays: Relays, channel: Channel) -> bool:
    """Returns whether the board was told to close."""
    timer, signals, arming, report_host_s = relays.timer, [], 0, 0.0
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda number, _: signals.append(number))
    try:
        while not (signals or channel.closed):
            relays.service()
            if now_s() >= report_host_s:
                report_host_s = now_s() + _REPORT_S
                state = {"ready": relays.connected and not timer.closing, "arming": arming, "fault": timer.fault}
                channel.send(state | {"open": sorted(timer.open_lanes), "dropped": timer.dropped})
            wake_s = min(report_host_s, timer.next_step_host_s()) if relays.connected else report_host_s
            if select.select([channel.read_fd], [], [], max(0.0, wake_s - now_s()))[0]:
                for message in channel.receive():
                    arming = message.get("arm", arming)
                    obey(timer, message, now_s())
    finally:
        told = relays.shut()
    return told


def main() -> int:
    options = json.loads(sys.argv[1])
    channel = Channel(sys.stdin.fileno(), sys.stdout.fileno())
    with contextlib.suppress(OSError):  # it takes a privilege; without it, edges only jitter more under load
        os.nice(-15)
    try:
        relays = Relays(RelayLink(**options["link"]), options["min_on_s"])
    except InputError as error:
        channel.send({"refused": str(error)})
        return error.exit_status
    return 0 if serve(relays, channel) else 1


if __name__ == "__main__":
    sys.exit(main())
