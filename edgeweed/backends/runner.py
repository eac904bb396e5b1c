"""The seam between perception and an inference library."""

from typing import Protocol

import numpy as np


class Runner(Protocol):
    """Runs one graph. Write the image into `pixels`, then call `run`; its arrays are valid until the next call."""

    pixels: np.ndarray  # [1, height, width, 3], uint8

    def run(self) -> list[np.ndarray]: ...
