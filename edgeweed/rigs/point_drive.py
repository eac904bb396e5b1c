"""Drive the control step with a point tool over drawn seedlings, with no pictures and no model."""

import cmath
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from edgeweed.config.file import load_library_config
from edgeweed.control.commands import Arm
from edgeweed.control.inputs import CameraReport, Equipment, Inputs, ModelReport
from edgeweed.control.weeder import Weeder
from edgeweed.core.motion import Motion, Pose
from edgeweed.core.orders import TICK_S, BoardReport
from edgeweed.core.targets import Target
from edgeweed.core.vision.plants import Plants, Role
from edgeweed.ground.view import make_view
from edgeweed.rigs.seedlings import FORMS, seedling, silhouette

ROLES: dict[str, Role] = {"beet": "crop", "broadleaf": "weed", "grass": "weed"}
CAMERA = {"view_width_mm": 480, "ahead_mm": 500}
FRAME_PX = 480, 360
_GROUND_MM = 0.5  # a pixel of the drawn field
_STEPS_A_FRAME, _LATENCY_STEPS = 3, 2


@dataclass(frozen=True)
class Seedling:
    stem: complex  # x_mm + i y_mm
    form: str
    radius_mm: float
    name: str = "broadleaf"


def scatter(
    length_mm: float, width_mm: float, spacing_mm: float, seed: int, forms: Sequence[str] = FORMS, radius_mm: float = 18
) -> list[Seedling]:
    """From 800 mm on, on a shaken grid, with radii down to half of `radius_mm`. No two are within 10 mm."""
    random, shake_mm = np.random.default_rng(seed), spacing_mm / 2 - radius_mm - 5
    return [
        Seedling(
            complex(x, y) + complex(*random.uniform(-shake_mm, shake_mm, 2)), form, radius_mm * random.uniform(0.5, 1)
        )
        for x in np.arange(800, 800 + length_mm, spacing_mm)
        for y in np.arange(spacing_mm / 2, width_mm - spacing_mm / 2 + 1, spacing_mm) - width_mm / 2
        for form in [forms[int(random.integers(len(forms)))]]
    ]


@dataclass
class TrueOdometer:
    epoch: int = 0
    lost: bool = False
    motions: list[Motion] = field(default_factory=lambda: [Motion(0.0, Pose(0.0), 0.0, 0.0)])  # one for each step

    def trouble(self, now_s: float) -> str | None:
        return "it is lost" if self.lost else None

    def motion_at(self, host_s: float) -> Motion | None:
        return None if self.lost else self.true_at(host_s)

    def true_at(self, host_s: float) -> Motion:
        last = self.motions[min(int(host_s / TICK_S + 1e-6), len(self.motions) - 1)]
        at_mm = last.travelled_mm + last.speed_mm_s * (host_s - last.host_s)
        return Motion(host_s, last.pose_at(at_mm), at_mm, *list(vars(last).values())[3:])

    def assume_forward(self) -> None:
        return None


class PointDrive:
    """`see` may spoil each sighting, which is exposed with a jitter of `jitter_mm` along the track."""

    def __init__(
        self,
        seedlings: Sequence[Seedling],
        cameras: Sequence[Mapping[str, Any]] = (CAMERA,),
        see: Callable[[Plants, Motion], Plants] = lambda plants, motion: plants,
        jitter_mm: float = 0.0,
        **tool: Any,
    ) -> None:
        tables = {"camera": list(cameras), "tool": {"kind": "point", "lane_width_mm": 400, "spare": [], **tool}}
        config = load_library_config(tables | {"perception": {"mode": "model", "model": "starter"}})
        self.seedlings, self.odometer, self._see, self._jitter_mm = seedlings, TrueOdometer(), see, jitter_mm
        names = {role: tuple(name for name in ROLES if ROLES[name] == role) for role in ("crop", "weed")}
        self.weeder = Weeder(
            config, self.odometer, Equipment(roles=ROLES, protected=names["crop"], treated=names["weed"])
        )
        self.weeder.command(Arm(), 0.0)
        self.offered: list[Target] = []
        self.cancelled: list[Target] = []
        self._random = np.random.default_rng(0)
        self._views = [make_view(camera, *FRAME_PX) for camera in config.camera]
        stems = np.array([each.stem for each in seedlings])
        self._corner = complex(stems.real.min(), stems.imag.min()) - (200 + 200j)
        self._field = np.zeros([int((np.ptp(at) + 400) / _GROUND_MM) for at in (stems.imag, stems.real)], np.uint8)
        for each in seedlings:
            self._draw(each)

    @property
    def now_s(self) -> float:
        return self.odometer.motions[-1].host_s

    @property
    def counts(self) -> Mapping[str, int]:
        return self.weeder.status().tools[0].totals.plants or {}

    def go(
        self, seconds: float, speed_mm_s: float, to_mm_s: float | None = None, radius_mm: float = math.inf
    ) -> "PointDrive":
        motions, cameras = self.odometer.motions, range(len(self._views))
        accel_mm_s2 = 0.0 if to_mm_s is None else (to_mm_s - speed_mm_s) / seconds
        inputs = Inputs(
            BoardReport(ready=True), (CameraReport(),) * len(cameras), ModelReport(answered=frozenset(cameras))
        )
        for step in range(round(seconds / TICK_S)):
            now = self.odometer.true_at(len(motions) * TICK_S)
            speed = speed_mm_s + accel_mm_s2 * step * TICK_S
            motions.append(Motion(now.host_s, now.pose, now.travelled_mm, speed, accel_mm_s2, 1 / radius_mm))
            for camera in cameras if len(motions) % _STEPS_A_FRAME == 0 else ():
                exposed = motions[-1 - _LATENCY_STEPS]
                self.weeder.add_sighting(self._see(self._look(exposed, camera), exposed), exposed.host_s, camera)
            orders = self.weeder.step(now.host_s, inputs)
            if orders.cancel:
                self.cancelled += [t for t in self.offered if t.arrives_host_s > now.host_s and t not in self.cancelled]
            self.offered += orders.targets
        return self

    def aim(self, target: Target) -> complex:
        """Where a tool that obeys it to the letter strikes."""
        pose = self.odometer.true_at(target.arrives_host_s).pose
        return complex(pose.x_mm, pose.y_mm) + 1j * target.left_mm * cmath.exp(1j * pose.heading_rad)

    def strikes(self) -> list[list[tuple[Target, float]]]:
        """For each seedling, the targets that stood and struck nearest to it, each with its miss in millimetres."""
        stems = np.array([each.stem for each in self.seedlings])
        found: list[list[tuple[Target, float]]] = [[] for _ in stems]
        for target in self.offered:
            if target not in self.cancelled:
                misses_mm = np.abs(stems - self.aim(target))
                found[misses_mm.argmin()].append((target, float(misses_mm.min())))
        return found

    def ground_of(self, name: str) -> np.ndarray:
        """The points that this class covers."""
        rows, columns = np.nonzero(self._field == 1 + list(ROLES).index(name))
        return self._corner + (columns + 1j * rows) * _GROUND_MM

    def _draw(self, each: Seedling) -> None:
        at, half = (each.stem - self._corner) / _GROUND_MM, int(1.3 * each.radius_mm / _GROUND_MM) + 2
        x, y = int(at.real) - half, int(at.imag) - half
        outlines = [mm / _GROUND_MM + at - complex(x, y) for mm in seedling(each.form, each.radius_mm, self._random)]
        window = self._field[y : y + 2 * half, x : x + 2 * half]
        window[silhouette(outlines, *window.shape)] = 1 + list(ROLES).index(each.name)

    def _look(self, motion: Motion, camera: int) -> Plants:
        pose = motion.pose_at(motion.travelled_mm + self._random.normal(0, self._jitter_mm))
        matrix = (pose.ground_from_robot() @ self._views[camera].robot_from_raster(*FRAME_PX[::-1]))[:2]
        matrix[:, 2] -= self._corner.real, self._corner.imag
        labels = cv2.warpAffine(
            self._field, matrix / _GROUND_MM, FRAME_PX, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        )
        by_class = {name: labels == label for label, name in enumerate(ROLES, 1)}
        return Plants(*FRAME_PX, labels > 1, by_class["beet"], by_class=by_class)
