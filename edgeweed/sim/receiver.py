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
from edgeweed.sim.globe import Globe

FixKind = Literal["rtk", "float", "dgps", "plain"]
OutageKind = Literal["none", "silent", "float", "dgps", "plain"]

_KNOTS_PER_M_S = 3600 / 1852
_NOON_S = 43_200
_COURSE_SMOOTHING_S = 0.5
_COURSE_HELD_M_S = 0.05  # below this, a receiver that smooths its course holds it


@dataclass(frozen=True)
class FixQuality:
    gga_quality: int
    mode: str  # as RMC gives it
    sigma_mm: float  # to the east, and to the north
    scatter_mm: float  # the part of that which is new at each fix
    wander_s: float  # in this time, the rest loses all but 1/e of its likeness to what it was


QUALITIES: dict[str | None, FixQuality] = {
    "rtk": FixQuality(4, "R", 10.0, 3.0, 20.0),
    "float": FixQuality(5, "F", 250.0, 5.0, 60.0),
    "dgps": FixQuality(2, "D", 500.0, 20.0, 60.0),
    "plain": FixQuality(1, "A", 1500.0, 30.0, 120.0),
    None: FixQuality(1, "A", 0.0, 0.0, math.inf),  # for a drive that needs only speeds
}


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
    fix: FixKind | None = None  # with one, its positions err as such a receiver's do, and it sends GGA
    gst: bool = True  # with a `fix`, it states that error
    understates: float = 1.0  # the true error is this many times what it states
    outage_s: tuple[float, float] | None = None
    outage_fix: OutageKind = "none"  # what it has between those times


def nmea_sentence(body: str) -> bytes:
    return f"${body}*{functools.reduce(operator.xor, body.encode()):02X}\r\n".encode()


class SimulatedReceiver:
    """Call `read` at `next_s`. Its `flaws` may be replaced on the way."""

    def __init__(
        self,
        drive: Drive,
        flaws: ReceiverFlaws,
        baud: int = 9600,
        latency_s: float = 0.0,
        seed: int = 0,
        globe: Globe | None = None,
        antenna_mm: complex | None = None,
    ) -> None:
        """`latency_s` is the delay that the config states, from a fix until its first byte.

        `antenna_mm` is ahead + i left of the tool's middle. Without it, the antenna is above the axle's middle.
        """
        self._globe = globe or Globe()
        self._antenna_mm = drive.course.axle_ahead_mm if antenna_mm is None else antenna_mm
        self._wander_random, self._wander = np.random.default_rng([seed, 5]), dict[str | None, complex]()
        self._drive, self.flaws, self._byte_s = drive, flaws, 10 / baud
        self._late_s = latency_s + flaws.late_s
        self._random = np.random.default_rng([seed, 3])
        self._fixes = -round(flaws.on_before_s * flaws.hz)
        self._line_free_s = -math.inf
        self._on_the_way: deque[tuple[float, bytes]] = deque()
        self._smoothed_rad = 0.0
        self.read(-self._byte_s)  # nobody was listening yet

    @property
    def next_s(self) -> float:
        return min(self._fixes / self.flaws.hz, self._on_the_way[0][0] if self._on_the_way else math.inf)

    def read(self, at_s: float) -> bytes:
        """What has reached the host since the last call."""
        while (due_s := self._fixes / self.flaws.hz) <= at_s:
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
        flaws, path, held_s = self.flaws, self._drive.course, at_s - self._late_s
        is_estimated = bool(flaws.estimated_s and flaws.estimated_s[0] <= held_s < flaws.estimated_s[1])
        measured_s = flaws.estimated_s[0] if flaws.estimated_s and is_estimated else held_s
        at_mm = self._drive.x_mm(measured_s)
        heading_rad = float(path.heading_rad(at_mm))
        swing = 1j * float(path.curvature(at_mm)) * (self._antenna_mm - path.axle_ahead_mm)
        velocity = self._speed_m_s(measured_s) * (1 + swing) * cmath.exp(1j * heading_rad)
        place_mm = complex(path.place(at_mm, self._antenna_mm.real, self._antenna_mm.imag))
        place_mm += velocity * (held_s - measured_s) * 1000
        kind = flaws.outage_fix if flaws.outage_s and flaws.outage_s[0] <= held_s < flaws.outage_s[1] else flaws.fix
        clock = _nmea_time(clock_s or at_s)
        if kind in ("none", "silent"):
            void = nmea_sentence(f"GNRMC,{clock},V,,,,,,,010625,,,N") + nmea_sentence(f"GNGGA,{clock},,,,,0,00,,,,,,,")
            return void if kind == "none" else b""
        quality = QUALITIES[kind]
        place_mm += self._position_error_mm(kind)
        if not is_estimated:
            velocity += self._noise(flaws.noise_m_s)
            place_mm += self._noise(flaws.position_noise_mm)
        is_wild = any(0 <= at_s - wild_s < 1 / flaws.hz - 1e-9 for wild_s in flaws.wild_at_s)
        steps = round(abs(abs(velocity) + is_wild * flaws.wild_m_s) * _KNOTS_PER_M_S / flaws.step_knots)
        place, course = _nmea_place(*self._globe.degrees(place_mm)), self._course(velocity, heading_rad)
        mode, gga_quality = ("E", 6) if is_estimated else (quality.mode, quality.gga_quality)
        data = nmea_sentence(f"GNRMC,{clock},A,{place},{steps * flaws.step_knots:.3f},{course},010625,,,{mode}")
        if not (flaws.gga or flaws.fix):
            return data
        about = nmea_sentence(f"GNGGA,{clock},{place},{gga_quality},12,0.8,3.1,M,46.0,M,,")
        if flaws.fix and flaws.gst:
            sigma_m = f"{quality.sigma_mm / 1000:.3f}"
            about += nmea_sentence(f"GNGST,{clock},1.2,{sigma_m},{sigma_m},0.0,{sigma_m},{sigma_m},{sigma_m}")
        # Its owner has turned off all but RMC, if the line cannot carry more. RMC's mode still tells the kind of fix.
        return data + about if flaws.gga or len(data + about) * flaws.hz * self._byte_s < 1 else data

    def _position_error_mm(self, kind: str | None) -> complex:
        """A Gauss-Markov process for each kind of fix, stepped once for each fix."""
        if not (quality := QUALITIES[kind]).sigma_mm:
            return 0j
        fresh, scatter = (complex(*pair) for pair in self._wander_random.normal(0, 1, (2, 2)).tolist())
        kept = math.exp(-1 / self.flaws.hz / quality.wander_s) if kind in self._wander else 0.0
        self._wander[kind] = wander = kept * self._wander.get(kind, 0j) + math.sqrt(1 - kept**2) * fresh
        wander_mm = math.sqrt(quality.sigma_mm**2 - quality.scatter_mm**2) * wander
        return self.flaws.understates * (wander_mm + quality.scatter_mm * scatter)

    def _speed_m_s(self, at_s: float) -> float:
        if not (span_s := self.flaws.smoothing_s):
            return self._drive.speed_m_s(at_s)
        return float(np.mean([self._drive.speed_m_s(at_s - ago_s) for ago_s in np.linspace(0, span_s, 11)]))

    def _noise(self, sigma: float) -> complex:
        return complex(*self._random.normal(0, sigma, 2)) if sigma else 0j

    def _course(self, velocity: complex, heading_rad: float) -> str:
        kind, course_rad = self.flaws.course, cmath.phase(velocity)
        if kind == "empty":
            return ""
        if kind == "smoothed" and abs(velocity) > _COURSE_HELD_M_S:
            share = 1 - math.exp(-1 / self.flaws.hz / _COURSE_SMOOTHING_S)
            self._smoothed_rad += share * math.remainder(course_rad - self._smoothed_rad, math.tau)
        course_rad = {"true": course_rad, "smoothed": self._smoothed_rad, "heading": heading_rad}[kind]
        return f"{round(self._globe.heading_deg - math.degrees(course_rad), 2) % 360:.2f}"

    def _send(self, data: bytes, at_s: float) -> None:
        """The host reads each sentence in two pieces: its first byte, which it stamps, and then the rest."""
        if (self._line_free_s - at_s) / self._byte_s + len(data) > self.flaws.buffer_bytes:
            return
        for sentence in data.splitlines(keepends=True):
            start_s = max(self._line_free_s, at_s)
            self._line_free_s = start_s + len(sentence) * self._byte_s
            self._on_the_way += [(start_s, sentence[:1]), (self._line_free_s - self._byte_s, sentence[1:])]


def _nmea_time(at_s: float) -> str:
    minutes, hundredths = divmod(round((_NOON_S + at_s) * 100), 6000)
    return f"{minutes // 60 % 24:02d}{minutes % 60:02d}{hundredths / 100:05.2f}"


def _nmea_place(longitude_deg: np.ndarray, latitude_deg: np.ndarray) -> str:
    (north, north_minutes), (east, east_minutes) = (
        divmod(round(abs(float(degrees)) * 60, 7), 60) for degrees in (latitude_deg, longitude_deg)
    )
    sides = "S" if latitude_deg < 0 else "N", "W" if longitude_deg < 0 else "E"
    return f"{north:02.0f}{north_minutes:010.7f},{sides[0]},{east:03.0f}{east_minutes:010.7f},{sides[1]}"
