"""What has become of the cameras' frames, and how long they took."""

import copy
from dataclasses import dataclass, field

from edgeweed.core.latency import Histogram, Profile
from edgeweed.core.vision.plants import Plants


@dataclass(frozen=True)
class FrameTotals:
    """One camera's."""

    used: int = 0
    in_bands: int = 0
    unplaced: int = 0  # the pose at their exposure was not known
    offered: int = 0  # up to the last one that was used
    latency: Histogram = field(default_factory=Histogram)  # from exposure to the orders that know of the frame
    latency_p95_s: float = 0.0
    busy_s: float = 0.0  # what one frame takes of the model at the top speed, where no band will do
    doubt: str | None = None  # of the last one


class FrameStatistics:
    """`cameras` and `latency` are replaced and never changed, so a status can hand them to other threads."""

    def __init__(self, cameras: int) -> None:
        self.cameras = (FrameTotals(),) * cameras
        self.latency = Profile()
        self._busy = [(Histogram(), Histogram()) for _ in range(cameras)]  # of every frame, and of whole ones

    def add(self, camera: int, sequence: int, plants: Plants, placed: bool, stages_s: dict[str, float]) -> None:
        before, (busy, busy_whole) = self.cameras[camera], self._busy[camera]
        busy.add(busy_s := sum(plants.stages_s.values()))
        if plants.is_whole:
            busy_whole.add(busy_s)
        latency, self.latency = copy.copy(before.latency), copy.copy(self.latency)
        latency.add(stages_s["total"])
        self.latency.add(stages_s)
        totals = FrameTotals(
            used=before.used + 1,
            in_bands=before.in_bands + (not plants.is_whole),
            unplaced=before.unplaced + (not placed),
            offered=sequence + 1,
            latency=latency,
            latency_p95_s=latency.percentile_s(95),
            busy_s=max(busy.percentile_s(95), busy_whole.percentile_s(50)),
            doubt=plants.doubt,
        )
        self.cameras = (*self.cameras[:camera], totals, *self.cameras[camera + 1 :])
