"""AgOpenGPS around a `Weeder`: the port that hears it, its gate, and what the operator is told.

Nothing here can give a command, so no frame can arm the robot.
"""

import itertools
import math
import threading
from collections.abc import Sequence

from edgeweed.config.robot import Config
from edgeweed.config.sections import SectionSettings
from edgeweed.link.agopengps import Hello, hello_reply, parse_frame
from edgeweed.link.network import SenderTie, UdpPort
from edgeweed.odometry.sources.readers import DeviceReader
from edgeweed.runtime.inputs.section_gate import SectionGate
from edgeweed.runtime.inputs.section_switches import SectionSwitches

_HELLO_LASTS_S = 5.0
_LEAST_REPLY_GAP_S = 0.2
_UNUSED_AFTER_S = 10.0
_CLOSED = "so all lanes are closed"
_NO_JOB = f"AgIO is heard, but AgOpenGPS sends no sections, {_CLOSED}; open a field there, and check that it has a fix"
_ONLY_16 = f"AgOpenGPS sends only 16 sections, {_CLOSED}; set it to zones, or make [sections] count its number"
_OUT_OF_BOUNDS = f"AgOpenGPS says that the vehicle is out of bounds, or that it cannot plan its turn, {_CLOSED}"


class SectionInput(DeviceReader):
    """`open` and `run` listen on the network. Without them, hand each datagram to `hear`, on any one thread."""

    def __init__(self, config: Config, settings: SectionSettings) -> None:
        super().__init__()
        self._address, self._where = settings.address, ""
        self.tie = SenderTie(settings.sender)  # for the whole run, so that no stranger can fill a silence
        self.gate = SectionGate(settings, config.tools)
        self.switches = SectionSwitches.all_off(settings.section_widths_mm(config.tools), config.link())
        self._hello_host_s = self._replied_host_s = -math.inf
        self._first_on_host_s = math.inf

    def hear(self, datagram: bytes, sender: str, arrived_host_s: float) -> bytes | None:
        """Returns the answer for the sender, if one is due."""
        if (message := parse_frame(datagram)) is None:
            return None
        if not isinstance(message, Hello):
            if self.tie.accept(sender, arrived_host_s):
                self.switches = self.switches.after(message, arrived_host_s)
            return None
        if not self.tie.admits(sender, arrived_host_s):
            return None
        self._hello_host_s = arrived_host_s
        if arrived_host_s - self._replied_host_s < _LEAST_REPLY_GAP_S:
            return None
        self._replied_host_s = arrived_host_s
        return hello_reply(self.switches.on(arrived_host_s))

    def poll(self, host_s: float) -> dict[str, str | None]:
        """On the control thread, before each step. Returns the troubles, by subject."""
        self.gate.update(switches := self.switches, host_s)
        if switches.ever_on:
            self._first_on_host_s = min(self._first_on_host_s, host_s)
        return {
            "sections": self.trouble or self._why_all_closed(switches, host_s) or self._unused(switches, host_s),
            "sections' sender": self._of_stranger(host_s),
        }

    def _why_all_closed(self, switches: SectionSwitches, host_s: float) -> str | None:
        count = len(switches.widths_mm)
        if sent := switches.other_widths:
            return (
                f"AgOpenGPS has {_described(sent.sections, sent.widths_mm)}, and the config has "
                f"{_described(count, switches.widths_mm)}, {_CLOSED}; correct them in AgOpenGPS, "
                "or set [sections] count and widths_mm and start again"
            )
        if switches.surplus:
            return (
                f"AgOpenGPS switched section {switches.surplus} on, and the config has only {count}, {_CLOSED}; "
                "correct their number in AgOpenGPS, or set [sections] count and start again"
            )
        if not switches.is_silent(host_s):
            return _OUT_OF_BOUNDS if switches.out_of_bounds else None
        if host_s - switches.machine_host_s <= switches.silence_s:
            return _ONLY_16
        if self._hello_host_s > max(switches.machine_host_s + switches.silence_s, host_s - _HELLO_LASTS_S):
            return _NO_JOB
        mend = "check the network, that AgIO runs with UDP on, and that its subnet is this computer's"
        if self._where and self._address.host != "0.0.0.0" and not self._address.host.endswith(".255"):
            mend += f"; AgIO broadcasts, which {self._address.host} does not hear, so listen on 0.0.0.0"
        return f"nothing is heard from AgOpenGPS{self._where}, {_CLOSED}; {mend}"

    def _unused(self, switches: SectionSwitches, host_s: float) -> str | None:
        """AgOpenGPS seldom sends its count, so this may be the only sign that it has fewer sections."""
        count, highest = len(switches.widths_mm), switches.ever_on.bit_length()
        if highest >= count or host_s - self._first_on_host_s < _UNUSED_AFTER_S:
            return None
        return (
            f"no section beyond {highest} of {count} has been on yet; if AgOpenGPS has fewer than {count}, "
            "its switches gate the wrong lanes, so correct [sections] count"
        )

    def _of_stranger(self, host_s: float) -> str | None:
        if not (stranger := self.tie.stranger(host_s)):
            return None
        why = f"the config names {self.tie.host}" if self.tie.named else f"{self.tie.host} was heard first"
        return f"the sections of {stranger} are ignored, as {why}; if they are ours, set [sections] sender to that"

    def _connect(self) -> None:
        self._port, self._where = UdpPort(self._address), f" on {self._address}"

    def _disconnect(self) -> None:
        self._port.close()

    def _read(self, stop: threading.Event) -> None:
        for data, sender, arrived_host_s in itertools.chain.from_iterable(self._port.batches(stop)):
            if reply := self.hear(data, sender.host, arrived_host_s):
                self._port.send(reply, sender)  # AgIO sends from the port that it listens on


def _described(count: int, widths_mm: Sequence[float]) -> str:
    shown_mm = widths_mm[:1] if len(set(widths_mm)) == 1 else widths_mm
    return f"{count} section{'s' * (count > 1)} of {', '.join(f'{mm:.0f}' for mm in shown_mm)} mm"
