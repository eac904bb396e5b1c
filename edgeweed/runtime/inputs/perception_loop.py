"""The perception thread: each camera's newest frame in, by turns, and a sighting out."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from edgeweed.control.safety import BAD_OUTPUTS_FOR_S, HUNG_AFTER_S
from edgeweed.core.clock import now_s
from edgeweed.core.errors import ModelOutputError
from edgeweed.core.mailbox import LatestMailbox
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants

_POLL_S = 0.1
_SLOW_AFTER_S = 0.7
_BAD_SHOWS_S = 1.0
_WAITING_SIGHTINGS = 16


@dataclass(frozen=True)
class Sighting:
    frame: Frame
    plants: Plants
    started_host_s: float
    finished_host_s: float


class PerceptionLoop:
    def __init__(
        self, look: Callable[[Frame], Plants | None], frames: LatestMailbox[Frame], wake: threading.Event
    ) -> None:
        """`look` gives None for a frame that it passes over."""
        self._look, self._frames, self._wake = look, frames, wake
        self._busy_since_host_s: float | None = None
        self._bad: dict[int, tuple[float, float, str]] = {}  # by camera, a run of bad outputs: first, last and cause
        self._last_bad: tuple[float, str] | None = None
        self.sightings: deque[Sighting] = deque(maxlen=_WAITING_SIGHTINGS)
        self.working: frozenset[int] = frozenset()  # the cameras whose last frame gave a result
        self.bad_outputs = 0

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if frame := self._frames.take(_POLL_S):
                self.perceive(frame, now_s())

    def begin(self, frame: Frame, started_host_s: float) -> None:
        """The model is at work from now until `perceive` returns. A camera's first frame may take long, to compile."""
        self._busy_since_host_s = started_host_s if frame.camera in self.working else None

    def start_over(self) -> None:
        """For a `look` that is about to compile: that is no hang, and arming must wait for it."""
        self._busy_since_host_s, self.working = None, frozenset()

    def perceive(self, frame: Frame, started_host_s: float) -> None:
        self.begin(frame, started_host_s)
        try:
            plants = self._look(frame)
        except ModelOutputError as error:
            first_host_s = self._bad[frame.camera][0] if frame.camera in self._bad else started_host_s
            self._bad[frame.camera] = first_host_s, started_host_s, str(error)
            self._last_bad = started_host_s, str(error)
            self.bad_outputs += 1
            self.working -= {frame.camera}
            plants = None
        if plants is not None:
            self.sightings.append(Sighting(frame, plants, started_host_s, now_s()))
            self._bad.pop(frame.camera, None)
            self.working |= {frame.camera}
            self._wake.set()
        self._busy_since_host_s = None

    def trouble(self, at_s: float) -> str | None:
        """Why ground is going unseen, for the log."""
        if self._busy_for_s(at_s) > _SLOW_AFTER_S:
            return f"it is slow: one frame has taken over {_SLOW_AFTER_S:g} s, and others are being skipped"
        bad = self._last_bad
        return f"a frame was skipped: {bad[1]}" if bad and at_s - bad[0] < _BAD_SHOWS_S else None

    def fault(self, at_s: float) -> str | None:
        """A slow frame or a bad one only leaves ground unseen. A model that stays that way is a fault."""
        if self.is_hung(at_s):
            return f"the model has not answered for {HUNG_AFTER_S:g} s"
        for first_s, last_s, cause in self._bad.copy().values():
            if last_s - first_s >= BAD_OUTPUTS_FOR_S and at_s - last_s < HUNG_AFTER_S:  # its camera may since be lost
                return cause
        return None

    def is_hung(self, at_s: float) -> bool:
        return self._busy_for_s(at_s) > HUNG_AFTER_S

    def _busy_for_s(self, at_s: float) -> float:
        since_s = self._busy_since_host_s
        return 0.0 if since_s is None else at_s - since_s
