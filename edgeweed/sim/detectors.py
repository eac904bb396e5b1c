"""What stands in for a model in virtual time."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from edgeweed.config.perception import PerceptionSettings
from edgeweed.core.vision.band import Band, make_bands
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants
from edgeweed.sim.world import World

_NETWORK_PX, _STRIDE_PX = 384, 32  # the height of the network whose bands it has


class StandIn(ABC):
    """A `FrameDetector` with no bands and nothing to tune."""

    checks_pictures = False

    def prepare(self, frame: Frame) -> tuple[Band, ...]:
        return ()

    @abstractmethod
    def detect(self, frame: Frame, band: Band | None) -> Plants: ...

    def tune(self, settings: PerceptionSettings) -> None:
        return None


class TrueMasks(StandIn):
    """It sees the field's own labels, through the true camera."""

    def __init__(self, world: World) -> None:
        self._world = world

    def prepare(self, frame: Frame) -> tuple[Band, ...]:
        return make_bands(_NETWORK_PX, _STRIDE_PX)

    def detect(self, frame: Frame, band: Band | None) -> Plants:
        labels = self._world.labels(self._world.exposed_s(frame.camera, frame.exposed_host_s), frame.camera)
        weed, crop, by_class = self._world.field.species.masks(labels)
        whole = Plants(labels.shape[1], labels.shape[0], weed, crop, by_class=by_class)
        return whole.in_rows(band.rows) if band else whole


class FunctionDetector(StandIn):
    def __init__(self, see: Callable[[np.ndarray], Plants]) -> None:
        self._see = see

    def detect(self, frame: Frame, band: Band | None) -> Plants:
        return self._see(frame.image)
