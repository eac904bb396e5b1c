"""What truly happens, worked out apart from what the runtime believes. Times count from the start of the drive."""

import functools
import math
import operator
from dataclasses import dataclass

import numpy as np

from edgeweed.config.ports import counter_link, right_counter_link
from edgeweed.config.robot import Config
from edgeweed.evaluation.shots import ShotScore, score_shots
from edgeweed.evaluation.truth import Stretch
from edgeweed.link.can_speed import CanSpeed
from edgeweed.sim.boards import Board, TimedBoard, make_board
from edgeweed.sim.camera import FRAME_PX, Ground, TrueCamera
from edgeweed.sim.drive import Drive, swinging
from edgeweed.sim.lighting import Lighting

__all__ = ["FRAME_PX", "Drive", "SensorErrors", "World", "nmea_sentence", "swinging"]

_NOISE_S = 0.1  # an error in speed holds this long
_NOISE_STEPS = 1 << 16
_CLOCK_SLACK_S = 0.0005
_MM_A_MINUTE = 1_854_456, 1_144_634  # of latitude and of longitude, at 52 degrees north


@dataclass(frozen=True)
class SensorErrors:
    """Of the sensors, beyond anything that a config can say."""

    slip: float = 0.0  # the share by which wheels overstate the distance
    speed_noise_m_s: float = 0.0
    odometry_delay_s: float = 0.0
    tilt_deg: float = 0.0
    distortion: float = 0.0
    exposure_s: float = 0.0
    dropped_frames: float = 0.0  # a share
    seed: int = 0


def nmea_sentence(body: str) -> bytes:
    return f"${body}*{functools.reduce(operator.xor, body.encode()):02X}\r\n".encode()


class World:
    """`config` describes the robot as it truly is."""

    def __init__(self, config: Config, field: Ground, drive: Drive, flaws: SensorErrors | None = None) -> None:
        self.config, self.field, self.drive, self.flaws = config, field, drive, (flaws := flaws or SensorErrors())
        self.cameras = [TrueCamera(each, flaws.tilt_deg, flaws.distortion, flaws.exposure_s) for each in config.camera]
        self.board = make_board(config.board.link(config.tool.lanes))
        self.lighting: Lighting | None = None  # without it, the field is as it was drawn or photographed
        self.zero_s = 0.0  # when the drive starts, in the times that the board is handed
        self._noise_m_s = np.random.default_rng([flaws.seed, 1]).normal(0, flaws.speed_noise_m_s, (2, _NOISE_STEPS))
        self._wander_mm = np.cumsum(self._noise_m_s, axis=1) * _NOISE_S * 1000
        odometry, self.first_count = config.odometry, 0
        link, right_link = counter_link(odometry, config.board), right_counter_link(odometry)
        self.counter = make_board(link) if link else self.board  # the board that the wheel encoder is wired to
        self.right_counter = make_board(right_link) if right_link else None
        self._wire_encoder(self.counter, 0, odometry.counts_per_m, (odometry.track_mm or 0) / 2)
        self._wire_encoder(self.right_counter, 1, odometry.right_counts_per_m, -(odometry.track_mm or 0) / 2)

    def photograph(self, at_s: float, camera: int = 0) -> np.ndarray:
        drive, lens, at_mm = self.drive, self.cameras[camera], self.drive.x_mm(at_s)
        image = lens.photograph(self.field, drive.course, at_mm, drive.speed_m_s(at_s))
        return self.lighting.relight(image, lens, at_mm) if self.lighting else image

    def labels(self, at_s: float, camera: int = 0) -> np.ndarray:
        return self.cameras[camera].labels(self.field, self.drive.course, self.drive.x_mm(at_s))

    def nmea(self, at_s: float) -> bytes:
        """From an antenna above the axle's middle. The course starts due east."""
        held_s, clock = self._held_s(at_s), f"12{int(at_s // 60) % 60:02d}{at_s % 60:05.2f}"
        heading_rad = float(self.drive.course.heading_rad(self.drive.x_mm(held_s)))
        noise_m_s = complex(*self._noise_m_s[:, _noise_step(at_s)])
        velocity = self.drive.speed_m_s(held_s) * np.exp(1j * heading_rad) + noise_m_s
        knots, course = abs(velocity) * 3600 / 1852, round(90 - float(np.angle(velocity, deg=True)), 2) % 360
        place = _nmea_place(complex(self.drive.course.place(self.drive.x_mm(held_s), self.drive.course.axle_ahead_mm)))
        return nmea_sentence(f"GNRMC,{clock},A,{place},{knots:.3f},{course:.2f},010625,,,A")

    def can_speed(self, at_s: float) -> CanSpeed:
        """The wheels' message, unless the config asks for another."""
        kind = "wheel" if self.config.odometry.message == "auto" else self.config.odometry.message
        true_m_s = self.drive.speed_m_s(self._held_s(at_s)) * (1 + self.flaws.slip * (kind != "ground"))
        m_s = round(abs(true_m_s + self._noise_m_s[0, _noise_step(at_s)] * bool(true_m_s)), 3)
        return CanSpeed(at_s, kind, 0, m_s, "unknown" if kind == "j1939" else "reverse" if true_m_s < 0 else "forward")

    def wet_times_s(self, until_s: float) -> list[tuple[int, float, float]]:
        """When liquid was landing, by lane. A valve makes no pulse shorter than its shortest, and no shorter pause."""
        tool, wet_s = self.config.tool, list[tuple[int, float, float]]()
        open_s, close_s = tool.open_ms / 1000, tool.close_ms / 1000
        for lane in range(tool.lanes):
            edges_s = [at_s - self.zero_s for at_s, switched, _ in self.board.switches if switched == lane] + [until_s]
            for on_s, off_s in zip(edges_s[:-1:2], edges_s[1::2], strict=True):
                start_s, end_s = on_s + open_s, max(off_s, on_s + tool.min_on_ms / 1000) + close_s
                pause_s = max(0.0, open_s - close_s + tool.min_off_ms / 1000 - _CLOCK_SLACK_S)
                if wet_s and wet_s[-1][0] == lane and start_s <= wet_s[-1][2] + pause_s:
                    start_s = wet_s.pop()[1]
                if end_s > start_s:
                    wet_s.append((lane, start_s, end_s))
        return wet_s

    def stretches(self, until_s: float) -> list[Stretch]:
        """The ground that got wet. A valve that is still open counts up to `until_s`."""
        return [Stretch(lane, *sorted(map(self.drive.x_mm, times_s))) for lane, *times_s in self.wet_times_s(until_s)]

    def score(self, until_s: float) -> ShotScore:
        plants, passed_mm = self.field.plants, self.drive.x_mm(until_s)
        return score_shots(plants, self.stretches(until_s), self.config.tool, passed_mm, self.drive.course)

    def _held_s(self, at_s: float) -> float:
        """When a speed that arrives now held."""
        return at_s - self.config.odometry.latency_ms / 1000 - self.flaws.odometry_delay_s

    def _wire_encoder(self, board: Board | None, wheel: int, counts_per_m: float | None, left_mm: float) -> None:
        if not (isinstance(board, TimedBoard) and counts_per_m):
            return

        def count(host_s: float) -> int:
            at_s = max(0.0, host_s - self.zero_s - self.flaws.odometry_delay_s)
            rolled_mm = self.drive.x_mm(at_s)
            if left_mm:
                rolled_mm -= left_mm * float(self.drive.course.heading_rad(rolled_mm))
            step = _noise_step(at_s)
            noise_mm = (
                self._wander_mm[wheel, step] - self._noise_m_s[wheel, step] * (_NOISE_S * (step + 1) - at_s) * 1000
            )
            return self.first_count + math.floor((rolled_mm * (1 + self.flaws.slip) + noise_mm) * counts_per_m / 1000)

        board.encoder_count = count


def _nmea_place(mm: complex) -> str:
    """East and north of 52 degrees north and 5 east."""
    minutes = 52 * 60 + mm.imag / _MM_A_MINUTE[0], 5 * 60 + mm.real / _MM_A_MINUTE[1]
    (north, north_minutes), (east, east_minutes) = (divmod(round(value, 7), 60) for value in minutes)
    return f"{north:02.0f}{north_minutes:010.7f},N,{east:03.0f}{east_minutes:010.7f},E"


def _noise_step(at_s: float) -> int:
    return int(at_s / _NOISE_S) % _NOISE_STEPS
