"""A drive that never ends, along a strip of weed and a row of crop."""

import math

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.core.vision.plants import Plants
from edgeweed.rigs.breakable import ROW_LANE
from edgeweed.rigs.course import STRIP_LANE
from edgeweed.sim.field import CROP_BGR, SOIL_BGR, WEED_BGR, Field
from edgeweed.sim.world import Drive, World, swinging

_STRIP = np.zeros((48, 64), bool)
_STRIP[:, 8 * STRIP_LANE + 2 : 8 * STRIP_LANE + 6] = True


class EndlessDrive(Drive):
    """Its speed swings between 0.7 and 1.7 m/s."""

    def __init__(self) -> None:
        super().__init__(swinging(0, 0, 1, 0), 0)

    def speed_m_s(self, at_s: float) -> float:
        return 1.2 + 0.5 * math.sin(at_s / 3)

    def x_mm(self, at_s: float) -> float:
        return 1200 * at_s + 1500 * (1 - math.cos(at_s / 3))


class EndlessWorld(World):
    """Its soil is plain, so that its pictures cost nothing to draw."""

    def __init__(self, config: Config, scale: int) -> None:
        super().__init__(config, Field([]), EndlessDrive())
        self._frames = 0
        ground = np.where(_STRIP[..., None], WEED_BGR, SOIL_BGR).astype(np.uint8)
        ground[:, 8 * ROW_LANE + 2 : 8 * ROW_LANE + 6] = CROP_BGR
        self._pictures = [ground.repeat(scale, 0).repeat(scale, 1) + shade for shade in range(4)]

    def photograph(self, at_s: float, camera: int = 0) -> np.ndarray:
        self._frames += 1
        return self._pictures[self._frames % len(self._pictures)]


def see_the_strip(image: np.ndarray) -> Plants:
    """A stand-in for a model, in an `EndlessWorld` of scale 1."""
    return Plants(64, 48, _STRIP, np.zeros_like(_STRIP))
