"""What stands in for a model in virtual time."""

from collections.abc import Callable

import numpy as np

from edgeweed.config.robot import Config
from edgeweed.core.vision.band import Band, make_bands
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants
from edgeweed.perception.perceiver import Perceiver
from edgeweed.runtime.inputs.vision import Eye, PerceiverEye
from edgeweed.sim.camera import CROP, WEED
from edgeweed.sim.world import World

_NETWORK_PX, _STRIDE_PX = 384, 32  # the height of the network whose bands it has


class TrueMasks:
    """An `Eye` that sees the field's own labels, through the true camera."""

    def __init__(self, world: World) -> None:
        self._world = world

    def bands(self, frame: Frame) -> tuple[Band, ...]:
        return make_bands(_NETWORK_PX, _STRIDE_PX)

    def look(self, frame: Frame, band: Band | None) -> Plants:
        labels = self._world.labels(frame.exposed_host_s, frame.camera)
        whole = Plants(labels.shape[1], labels.shape[0], labels == WEED, labels == CROP)
        return whole.in_rows(band.rows) if band else whole


class _FunctionEye:
    def __init__(self, see: Callable[[np.ndarray], Plants]) -> None:
        self._see = see

    def bands(self, frame: Frame) -> tuple[Band, ...]:
        return ()

    def look(self, frame: Frame, band: Band | None) -> Plants:
        return self._see(frame.image)


def make_eye(see: Callable[[np.ndarray], Plants] | TrueMasks, config: Config) -> Eye:
    if isinstance(see, TrueMasks):
        return see
    return PerceiverEye(see, config) if isinstance(see, Perceiver) else _FunctionEye(see)
