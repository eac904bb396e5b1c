"""What has become of one camera's frames."""

from edgeweed.cameras.capture import Capture
from edgeweed.core.latency import Histogram
from edgeweed.runtime.inputs.perception_loop import Sighting


class CameraRecord:
    """The control thread writes it, and any thread may read it."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.used = self.in_bands = self.unplaced = 0
        self.latency = Histogram()  # from exposure to the orders that know of the frame
        self._busy, self._busy_whole = Histogram(), Histogram()
        self._offered = 0
        self.latest: Sighting | None = None

    def add(self, sighting: Sighting, placed: bool, latency_s: float) -> None:
        busy_s = sum(sighting.plants.stages_s.values())
        self._busy.add(busy_s)
        if sighting.plants.is_whole:
            self._busy_whole.add(busy_s)
        self.latency.add(latency_s)
        self._offered = sighting.frame.sequence + 1
        self.in_bands += not sighting.plants.is_whole
        self.unplaced += not placed
        self.used += 1
        self.latest = sighting

    @property
    def dropped(self) -> int:
        """Frames that came after the last one used are not counted, since the run's end cut them off."""
        return (self._offered or self.capture.count) - self.used

    def busy_s(self) -> float:
        """What one of its frames takes of the perception thread at the top speed, where no band will do."""
        return max(self._busy.percentile_s(95), self._busy_whole.percentile_s(50))
