"""The figures that have been reached, by the name of their line. A benchmark fails when one of them gets worse.

A floor stands apart from its goal, which may be higher or lower. A timing's floor is about 15% under the least that has
been measured on an idle machine, since times move by that much between runs. Raise a floor when its figure improves.
"""

import math
from typing import NamedTuple


class Floor(NamedTuple):
    least: float = -math.inf
    most: float = math.inf

    def __str__(self) -> str:
        return f"{self.least if math.isfinite(self.least) else self.most:g}"


FLOORS: dict[str, Floor] = {}
