import itertools

import numpy as np
import pytest

from edgeweed.ground.runs import runs, runs_within


def plain_runs(marks: np.ndarray) -> list[list[int]]:
    found = []
    for lane, column in enumerate(marks.T.tolist()):
        groups = (list(rows) for on, rows in itertools.groupby(range(len(column)), column.__getitem__) if on)
        found += [[lane, rows[0], rows[-1] + 1] for rows in groups]
    return found


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (1, 5), (7, 1), (40, 6)])
def test_each_run_is_found_with_the_room_that_holds_it(shape):
    dice = np.random.default_rng(0)
    for share in (0.0, 0.2, 0.5, 0.9, 1.0):
        marked, room = dice.random(shape) < share, dice.random(shape) < 0.8
        expected = [
            [lane, first, after, low, high]
            for lane, first, after in plain_runs(marked & room)
            for own, low, high in plain_runs(room)
            if own == lane and low <= first < high
        ]
        assert runs(marked) == plain_runs(marked)
        assert runs_within(marked, room) == expected


def test_marks_that_alternate_give_the_most_runs_there_can_be():
    marked = np.repeat(np.arange(9)[:, None] % 2 == 0, 3, axis=1)
    assert len(runs(marked)) == 15
