"""One picture from a camera."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Frame:
    image: np.ndarray  # height x width x 3, uint8, BGR
    sequence: int  # counts every frame that the camera gave, so a gap is a drop
    exposed_host_s: float
    arrived_host_s: float
    camera: int = 0  # its place among the [[camera]] tables
    stamped: bool = True  # or else the time of exposure is only worked out from the arrival
