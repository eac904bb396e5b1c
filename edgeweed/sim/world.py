"""What truly happens, worked out apart from what the runtime believes. Times count from the start of the drive."""

import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from edgeweed.evaluation.shots import ShotScore, Stretch, score_shots
from edgeweed.runtime.config import Config
from edgeweed.runtime.speed_input import counter_link
from edgeweed.sim.boards import TimedBoard, make_board
from edgeweed.sim.field import Field

FRAME_PX = (640, 480)

SpeedProfile = Callable[[np.ndarray], np.ndarray]  # seconds to m/s


def swinging(low_m_s: float, high_m_s: float, period_s: float, rest_s: float) -> SpeedProfile:
    """Stand for `rest_s`, reach the lower speed in a second, and then swing between the two."""

    def speed(at_s: np.ndarray) -> np.ndarray:
        pull_away = 1 - np.cos(math.pi * (at_s - rest_s).clip(0, 1))
        swing = 1 - np.cos(2 * math.pi * (at_s - rest_s - 1).clip(0) / period_s)
        return (low_m_s * pull_away + (high_m_s - low_m_s) * swing) / 2

    return speed


class Drive:
    """Straight ahead from x = 0."""

    def __init__(self, profile: SpeedProfile, seconds: float) -> None:
        self._at_s = np.arange(0, seconds + 0.002, 0.001)
        self._m_s = profile(self._at_s)
        self._x_mm = np.concatenate([[0], np.cumsum((self._m_s[1:] + self._m_s[:-1]) / 2)])

    def speed_m_s(self, at_s: float) -> float:
        return float(np.interp(at_s, self._at_s, self._m_s))

    def x_mm(self, at_s: float) -> float:
        return float(np.interp(at_s, self._at_s, self._x_mm))


def nmea_sentence(body: str) -> bytes:
    return f"${body}*{functools.reduce(operator.xor, body.encode()):02X}\r\n".encode()


class World:
    def __init__(self, config: Config, field: Field, drive: Drive) -> None:
        self.config, self.field, self.drive = config, field, drive
        self.board = make_board(config.board.link(config.tool.lanes))
        self.zero_s = 0.0  # when the drive starts, in the times that the board is handed
        link = counter_link(config.odometry, config.board)
        self.counter = make_board(link) if link else self.board  # the board that the wheel encoder is wired to
        self.first_count = 0
        if isinstance(self.counter, TimedBoard) and (counts_per_m := config.odometry.counts_per_m):
            self.counter.encoder_count = lambda at_s: (
                self.first_count + math.floor(drive.x_mm(at_s - self.zero_s) * counts_per_m / 1000)
            )

    def photograph(self, at_s: float) -> np.ndarray:
        camera = self.config.camera[0]
        x_mm = self.drive.x_mm(at_s) + camera.ahead_mm
        return self.field.photograph(x_mm, camera.left_mm, camera.view_width_mm, *FRAME_PX)

    def nmea(self, at_s: float) -> bytes:
        speed_m_s, clock = self.drive.speed_m_s(at_s), f"12{int(at_s // 60) % 60:02d}{at_s % 60:05.2f}"
        knots, course = abs(speed_m_s) * 3600 / 1852, 90 if speed_m_s >= 0 else 270
        return nmea_sentence(f"GNRMC,{clock},A,5200.0000,N,00500.0000,E,{knots:.3f},{course:.1f},010625,,,A")

    def stretches(self, until_s: float) -> list[Stretch]:
        """The ground that got wet. A valve that is still open counts up to `until_s`."""
        tool, wet_s = self.config.tool, list[tuple[int, float, float]]()
        for lane in range(tool.lanes):
            edges_s = [at_s - self.zero_s for at_s, switched, _ in self.board.switches if switched == lane] + [until_s]
            for on_s, off_s in zip(edges_s[:-1:2], edges_s[1::2], strict=True):
                start_s, end_s = on_s + tool.open_ms / 1000, off_s + tool.close_ms / 1000
                if wet_s and wet_s[-1][0] == lane and start_s <= wet_s[-1][2]:
                    start_s = wet_s.pop()[1]
                if end_s > start_s:
                    wet_s.append((lane, start_s, end_s))
        return [Stretch(lane, *sorted(map(self.drive.x_mm, times_s))) for lane, *times_s in wet_s]

    def score(self, until_s: float) -> ShotScore:
        return score_shots(self.field.plants, self.stretches(until_s), self.config.tool, self.drive.x_mm(until_s))
