"""A drive through several conditions of light, and what became of the ground under each."""

import bisect
from collections import Counter
from collections.abc import Sequence

import numpy as np

from edgeweed.control.area_accounts import UNSEEN, Block, is_unseen
from edgeweed.control.records import Entry
from edgeweed.core.vision.light import CONDITIONS, Relighter
from edgeweed.sim.camera import TrueCamera
from edgeweed.sim.drive import Drive

NO_CAUSE = "no frame or out of view"


class Lighting:
    """Equal stretches of ground, one for each condition. The run-up has the first one's light.

    A camera's whole picture changes as the far end of its view comes to a stretch.
    """

    def __init__(self, names: Sequence[str], from_mm: float, to_mm: float, seed: int) -> None:
        self.names, self._seed = names, seed
        self.edges_mm: list[float] = np.linspace(from_mm, to_mm, len(names) + 1).tolist()
        self._relighters: dict[tuple[TrueCamera, str], Relighter] = {}

    def stretch_at(self, at_mm: float) -> int:
        """Ground before the first stretch or after the last belongs to it."""
        return bisect.bisect(self.edges_mm[1:-1], at_mm)

    def relight(self, image: np.ndarray, camera: TrueCamera, travelled_mm: float) -> np.ndarray:
        name = self.names[self.stretch_at(travelled_mm + camera.far_mm)]
        if (camera, name) not in self._relighters:
            self._relighters[camera, name] = Relighter(CONDITIONS[name], camera.mm_per_px, self._seed)
        return self._relighters[camera, name](image)


class UnseenByStretch:
    """A listener of a run, which shares one tool's accounts out among the stretches."""

    def __init__(self, lighting: Lighting, drive: Drive, tool: int) -> None:
        self._lighting, self._drive, self._tool = lighting, drive, tool
        self._passed_mm = [0.0] * len(lighting.names)
        self._unseen_mm = [Counter[str]() for _ in lighting.names]

    def __call__(self, entry: Entry) -> None:
        if not isinstance(entry, Block) or entry.tool != self._tool:
            return
        if (middle_mm := self._drive.x_mm(entry.host_s) - entry.length_mm / 2) < self._lighting.edges_mm[0]:
            return
        index = self._lighting.stretch_at(middle_mm)
        for outcome, lanes_mm in entry.outcomes_mm.items():
            self._passed_mm[index] += sum(lanes_mm)
            if is_unseen(outcome):
                cause = entry.held or NO_CAUSE if outcome == UNSEEN else outcome.removeprefix(f"{UNSEEN}: ")
                self._unseen_mm[index].update({cause: sum(lanes_mm)})

    def percents(self, index: int) -> dict[str, float]:
        """Of that stretch's ground, by cause, with the largest first."""
        return {cause: 100 * mm / self._passed_mm[index] for cause, mm in self._unseen_mm[index].most_common()}
