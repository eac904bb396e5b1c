"""The timetable of a link that carries one command at a time."""

from edgeweed.link.boards import BoardLink

_ROUNDING_S = 1e-7


class EdgeTimetable:
    """Edges that fall together are moved apart here, where it is known which way is safe.

    The schedulers of all the tools on one board share one timetable.
    """

    def __init__(self, slot_s: float, shared: bool = False) -> None:
        """With `shared`, edges at the very same time go in one command."""
        self.slot_s, self._shared = slot_s, shared
        self._edges_host_s: list[float] = []
        self._boards: list[tuple[range, EdgeTimetable]] = []

    @classmethod
    def of(cls, link: BoardLink) -> "EdgeTimetable":
        timetable = cls(link.slot_s, link.shares_commands)
        timetable._boards = [
            (outputs, cls.of(link.parts[n])) for n, outputs in enumerate(link.outputs_by_board) if link.parts
        ]
        return timetable

    def for_output(self, output: int) -> "EdgeTimetable":
        """Where there are several boards, each has a wire of its own."""
        return next((timetable for outputs, timetable in self._boards if output in outputs), self)

    def pace(self, slot_s: float) -> None:
        self.slot_s = slot_s
        for _, timetable in self._boards:
            timetable.pace(slot_s)

    def nearest_free(self, wanted_s: float, earliest_s: float, latest_s: float) -> float | None:
        wanted_s = min(max(wanted_s, earliest_s), latest_s)
        if not self.slot_s:
            return wanted_s if earliest_s <= latest_s else None
        options = [wanted_s] + [edge_s + side * self.slot_s for edge_s in self._edges_host_s for side in (-1, 0, 1)]
        for option_s in sorted(options, key=lambda option_s: abs(option_s - wanted_s)):
            if earliest_s <= option_s <= latest_s and self._is_free(option_s):
                return option_s
        return None

    def book(self, edge_host_s: float) -> None:
        self._edges_host_s.append(edge_host_s)

    def release(self, edge_host_s: float) -> None:
        if edge_host_s in self._edges_host_s:
            self._edges_host_s.remove(edge_host_s)

    def forget_before(self, host_s: float) -> None:
        self._edges_host_s = [edge_s for edge_s in self._edges_host_s if edge_s >= host_s - self.slot_s]
        for _, timetable in self._boards:
            timetable.forget_before(host_s)

    def _is_free(self, at_s: float) -> bool:
        if self._shared and at_s in self._edges_host_s:
            return True
        return all(abs(at_s - edge_s) >= self.slot_s - _ROUNDING_S for edge_s in self._edges_host_s)
