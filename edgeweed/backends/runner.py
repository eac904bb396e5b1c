"""The seam between perception and an inference library."""

from typing import Protocol, runtime_checkable

import numpy as np


class Runner(Protocol):
    """Runs one graph. Write the image into `pixels`, then call `run`; its arrays are valid until the next call."""

    pixels: np.ndarray  # [1, height, width, 3], uint8

    def run(self) -> list[np.ndarray]: ...


@runtime_checkable
class StreamRunner(Runner, Protocol):
    """One that works on a GPU's stream while the caller goes on. `run` is `launch` and then `wait`."""

    def launch(self) -> None: ...

    def wait(self) -> list[np.ndarray]: ...

    def twin(self) -> "StreamRunner":
        """The same engine with buffers and a stream of its own, so that both can be at work at once."""
