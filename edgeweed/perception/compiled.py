"""A network that has been compiled for one input size, on a CPU or on a GPU."""

from dataclasses import dataclass

import numpy as np

from edgeweed.backends.runner import Runner, StreamRunner
from edgeweed.core.latency import Stopwatch
from edgeweed.core.vision.manifest import Layout
from edgeweed.graphs.fuse_input import PADDING_GREY
from edgeweed.perception.engine_check import EngineCheck
from edgeweed.perception.letterbox import Letterbox


class Compiled:
    def __init__(self, runner: Runner, layout: Layout) -> None:
        self.runner, self.layout = runner, layout
        self._padded_for: Letterbox | None = None  # the one whose padding is in the runner's pixels

    def write(self, image: np.ndarray, letterbox: Letterbox) -> None:
        if letterbox != self._padded_for:
            self.runner.pixels[:] = PADDING_GREY
            self._padded_for = letterbox
        letterbox.write(image[: letterbox.frame_height], self.runner.pixels[0])

    def infer(self, image: np.ndarray, letterbox: Letterbox, watch: Stopwatch) -> list[np.ndarray]:
        self.write(image, letterbox)
        watch.lap("preprocess")
        outputs = self.runner.run()
        watch.lap("infer", getattr(self.runner, "stages_s", None))
        return outputs


@dataclass(frozen=True)
class _Launched:
    image: np.ndarray
    letterbox: Letterbox
    twin: Compiled
    stages_s: dict[str, float]


class Engine(Compiled):
    """On a GPU. It is checked against the CPU, and its twins let several cameras' frames be there at once.

    One engine with a batch axis would have to wait for the last frame, and run in full for one frame alone.
    """

    def __init__(self, runner: Runner, layout: Layout, check: EngineCheck, is_whole: bool) -> None:
        super().__init__(runner, layout)
        check.test(runner)
        self._check = check
        self._must_wait = is_whole  # nothing arms before a whole frame has been answered, so that one waits for the CPU
        self._idle_twins: list[Compiled] = []
        self._launched: list[_Launched] = []

    def prepare_live(self, cameras: int) -> None:
        self._check.move_to_a_thread()
        while cameras > max(1, len(self._idle_twins)) and isinstance(self.runner, StreamRunner):
            self._check.test(twin := self.runner.twin())
            self._idle_twins.append(Compiled(twin, self.layout))

    def launch(self, image: np.ndarray, letterbox: Letterbox) -> None:
        """Begin on a frame that `infer` will be given soon, if a twin is idle."""
        if self._idle_twins:
            twin, watch = self._idle_twins.pop(), Stopwatch()
            assert isinstance(twin.runner, StreamRunner)
            twin.write(image, letterbox)
            twin.runner.launch()
            watch.lap("preprocess")
            self._launched.append(_Launched(image, letterbox, twin, watch.stages_s))

    def infer(self, image: np.ndarray, letterbox: Letterbox, watch: Stopwatch) -> list[np.ndarray]:
        places = (at for at, each in enumerate(self._launched) if each.image is image and each.letterbox == letterbox)
        if (place := next(places, None)) is None:
            runner, outputs = self.runner, super().infer(image, letterbox, watch)
        else:
            launched = self._launched.pop(place)
            runner = launched.twin.runner
            assert isinstance(runner, StreamRunner)
            outputs = runner.wait()
            self._idle_twins.append(launched.twin)
            watch.stages_s.update(launched.stages_s)
            watch.lap("infer")  # the GPU's own stages ran beside other frames' work, so only the wait counts
        must_wait, self._must_wait = self._must_wait, False
        self._check.observe(runner.pixels, outputs, must_wait)
        return outputs
