"""A simulated GNSS receiver: a true drive as NMEA sentences, on a serial line that takes time."""

import cmath
import functools
import math
import operator
from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edgeweed.sim.drive import Drive

_MM_A_MINUTE = 1_854_456, 1_144_634  # of latitude and of longitude, at 52 degrees north
_KNOTS_PER_M_S = 3600 / 1852
_NOON_S = 43_200
_COURSE_SMOOTHING_S = 0.5
_COURSE_HELD_M_S = 0.05  # below this, a receiver that smooths its course holds it


@dataclass(frozen=True)
class ReceiverFlaws:
    """What a config does not say about a receiver. Times count from the start of the drive."""

    hz: float = 10.0
    gga: bool = False  # it follows each RMC, and at 10 Hz the two are too much for 9600 baud
    buffer_bytes: int = 512  # a fix that does not fit behind those that wait is dropped
    on_before_s: float = 0.0  # it was already sending, so that a queue stands from the start
    late_s: float = 0.0
    smoothing_s: float = 0.0  # its speed is the mean over this long
    wild_at_s: tuple[float, ...] = ()
    wild_m_s: float = 0.6  # what the fix at each of those times adds to the speed
    step_knots: float = 0.001
    noise_m_s: float = 0.0  # the standard deviation of its velocity, to the east and to the north
    position_noise_mm: float = 0.0
    estimated_s: tuple[float, float] | None = None  # between these times it is in mode E, and its velocity is frozen
    course: Literal["true", "empty", "smoothed", "heading"] = "true"


def nmea_sentence(body: str) -> bytes:
    return f"${body}*{functools.reduce(operator.xor, body.encode()):02X}\r\n".encode()


class SimulatedReceiver:
    """Its antenna is above the axle's middle, and the course starts due east. Call `read` at `next_s`."""

    def __init__(
        self, drive: Drive, flaws: ReceiverFlaws, baud: int = 9600, latency_s: float = 0.0, seed: int = 0
    ) -> None:
        """`latency_s` is the delay that the config states, from a fix until its first byte."""
        self._drive, self._flaws, self._byte_s = drive, flaws, 10 / baud
        self._late_s = latency_s + flaws.late_s
        self._random = np.random.default_rng([seed, 3])
        self._fixes = -round(flaws.on_before_s * flaws.hz)
        self._line_free_s = -math.inf
        self._on_the_way: deque[tuple[float, bytes]] = deque()
        self._smoothed_rad = 0.0
        self.read(-self._byte_s)  # nobody was listening yet

    @property
    def next_s(self) -> float:
        return min(self._fixes / self._flaws.hz, self._on_the_way[0][0] if self._on_the_way else math.inf)

    def read(self, at_s: float) -> bytes:
        """What has reached the host since the last call."""
        while (due_s := self._fixes / self._flaws.hz) <= at_s:
            self._send(self.sentences(due_s), due_s)
            self._fixes += 1
        data = b""
        while self._on_the_way and self._on_the_way[0][0] <= at_s:
            data += self._on_the_way.popleft()[1]
        return data

    def sentences(self, at_s: float, clock_s: float | None = None) -> bytes:
        """Of the fix that is ready to be sent now. Call it once for each fix, in order.

        `clock_s` is its own time, where that runs on while the drive's waits to start.
        """
        flaws, path, held_s = self._flaws, self._drive.course, at_s - self._late_s
        is_estimated = bool(flaws.estimated_s and flaws.estimated_s[0] <= held_s < flaws.estimated_s[1])
        measured_s = flaws.estimated_s[0] if flaws.estimated_s and is_estimated else held_s
        at_mm = self._drive.x_mm(measured_s)
        heading_rad = float(path.heading_rad(at_mm))
        velocity = self._speed_m_s(measured_s) * cmath.exp(1j * heading_rad)
        place_mm = complex(path.place(at_mm, path.axle_ahead_mm)) + velocity * (held_s - measured_s) * 1000
        if not is_estimated:
            velocity += self._noise(flaws.noise_m_s)
            place_mm += self._noise(flaws.position_noise_mm)
        is_wild = any(0 <= at_s - wild_s < 1 / flaws.hz - 1e-9 for wild_s in flaws.wild_at_s)
        steps = round(abs(abs(velocity) + is_wild * flaws.wild_m_s) * _KNOTS_PER_M_S / flaws.step_knots)
        clock, place, course = _nmea_time(clock_s or at_s), _nmea_place(place_mm), self._course(velocity, heading_rad)
        mode, quality = ("E", 6) if is_estimated else ("A", 1)
        data = nmea_sentence(f"GNRMC,{clock},A,{place},{steps * flaws.step_knots:.3f},{course},010625,,,{mode}")
        if flaws.gga:
            data += nmea_sentence(f"GNGGA,{clock},{place},{quality},12,0.8,3.1,M,46.0,M,,")
        return data

    def _speed_m_s(self, at_s: float) -> float:
        if not (span_s := self._flaws.smoothing_s):
            return self._drive.speed_m_s(at_s)
        return float(np.mean([self._drive.speed_m_s(at_s - ago_s) for ago_s in np.linspace(0, span_s, 11)]))

    def _noise(self, sigma: float) -> complex:
        return complex(*self._random.normal(0, sigma, 2)) if sigma else 0j

    def _course(self, velocity: complex, heading_rad: float) -> str:
        kind, course_rad = self._flaws.course, cmath.phase(velocity)
        if kind == "empty":
            return ""
        if kind == "smoothed" and abs(velocity) > _COURSE_HELD_M_S:
            share = 1 - math.exp(-1 / self._flaws.hz / _COURSE_SMOOTHING_S)
            self._smoothed_rad += share * math.remainder(course_rad - self._smoothed_rad, math.tau)
        course_rad = {"true": course_rad, "smoothed": self._smoothed_rad, "heading": heading_rad}[kind]
        return f"{round(90 - math.degrees(course_rad), 2) % 360:.2f}"

    def _send(self, data: bytes, at_s: float) -> None:
        """The host reads each sentence in two pieces: its first byte, which it stamps, and then the rest."""
        if (self._line_free_s - at_s) / self._byte_s + len(data) > self._flaws.buffer_bytes:
            return
        for sentence in data.splitlines(keepends=True):
            start_s = max(self._line_free_s, at_s)
            self._line_free_s = start_s + len(sentence) * self._byte_s
            self._on_the_way += [(start_s, sentence[:1]), (self._line_free_s - self._byte_s, sentence[1:])]


def _nmea_time(at_s: float) -> str:
    minutes, hundredths = divmod(round((_NOON_S + at_s) * 100), 6000)
    return f"{minutes // 60 % 24:02d}{minutes % 60:02d}{hundredths / 100:05.2f}"


def _nmea_place(mm: complex) -> str:
    """East and north of 52 degrees north and 5 east."""
    minutes = 52 * 60 + mm.imag / _MM_A_MINUTE[0], 5 * 60 + mm.real / _MM_A_MINUTE[1]
    (north, north_minutes), (east, east_minutes) = (divmod(round(value, 7), 60) for value in minutes)
    return f"{north:02.0f}{north_minutes:010.7f},N,{east:03.0f}{east_minutes:010.7f},E"
