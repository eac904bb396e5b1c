"""Check a GPU engine against the CPU: on drawn plants before it is used, and again on the first real frames."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from edgeweed.backends.runner import Runner
from edgeweed.core.errors import ModelOutputError
from edgeweed.core.vision.manifest import Layout, Manifest, Precision
from edgeweed.core.vision.plants import Role
from edgeweed.perception.comparison import Comparison
from edgeweed.perception.letterbox import Letterbox
from edgeweed.perception.reference import drawn_plants

CPU_THREADS = 2  # it may run beside a robot's loop
_DRAWN_PICTURES = 3
_FIRST_FRAMES, _THEN_ONE_IN = 10, 50  # a robot often starts in a yard, and meets its first plants much later
_FRAMES_WITH_EACH_ROLE = 3


@dataclass(frozen=True)
class EngineFacts:
    name: str  # for messages: the model's, with the back end's
    manifest: Manifest
    roles: tuple[Role, ...]
    layout: Layout
    precision: Precision


class EngineCheck:
    """An engine that fails is discarded, and every later frame raises ModelOutputError."""

    def __init__(self, on_cpu: Runner, facts: EngineFacts, discard: Callable[[], None]) -> None:
        self._on_cpu: Runner | None = on_cpu  # until real frames have shown both crop and weed
        self._facts, self._discard = facts, discard
        self._size = height, width = on_cpu.pixels.shape[1], on_cpu.pixels.shape[2]
        letterbox = Letterbox(width, height, width, height, width, height, 1.0, facts.manifest.balanced)
        self._drawn = []
        for seed in range(_DRAWN_PICTURES):
            letterbox.write(drawn_plants(seed, height, width), on_cpu.pixels[0])
            self._drawn.append((on_cpu.pixels.copy(), _copies(on_cpu.run())))
        self._real, self._frames = self._new_comparison(), 0
        self._fault: str | None = None
        self._pool: ThreadPoolExecutor | None = None
        self._comparing: Future[None] | None = None

    def test(self, runner: Runner) -> None:
        """On the drawn pictures."""
        comparison = self._new_comparison()
        for pixels, expected in self._drawn:
            runner.pixels[:] = pixels
            comparison.add(runner.run(), expected)
        self._judge(comparison, "drawn plants")
        self._raise_any_fault()

    def move_to_a_thread(self) -> None:
        """For a live run, where a frame must not wait for the CPU."""
        self._pool = self._pool or ThreadPoolExecutor(1, "engine check")

    def observe(self, pixels: np.ndarray, outputs: list[np.ndarray], must_wait: bool) -> None:
        """Give it each real frame, as the engine took it, with what the engine gave."""
        if self._comparing and self._comparing.done():
            self._comparing = self._comparing.result()  # which is None, or raises what the thread met
        self._frames += 1
        is_due = self._frames <= _FIRST_FRAMES or not self._frames % _THEN_ONE_IN
        if is_due and self._on_cpu and not (self._comparing or self._fault):
            self._on_cpu.pixels[:] = pixels
            if self._pool and not must_wait:
                self._comparing = self._pool.submit(self._compare, self._on_cpu, _copies(outputs))
            else:
                self._compare(self._on_cpu, outputs)
        self._raise_any_fault()

    def _compare(self, on_cpu: Runner, found: list[np.ndarray]) -> None:
        self._real.add(found, on_cpu.run())
        self._judge(self._real, "real frames")
        frames = {role: 0 for role in self._facts.roles if role in ("crop", "weed")}
        for index, role in enumerate(self._facts.roles):
            if role in frames:
                frames[role] += self._real.pictures_with[index]
        # On fallow ground no crop will ever come, and without a thread each comparison holds a frame up.
        gives_up = not self._pool and sum(frames.values()) >= _FIRST_FRAMES
        if gives_up or min(frames.values(), default=self._frames) >= _FRAMES_WITH_EACH_ROLE:
            self._on_cpu = None

    def _new_comparison(self) -> Comparison:
        return Comparison(self._facts.manifest.classes, self._facts.layout, self._size, self._facts.precision)

    def _judge(self, comparison: Comparison, pictures: str) -> None:
        if fault := comparison.fault():
            self._discard()
            self._fault = (
                f"{self._facts.name} differs from the CPU on {pictures}, {fault}, and will not be used; "
                "start again, and if it fails again use a higher precision or the back end cpu"
            )

    def _raise_any_fault(self) -> None:
        if self._fault:
            raise ModelOutputError(self._fault)


def _copies(outputs: list[np.ndarray]) -> list[np.ndarray]:
    return [output.copy() for output in outputs]
