"""Hypothesis strategies that spoil a sound document or sound bytes, to try a parser well past its first check."""

import copy
import json
import math

from hypothesis import strategies as st

_NUMBERS = [0, 1, -1, 2, 65, 0.5, 1e-320, 1e9, -1e9, 1e308, -1e308, 2**63, 10**400, math.inf, -math.inf, math.nan]
_TEXTS = ["", " ", "1", "\0", "a\nb", "~nobody/x", "é", "x" * 300, "[", "udp://[", "gpsd://:0", "weed", "point", "hoe"]
ODD = st.sampled_from([*_NUMBERS, *_TEXTS, None, True, False, [], {}, [[]], [{}], [1], [""], {"": 1}])
NTH = st.integers(0, 99)
_GONE = object()


def places(document, path=()):
    """The path to every value in it."""
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            yield (*path, key)
            yield from places(document[key], (*path, key))


def changed(document, changes):
    document = json.loads(json.dumps(document))  # a copy in which no two places share a value
    for (*parents, key), value in sorted(changes, key=lambda change: (-len(change[0]), change[1] is _GONE)):
        holder = document
        for parent in parents:
            holder = holder[parent]
        if value is not _GONE:
            holder[key] = copy.deepcopy(value)
        elif isinstance(holder, dict) or key < len(holder):
            del holder[key]
            break  # the other paths may no longer hold
    return document


def with_nth(document, nth, value):
    """For a document that is not known until the test runs."""
    paths = list(places(document))
    return changed(document, [(paths[nth % len(paths)], value)])


def spoilt(document, values=ODD):
    """With one to three of its values, at any depth, replaced or left out."""
    change = st.tuples(st.sampled_from(list(places(document))), values | st.just(_GONE))
    changes = st.lists(change, min_size=1, max_size=3, unique_by=lambda change: change[0])
    return changes.map(lambda changes: changed(document, changes))


def damaged(data):
    """With a few bytes written over, put in or taken out, or with its end cut off."""
    spliced = st.tuples(st.integers(0, len(data)), st.sampled_from([0, 1, 2, 4, len(data)]), st.binary(max_size=4))
    return spliced.map(lambda each: data[: each[0]] + each[2] + data[each[0] + each[1] :])
