"""What AgOpenGPS's frames say of each section, and for how long that may be believed. It is handed the time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgeweed.link.agopengps import MACHINE_SECTIONS, AllSections, MachineData, SectionWidths
from edgeweed.link.boards import BoardLink

_CLOSED_WITHIN_S = 0.46  # the rest of half a second is for the loop and the bridge
_LEAST_SILENCE_S, _MOST_SILENCE_S = 0.21, 0.42  # at 5 Hz, these bear no lost frame, and one
_JOB_CLOSED_S = 3.0  # after a silence this long, AgOpenGPS may have been set up anew
_WIDTH_SLACK_MM, _WIDTH_SLACK_SHARE = 11.0, 0.02  # AgOpenGPS cuts its widths down to whole centimetres
_FIRST = (1 << MACHINE_SECTIONS) - 1


@dataclass(frozen=True)
class SectionSwitches:
    """Each frame gives a new one, so that the control thread can read it without a lock.

    Only the machine frame tells of bounds, so only it is a sign of life, and only it switches the first 16 sections on.
    """

    widths_mm: tuple[float, ...]  # as the config has them
    silence_s: float  # a frame is believed for this long
    on_since_host_s: tuple[float | None, ...]  # for each section; None while it is off
    machine_host_s: float = -math.inf  # of the last machine frame
    all_host_s: float = -math.inf  # of the last frame of all 64 sections
    out_of_bounds: bool = False
    ever_on: int = 0  # a bit for each section
    surplus: int = 0  # the number of the highest section that has been on, if the config lacks it
    other_widths: SectionWidths | None = None  # the last that were sent, if they are not the config's

    @classmethod
    def all_off(cls, widths_mm: Sequence[float], link: BoardLink) -> "SectionSwitches":
        """A relay board closes its lanes one after another, so it must be told sooner."""
        silence_s = _CLOSED_WITHIN_S - (link.burst_s if link.is_relay else 0.0)
        return cls(tuple(widths_mm), min(max(silence_s, _LEAST_SILENCE_S), _MOST_SILENCE_S), (None,) * len(widths_mm))

    @property
    def differ(self) -> bool:
        """Whether AgOpenGPS's sections are known not to be the config's, so that its bits would gate wrong lanes."""
        return bool(self.surplus or self.other_widths)

    def is_silent(self, host_s: float) -> bool:
        needs_all = len(self.widths_mm) > MACHINE_SECTIONS
        return host_s - min(self.machine_host_s, self.all_host_s if needs_all else math.inf) > self.silence_s

    def on(self, host_s: float) -> int:
        """A bit for each section that may work now."""
        return 0 if self.is_silent(host_s) or self.out_of_bounds or self.differ else self._switched_on

    def after(self, message: MachineData | AllSections | SectionWidths, host_s: float) -> "SectionSwitches":
        if isinstance(message, SectionWidths):
            heard = replace(self, surplus=0, other_widths=None if self._are_ours(message) else message)
            return heard._switching(self._switched_on, self.on(host_s), host_s)
        if isinstance(message, MachineData):
            surplus = self.surplus if host_s - self.machine_host_s < _JOB_CLOSED_S else 0
            heard = replace(self, machine_host_s=host_s, out_of_bounds=message.out_of_bounds, surplus=surplus)
            on = self._switched_on & ~_FIRST | message.on
        else:
            heard, on = replace(self, all_host_s=host_s), message.on & (self._switched_on | ~_FIRST)
        if (highest := message.on.bit_length()) > max(len(self.widths_mm), heard.surplus):
            heard = replace(heard, surplus=highest)
        return heard._switching(on, self.on(host_s), host_s)

    @property
    def _switched_on(self) -> int:
        return sum(1 << section for section, since_s in enumerate(self.on_since_host_s) if since_s is not None)

    def _switching(self, on: int, working: int, host_s: float) -> "SectionSwitches":
        """A section that was not `working` counts as just switched on, since that may have happened unheard."""
        since_s = tuple(
            (was_s if working >> section & 1 else host_s) if on >> section & 1 else None
            for section, was_s in enumerate(self.on_since_host_s)
        )
        return replace(self, on_since_host_s=since_s, ever_on=self.ever_on | on)

    def _are_ours(self, sent: SectionWidths) -> bool:
        # Over 16 sections are zones, for which AgOpenGPS does not keep these widths up to date.
        pairs = zip(sent.widths_mm, self.widths_mm, strict=False) if sent.sections <= MACHINE_SECTIONS else ()
        return sent.sections == len(self.widths_mm) and all(
            abs(theirs_mm - ours_mm) <= max(_WIDTH_SLACK_MM, _WIDTH_SLACK_SHARE * ours_mm)
            for theirs_mm, ours_mm in pairs
        )
