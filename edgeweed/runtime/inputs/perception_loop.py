"""The perception thread: each camera's newest frame in, by turns, and a sighting out."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from edgeweed.config.perception import PerceptionSettings
from edgeweed.control.inputs import BadOutputs, ModelReport
from edgeweed.core.clock import Clock
from edgeweed.core.errors import ModelOutputError
from edgeweed.core.mailbox import LatestMailbox
from edgeweed.core.vision.frame import Frame
from edgeweed.core.vision.plants import Plants
from edgeweed.ground.band_hint import BandHint
from edgeweed.perception.live import LivePerception

_POLL_S = 0.1
_WAITING_SIGHTINGS = 64


@dataclass(frozen=True)
class Sighting:
    frame: Frame
    plants: Plants
    started_host_s: float
    finished_host_s: float


@dataclass(frozen=True)
class Guidance:
    """All that perception knows of the control step."""

    hints: tuple[BandHint, ...]  # for each camera
    settings: PerceptionSettings  # as they are tuned now
    may_compile: bool  # compiling holds every camera up, so it waits while the tool is armed


class PerceptionLoop:
    """The control thread sets `guidance`, and reads `report` and `sightings`."""

    def __init__(
        self, perception: LivePerception, guidance: Guidance, clock: Clock, want_another: Callable[[int], None]
    ) -> None:
        """`want_another` is given the camera whose frame was spent on compiling."""
        self._perception, self._clock, self._want_another = perception, clock, want_another
        self.guidance, self.report = guidance, ModelReport()
        self.sightings: deque[Sighting] = deque(maxlen=_WAITING_SIGHTINGS)
        self.sighted = threading.Event()  # set whenever a sighting is delivered

    def run(self, frames: LatestMailbox[Frame], stop: threading.Event) -> None:
        while not stop.is_set():
            self.take_and_perceive(frames, _POLL_S)

    def take_and_perceive(self, frames: LatestMailbox[Frame], timeout_s: float) -> None:
        """A GPU is given all the frames that are ready before the first is waited for. A CPU takes one at a time."""
        ready: dict[int, Frame] = {}
        for _ in range(self._perception.frames_at_once):
            if frame := frames.take(0.0 if ready else timeout_s):
                ready[frame.camera] = frame
            else:
                break
        for frame in ready.values() if len(ready) > 1 else ():
            self._perception.launch(frame, self.guidance.hints[frame.camera])
        for frame in ready.values():
            self.perceive(frame)

    def perceive(self, frame: Frame) -> None:
        if self.begin(frame):
            self.finish(self.infer(frame))

    def begin(self, frame: Frame) -> bool:
        """Compile for the frame if need be, and note that the model is at work. False if the frame is now stale."""
        perception = self._perception
        if self.guidance.may_compile and not perception.is_prepared(frame):
            self.report = replace(self.report, busy_since_host_s=self._clock(), compiling=True)
            try:
                has_bands = perception.prepare(frame)
            except ModelOutputError as error:
                has_bands = True
                self._note_bad(frame.camera, error)
            if has_bands:
                self.finish(None)
                self._want_another(frame.camera)
                return False
        self.report = replace(self.report, busy_since_host_s=self._clock(), compiling=perception.is_new(frame))
        return True

    def infer(self, frame: Frame) -> Sighting | None:
        guidance, started_host_s = self.guidance, self.report.busy_since_host_s or 0.0
        try:
            plants = self._perception.perceive(frame, guidance.hints[frame.camera], guidance.settings)
        except ModelOutputError as error:
            self._note_bad(frame.camera, error)
            return None
        return Sighting(frame, plants, started_host_s, self._clock())

    def finish(self, sighting: Sighting | None) -> None:
        """The model is idle again, and its result is handed to the control thread."""
        answered, bad = self.report.answered, self.report.bad
        if sighting:
            camera = sighting.frame.camera
            answered, bad = answered | {camera}, {other: each for other, each in bad.items() if other != camera}
            self.sightings.append(sighting)
        self.report = replace(self.report, busy_since_host_s=None, compiling=False, answered=answered, bad=bad)
        if sighting:
            self.sighted.set()

    def _note_bad(self, camera: int, error: ModelOutputError) -> None:
        report, now_s = self.report, self._clock()
        bad = BadOutputs(report.bad[camera].first_host_s if camera in report.bad else now_s, now_s, str(error))
        self.report = replace(
            report,
            answered=report.answered - {camera},
            bad={**report.bad, camera: bad},
            last_bad=bad,
            bad_count=report.bad_count + 1,
        )
