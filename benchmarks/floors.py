"""The figures that have been reached, by the name of their line. A benchmark fails when one of them gets worse.

A floor stands apart from its goal, which may be higher or lower. A timing's floor is about 15% under the least that has
been measured on an idle machine, since times move by that much between runs and processors. A line with no floor must
meet its goal. Raise a floor when its figure improves.
"""

import math
from typing import NamedTuple


class Floor(NamedTuple):
    least: float = -math.inf
    most: float = math.inf

    def __str__(self) -> str:
        return f"{self.least if math.isfinite(self.least) else self.most:g}"


FLOORS = {
    # speed
    "the file as given, against the peer on it": Floor(1.2),
    "INT8, against the peer on the ONNX file": Floor(1.95),
    "INT8, against the peer's INT8": Floor(1.2),
    "starter, against the peer's INT8": Floor(5.0),
    "starter on bands, against the peer's INT8": Floor(11),
    "starter's weed cell F1": Floor(0.803),
    # jpeg and wide_boom
    "JPEG to cells at 60 fps, by the median": Floor(6.5),
    "JPEG to cells at 60 fps, by the mean": Floor(5.5),
    "JPEG to cells at 30 fps, by the mean": Floor(3.7),
    "JPEG cameras on one core with no ground unseen": Floor(5),
    # commands
    "run, until it is armed": Floor(most=3.5),
    "a folder of JPEGs, with the same weights": Floor(1.3),
    "a folder of JPEGs, with starter": Floor(2.6),
    # daemon
    "rise in p99 when watched": Floor(most=1.5),
    # colour
    "ExG stage, as published": Floor(8.8),
    # int8
    "yolo11n-peanut: medium crop found": Floor(0.9),
    # season
    "Two strict tools on soy, with true masks: grass: reachable weeds hit": Floor(96),
    "A hoe with blades of 80 mm and 20 ms, at 1 m/s: worked, of all ground outside the buffers": Floor(78.5),
    "A hoe with blades of 80 mm and 50 ms, at 1 m/s: worked, of all ground outside the buffers": Floor(63.5),
    "A hoe with blades of 80 mm and 50 ms, at 1 m/s: of that where a whole blade is outside them": Floor(75.5),
    "A point tool that spares nothing, in 5 m bends: on lopsided plants, p95": Floor(most=3.8),
    "The dose through 5 m bends, at 1 m/s: off the rate, in half metres of lane": Floor(most=20.5),
    "The dose through 5 m bends, at 3 m/s: off the rate, in half metres of lane": Floor(most=18),
    # boom_bend
    "boom: reachable weeds hit in a bend of 100 m": Floor(97.9),
}
