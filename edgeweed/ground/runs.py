"""Find the runs of marked rows in each lane. Marks are boolean arrays of [row, lane]."""

import numpy as np

from edgeweed.core.compiled import compiled


def runs(marked: np.ndarray) -> list[list[int]]:
    """[lane, first row, row after the last] of each run, by lane and then by row."""
    return [run[:3] for run in runs_within(marked, marked)]


def runs_within(marked: np.ndarray, room: np.ndarray) -> list[list[int]]:
    """As `runs`, of the marks that lie in `room`. Each is followed by the two ends of the room's run that holds it."""
    return _runs_within(np.ascontiguousarray(marked.T), np.ascontiguousarray(room.T)).tolist()


@compiled
def _runs_within(marked: np.ndarray, room: np.ndarray) -> np.ndarray:
    lanes, rows = marked.shape
    found, count = np.empty((lanes * (rows + 1) // 2, 5), np.int64), 0
    for lane in range(lanes):
        is_marked, is_room, some = marked[lane], room[lane], False
        for row in range(rows):
            some |= is_marked[row] & is_room[row]
        first = room_first = room_after = 0
        while some and first < rows:
            after = first
            while after < rows and is_marked[after] and is_room[after]:
                after += 1
            if after > first:
                if first >= room_after:
                    room_first, room_after = first, after
                    while room_first > 0 and is_room[room_first - 1]:
                        room_first -= 1
                    while room_after < rows and is_room[room_after]:
                        room_after += 1
                for column, value in enumerate((lane, first, after, room_first, room_after)):
                    found[count, column] = value
                count += 1
            first = after + 1
    return found[:count]
