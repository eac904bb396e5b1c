"""What truly happens, worked out apart from what the runtime believes. Times count from the start of the drive."""

import functools
import itertools
import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from edgeweed.config.odometry import OdometrySettings
from edgeweed.config.ports import counter_link, right_counter_link
from edgeweed.config.robot import Config
from edgeweed.evaluation.shots import ShotScore, score_shots
from edgeweed.evaluation.truth import Stretch, TruePlant
from edgeweed.link.can_speed import CanSpeed
from edgeweed.sim.actuators import Actuator, Span, flowing_s, touching_s
from edgeweed.sim.boards import Board, BoardFlaws, TimedBoard, make_board
from edgeweed.sim.camera import AS_STATED, FRAME_PX, Ground, Mount, TrueCamera
from edgeweed.sim.drive import Drive, swinging
from edgeweed.sim.globe import Globe
from edgeweed.sim.lighting import Lighting
from edgeweed.sim.receiver import ReceiverFlaws, SimulatedReceiver, nmea_sentence

if TYPE_CHECKING:
    from edgeweed.sim.limits import TrueLimits

__all__ = ["FRAME_PX", "Drive", "SensorErrors", "World", "nmea_sentence", "swinging"]

_NOISE_S = 0.1  # an error in speed holds this long
_NOISE_STEPS = 1 << 16
_THUMBNAIL_NOISE_LEVELS = 2.0  # what 8 grey levels in a frame of 640x480 come to
_BOOM_SWING_S = 2.3
_EXPOSURES_KEPT = 4096


@dataclass(frozen=True)
class CameraFlaws:
    delay_s: float | None = None  # from exposure to arrival, of which only the config's latency is allowed for
    jitter_s: float = 0.0  # the most by which an arrival is later than that
    held_up_s: float = 0.0  # a stream's frames are this much later again for one second of every five
    first: Mount = AS_STATED  # the first camera's
    swapped: bool = False  # the first two
    boom_swing_mm: float = 0.0  # from lowest to highest
    new_mode: tuple[float, float] = (math.inf, 0.0)  # from this time on, the first camera's view is this share narrower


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
    camera: CameraFlaws = field(default_factory=CameraFlaws)
    receiver: ReceiverFlaws = field(default_factory=ReceiverFlaws)  # it has the noise and the delay above too
    board: BoardFlaws = field(default_factory=BoardFlaws)
    globe: Globe = field(default_factory=Globe)
    antenna_error_mm: complex = 0j  # ahead + i left of where the config has it


class World:
    """`config` describes the robot as it truly is."""

    def __init__(self, config: Config, field: Ground, drive: Drive, flaws: SensorErrors | None = None) -> None:
        self.config, self.field, self.drive, self.flaws = config, field, drive, (flaws := flaws or SensorErrors())
        self.cameras = [TrueCamera(each, flaws.tilt_deg, flaws.distortion, flaws.exposure_s) for each in config.camera]
        self.board = make_board(config.link(), flaws.board)
        self._random, self._exposures_s = np.random.default_rng([flaws.seed, 4]), dict[tuple[int, float], float]()
        self.lighting: Lighting | None = None  # without it, the field is as it was drawn or photographed
        self.limits: TrueLimits | None = None  # without them, all ground may be treated
        self.zero_s = 0.0  # when the drive starts, in the times that the board is handed
        self._noise_m_s = np.random.default_rng([flaws.seed, 1]).normal(0, flaws.speed_noise_m_s, (2, _NOISE_STEPS))
        self._wander_mm = np.cumsum(self._noise_m_s, axis=1) * _NOISE_S * 1000
        odometry, self.first_count = config.odometry, 0
        heard = replace(flaws.receiver, late_s=flaws.odometry_delay_s, noise_m_s=flaws.speed_noise_m_s)
        antenna_mm = drive.course.axle_ahead_mm if odometry.antenna_ahead_mm is None else odometry.antenna_ahead_mm
        self.receiver = SimulatedReceiver(
            drive,
            heard,
            receiver_baud(odometry) or odometry.baud,
            odometry.latency_ms / 1000,
            flaws.seed,
            flaws.globe,
            complex(antenna_mm, odometry.antenna_left_mm) + flaws.antenna_error_mm,
        )
        link, right_link = counter_link(odometry, config.board), right_counter_link(odometry)
        self.counter = make_board(link) if link else self.board.each[0]  # the encoder is wired to it
        self.right_counter = make_board(right_link) if right_link else None
        self._wire_encoder(self.counter, 0, odometry.counts_per_m, (odometry.track_mm or 0) / 2)
        self._wire_encoder(self.right_counter, 1, odometry.right_counts_per_m, -(odometry.track_mm or 0) / 2)

    def photograph(self, at_s: float, camera: int = 0) -> np.ndarray:
        drive, lens, at_mm = self.drive, self._plugged_in(camera), self.drive.x_mm(at_s)
        image = lens.photograph(self.field, drive.course, at_mm, drive.speed_m_s(at_s), self._mount(at_s, camera))
        return self.lighting.relight(image, lens, at_mm) if self.lighting else image

    def thumbnail(self, at_s: float, camera: int = 0) -> np.ndarray:
        """For the tracker alone, with a sensor's noise."""
        drive, lens, mount = self.drive, self._plugged_in(camera), self._mount(at_s, camera)
        image = lens.thumbnail(self.field, drive.course, drive.x_mm(at_s), drive.speed_m_s(at_s), mount)
        noise = _sensor_noise(image.size)[self._random.integers(image.size) :][: image.size]
        return cv2.add(image, noise.reshape(image.shape), dtype=cv2.CV_8U)

    def labels(self, at_s: float, camera: int = 0) -> np.ndarray:
        return self._plugged_in(camera).labels(
            self.field, self.drive.course, self.drive.x_mm(at_s), self._mount(at_s, camera)
        )

    def note_exposure(self, camera: int, stamp_s: float, exposed_s: float) -> None:
        self._exposures_s[camera, stamp_s] = exposed_s
        if len(self._exposures_s) > _EXPOSURES_KEPT:
            del self._exposures_s[next(iter(self._exposures_s))]

    def exposed_s(self, camera: int, stamp_s: float) -> float:
        """When the frame with this stamp was truly taken."""
        return self._exposures_s.get((camera, stamp_s), stamp_s)

    def nmea(self, at_s: float, clock_s: float | None = None) -> bytes:
        return self.receiver.sentences(at_s, clock_s)

    def can_speed(self, at_s: float) -> CanSpeed:
        """The wheels' message, unless the config asks for another."""
        kind = "wheel" if self.config.odometry.message == "auto" else self.config.odometry.message
        true_m_s = self.drive.speed_m_s(self._held_s(at_s)) * (1 + self.flaws.slip * (kind != "ground"))
        m_s = round(abs(true_m_s + self._noise_m_s[0, _noise_step(at_s)] * bool(true_m_s)), 3)
        return CanSpeed(at_s, kind, 0, m_s, "unknown" if kind == "j1939" else "reverse" if true_m_s < 0 else "forward")

    def switched_s(self, output: int, until_s: float) -> list[Span]:
        """When one of the board's outputs was on. If it still is, that counts up to `until_s`."""
        edges_s = [at_s - self.zero_s for at_s, switched, _ in self.board.switches if switched == output] + [until_s]
        return list(zip(edges_s[:-1:2], edges_s[1::2], strict=True))

    def wet_times_s(
        self, until_s: float, tool: int = 0, acting: Actuator | None = None
    ) -> list[tuple[int, float, float]]:
        """By lane, when that tool's liquid was landing, or its blade could touch a plant, or as `acting` says."""
        settings = self.config.tools[tool]
        acting = acting or (touching_s if settings.kind == "hoe" else flowing_s)
        return [
            (lane, *span_s)
            for lane, output in enumerate(settings.outputs)
            for span_s in acting(self.switched_s(output, until_s), settings)
        ]

    def stretches(self, until_s: float, tool: int = 0, acting: Actuator | None = None) -> list[Stretch]:
        """The ground of those times."""
        wet_s = self.wet_times_s(until_s, tool, acting)
        return [Stretch(lane, *sorted(map(self.drive.x_mm, times_s))) for lane, *times_s in wet_s]

    def score(self, until_s: float, from_mm: float = -math.inf) -> ShotScore:
        """Of the first tool, as one that treats weeds and spares crop."""
        plants, passed_mm = self.field.plants, self.drive.x_mm(until_s)
        return score_shots(plants, self.stretches(until_s), self.config.tool, passed_mm, self.drive.course, from_mm)

    def allows(self, points_mm: np.ndarray) -> np.ndarray:
        """Whether the field's limits let these points be treated."""
        return self.limits.allows(points_mm) if self.limits else np.ones(points_mm.shape, bool)

    def allowed(self, plants: list[TruePlant]) -> list[TruePlant]:
        if not self.limits:
            return plants
        return list(itertools.compress(plants, self.allows(np.array([plant.centre_mm for plant in plants], complex))))

    def _plugged_in(self, camera: int) -> TrueCamera:
        return self.cameras[1 - camera if self.flaws.camera.swapped and camera < 2 else camera]

    def _mount(self, at_s: float, camera: int) -> Mount:
        flaws = self.flaws.camera
        mount, (from_s, narrowing) = AS_STATED if camera else flaws.first, flaws.new_mode
        if camera == 0 and at_s >= from_s:
            mount = replace(mount, widening=(1 + mount.widening) * (1 - narrowing) - 1)
        if flaws.boom_swing_mm:
            mount = replace(mount, rise_mm=flaws.boom_swing_mm / 2 * math.sin(math.tau * at_s / _BOOM_SWING_S))
        return mount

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


def receiver_baud(odometry: OdometrySettings) -> int | None:
    """None for a robot that has no receiver."""
    if odometry.source == "nmea":
        return odometry.baud
    return (
        odometry.heading_baud if odometry.heading_port else odometry.position_baud if odometry.position_port else None
    )


@functools.cache
def _sensor_noise(size: int) -> np.ndarray:
    return np.random.default_rng(0).normal(0, _THUMBNAIL_NOISE_LEVELS, 2 * size).round().astype(np.int8)


def _noise_step(at_s: float) -> int:
    return int(at_s / _NOISE_S) % _NOISE_STEPS
