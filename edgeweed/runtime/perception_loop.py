"""The perception thread: the newest frame in, a sighting out."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgeweed.core.clock import now_s
from edgeweed.core.errors import ModelOutputError
from edgeweed.core.frame import Frame
from edgeweed.core.newest import Newest
from edgeweed.core.plants import Plants
from edgeweed.runtime.safety import BAD_OUTPUTS_FOR_S, HUNG_AFTER_S

_POLL_S = 0.1
_SLOW_AFTER_S = 0.7
_BAD_SHOWS_S = 1.0


@dataclass(frozen=True)
class Sighting:
    frame: Frame
    plants: Plants
    started_host_s: float
    finished_host_s: float


class PerceptionLoop:
    def __init__(self, see: Callable[[np.ndarray], Plants], frames: Newest[Frame], wake: threading.Event) -> None:
        self._see, self._frames, self._wake = see, frames, wake
        self._busy_since_host_s: float | None = None
        self._bad: tuple[float, float, str] | None = None  # the first and last of a run of bad outputs, and the cause
        self._last_bad: tuple[float, str] | None = None
        self.sightings: deque[Sighting] = deque(maxlen=4)
        self.working = False  # the last frame gave a result
        self.bad_outputs = 0

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if frame := self._frames.take(_POLL_S):
                self.perceive(frame, now_s())

    def begin(self, started_host_s: float) -> None:
        """The model is at work from now until `perceive` returns."""
        self._busy_since_host_s = started_host_s

    def perceive(self, frame: Frame, started_host_s: float) -> None:
        self.begin(started_host_s)
        try:
            plants = self._see(frame.image)
        except ModelOutputError as error:
            self._bad = (self._bad[0] if self._bad else started_host_s, started_host_s, str(error))
            self._last_bad = self._bad[1:]
            self.bad_outputs += 1
            self.working = False
        else:
            self.sightings.append(Sighting(frame, plants, started_host_s, now_s()))
            self._bad, self.working = None, True
            self._wake.set()
        self._busy_since_host_s = None

    def trouble(self, at_s: float) -> str | None:
        """Why ground is going unseen, for the log."""
        busy_since_s, bad = self._busy_since_host_s, self._last_bad
        if self.working and busy_since_s is not None and at_s - busy_since_s > _SLOW_AFTER_S:
            return f"it is slow: one frame has taken over {_SLOW_AFTER_S:g} s, and others are being skipped"
        return f"a frame was skipped: {bad[1]}" if bad and at_s - bad[0] < _BAD_SHOWS_S else None

    def fault(self, at_s: float) -> str | None:
        """A slow frame or a bad one only leaves ground unseen. A model that stays that way is a fault."""
        busy_since_s, bad = self._busy_since_host_s, self._bad
        if self.working and busy_since_s is not None and at_s - busy_since_s > HUNG_AFTER_S:
            return f"the model has not answered for {HUNG_AFTER_S:g} s"
        return bad[2] if bad and bad[1] - bad[0] >= BAD_OUTPUTS_FOR_S else None
