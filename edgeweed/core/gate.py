"""How something outside the control step, such as a field's boundary, closes stretches of a tool's lanes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from edgeweed.core.motion import Motion

# Each is the value of a `Reason`, and is what the closed ground is counted under.
ClosedFor = Literal[
    "board failed",
    "no position",
    "sections differ",
    "no section signal",
    "outside the field",
    "no-spray zone",
    "section off",
    "treated earlier",
]
Stretch = tuple[int, float, float]  # a lane, and the distances travelled at which it begins and ends
# One lane may be the whole of a point tool. So the ground that it has treated goes by strips of this width, counted
# from its left end: they stand for the lanes in its `Stretch`es, and in its closures that are "treated earlier".
STRIP_MM = 50.0


class Closure(NamedTuple):
    """No nozzle of these lanes may wet the ground while the distance travelled is between the two."""

    why: ClosedFor
    first_lane: int
    last_lane: int
    start_mm: float
    end_mm: float


class Gate(Protocol):
    """It is called on the control thread, and must never wait.

    `tool` is an index into the config's tools, and `motion` has that tool's own pose.
    """

    def closures(self, tool: int, motion: Motion, near_mm: float, far_mm: float) -> Sequence[Closure]:
        """Between these distances travelled. It is asked at each step at which the motion is known."""
        ...

    def note_treated(self, tool: int, motion: Motion, stretches: Sequence[Stretch]) -> None:
        """The tool has just passed these stretches, and treated them."""
        ...
