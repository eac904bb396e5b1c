"""A stand-in for AgOpenGPS and AgIO, written from their source. It shares no code with the parser that it tests."""

import random
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edgeweed.config.tool import ToolSettings
from edgeweed.evaluation.truth import TruePlant
from edgeweed.sim.field import ellipse
from edgeweed.sim.virtual import VirtualRun

HELLO = bytes([0x80, 0x81, 0x7F, 200, 3, 56, 0, 0, 0x47])
OURS, STRANGER = "127.0.0.2", "127.0.0.3"
ALL_ON = (1 << 64) - 1
_HELLO_EVERY_S = 2.0
_PIXEL_MM = 100  # of the picture in which AgOpenGPS looks for ground to treat


def frame(pgn: int, data: Sequence[int], source: int = 0x7F) -> bytes:
    body = [source, pgn, len(data), *data]
    return bytes([0x80, 0x81, *body, sum(body) & 0xFF])


def machine_frame(on: int, speed_m_s: float = 1.0, out_of_bounds: bool = False, source: int = 0x7F) -> bytes:
    return frame(239, [0, round(speed_m_s * 36) & 0xFF, 0, 0, out_of_bounds, 0, on & 0xFF, on >> 8 & 0xFF], source)


def sections_frame(on: int, speed_m_s: float = 1.0) -> bytes:
    return frame(229, [*(on >> shift & 0xFF for shift in range(0, 64, 8)), *[round(speed_m_s * 10)] * 2])


def steer_frame(on: int) -> bytes:
    return frame(254, [80, 0, 0, 0, 0, 0, on & 0xFF, on >> 8 & 0xFF])


def widths_frame(widths_m: Sequence[float]) -> bytes:
    widths_cm = [int(width_m * 100) for width_m in [*widths_m, *[0] * 16][:16]]
    return frame(235, [*(byte for cm in widths_cm for byte in (cm & 0xFF, cm >> 8)), len(widths_m)])


def noise(chance: random.Random, on: int) -> list[bytes]:
    """Datagrams that say `on`, and that must not be heeded even from AgIO's own address."""
    whole = chance.choice([machine_frame(on), sections_frame(on), widths_frame([1.0])])
    flipped = bytearray(whole)
    flipped[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
    damaged = [bytes(flipped), whole[: chance.randrange(len(whole))], whole + b"\0", chance.randbytes(len(whole))]
    return [*damaged, machine_frame(on, source=0x7B), steer_frame(on), b'{"cmd": "arm"}']


@dataclass
class AgOpenGps:
    """Change its fields to do what a driver or a fault would."""

    count: int
    untreated: Callable[[int, float], bool] = lambda section, x_mm: True
    look_ahead_s: tuple[float, float] = (1.0, 0.5)  # on and off, as it is installed
    buttons: int = ALL_ON  # a section whose bit is clear is switched off by hand
    agio_runs: bool = True
    job_open: bool = True
    out_of_bounds: bool = False
    _hello_due_s: float = 0.0

    def at_fix(self, at_s: float, x_mm: float, speed_m_s: float) -> list[bytes]:
        """A section is on while any ground between its two look-aheads is untreated."""
        if not self.agio_runs:
            return []
        far_mm, near_mm = (x_mm + speed_m_s * 1000 * ahead_s for ahead_s in self.look_ahead_s)
        ahead_mm = [*np.arange(near_mm, far_mm, _PIXEL_MM).tolist(), far_mm]
        on = self.buttons & sum(any(self.untreated(each, mm) for mm in ahead_mm) << each for each in range(self.count))
        frames = [steer_frame(on)]
        if self.job_open:
            frames += [machine_frame(on, speed_m_s, self.out_of_bounds), sections_frame(on, speed_m_s)]
        if at_s >= self._hello_due_s:
            self._hello_due_s = at_s + _HELLO_EVERY_S
            frames.append(HELLO)
        return frames


class GuidedRun:
    """A run in virtual time that hears the stand-in. `others` gives further datagrams at each fix, with senders."""

    def __init__(self, run: VirtualRun, guidance: AgOpenGps, period_s: float = 0.1) -> None:
        self.run, self.guidance, self._period_s, self._fixes = run, guidance, period_s, 0
        self.others: Callable[[], list[tuple[bytes, str]]] = list
        self.last_sent_s = 0.0  # with sections
        self.replies: list[bytes] = []

    def until(self, until_s: float) -> "GuidedRun":
        run, drive, guidance, sections = self.run, self.run.world.drive, self.guidance, self.run.cycle.sections
        assert sections
        while (at_s := (self._fixes + 0.03) * self._period_s) <= until_s:
            self._fixes += 1
            run.run_until(at_s)
            ours = [(each, OURS) for each in guidance.at_fix(at_s, drive.x_mm(at_s), drive.speed_m_s(at_s))]
            self.last_sent_s = at_s if ours and guidance.job_open else self.last_sent_s
            self.replies += filter(None, [sections.hear(*each, at_s) for each in ours + self.others()])
        run.run_until(until_s)
        return self


def weed_in_every_lane(tool: ToolSettings, length_mm: float) -> list[TruePlant]:
    """It has no gap, so each valve shows just when its lane may work. No pattern repeats to mislead the tracker."""
    chance, weeds = random.Random(0), []
    for lane in range(tool.lanes):
        x_mm = 0.0
        while (x_mm := x_mm + chance.uniform(80, 200)) < length_mm:
            y_mm = tool.lane_left_mm(lane) + chance.uniform(-10, 10)
            weeds.append(TruePlant(False, x_mm, y_mm, (ellipse(x_mm, y_mm, 300, chance.uniform(15, 30)),)))
    return weeds


def loopback_socket(host: str = "127.0.0.1") -> socket.socket:
    (end := socket.socket(type=socket.SOCK_DGRAM)).bind((host, 0))
    return end


def free_address() -> tuple[str, int]:
    with loopback_socket() as spare:
        return spare.getsockname()
