"""From a lane's weed cells to the stretches of ground to treat."""

from dataclasses import replace
from typing import NamedTuple

from edgeweed.ground.lookahead import LaneLookahead
from edgeweed.ground.runs import runs, runs_within


class Span(NamedTuple):
    """Distances travelled. The room is the seen, crop-free ground around the span: no shot may leave it."""

    start_mm: float
    end_mm: float
    room_start_mm: float
    room_end_mm: float


def lane_spans(lookahead: LaneLookahead, margins_mm: tuple[float, float], least_pace: float) -> list[list[Span]]:
    """For each lane that keeps up the pace, its weeds with their margins, in the order in which the tool meets them.

    `margins_mm` are before a weed and after it.
    """
    paces = lookahead.pace.tolist()
    spans: list[list[Span]] = [[] for _ in paces]
    for lane, first, after, room_first, room_after in runs_within(lookahead.weed, lookahead.free):
        if paces[lane] < least_pace:
            continue
        low_mm, high_mm = lookahead.at_mm(room_first), lookahead.at_mm(room_after)
        start_mm, end_mm = (
            max(lookahead.at_mm(first) - margins_mm[0] / paces[lane], low_mm),
            min(lookahead.at_mm(after) + margins_mm[1] / paces[lane], high_mm),
        )
        if spans[lane] and start_mm <= spans[lane][-1].end_mm:
            start_mm = spans[lane].pop().start_mm
        spans[lane].append(Span(start_mm, end_mm, low_mm, high_mm))
    return spans


class Room(NamedTuple):
    """A stretch of a lane's free ground, in distances travelled."""

    start_mm: float
    end_mm: float
    buffer_before_mm: float  # of the ground just before it, which is barred only for lying in a crop buffer


def lane_rooms(lookahead: LaneLookahead, least_pace: float) -> list[list[Room]]:
    """For each lane that keeps up the pace, in the order in which the tool meets them."""
    paces, step_mm = lookahead.pace.tolist(), lookahead.step_mm
    only_buffer = lookahead.near_crop & replace(lookahead, near_crop=lookahead.unseen).free
    buffers_mm = {(lane, after): (after - first) * step_mm for lane, first, after in runs(only_buffer)}
    rooms: list[list[Room]] = [[] for _ in paces]
    for lane, first, after in runs(lookahead.free):
        if paces[lane] >= least_pace:
            rooms[lane].append(Room(lookahead.at_mm(first), lookahead.at_mm(after), buffers_mm.get((lane, first), 0.0)))
    return rooms
