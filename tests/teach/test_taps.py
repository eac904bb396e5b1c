import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweed.core.errors import InputError
from edgeweed.teach.taps import MAX_TAPS, Taps, parse_taps, read_taps

TAP = {"photo": "a.jpg", "x_px": 212, "y_px": 90, "class": "onion"}
FILE = {"version": 1, "classes": {"onion": "crop", "weed": "weed", "soil": "soil"}, "taps": [TAP]}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("taps") / "taps.json"
    return lambda values: (path.write_text(json.dumps(values)), read_taps(path))[1]


def test_a_file_is_saved_as_it_was_read(read):
    assert read(FILE).as_bytes() == json.dumps(FILE).encode()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": 2}, "upgrade edgeweed"),
        ({"classes": {"onion": "crop", "weed": "crop"}}, "'weed' cannot be crop"),
        ({"classes": {"onion": "crop", "Onion": "weed"}}, "is taken"),
        ({"classes": {"onion": "crop", "a,b": "weed"}}, "no comma"),
        ({"classes": {"onion": "vegetable"}}, "'crop', 'weed' or 'soil'"),
        ({"taps": [TAP | {"class": "onions"}]}, "did you mean onion"),
        ({"taps": [TAP, TAP | {"x_px": -1}]}, "tap 2: x_px"),
        ({"taps": [TAP | {"x": 1}]}, "x is not a key"),
        ({"taps": [TAP] * (MAX_TAPS + 1)}, "over the limit"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, change, words):
    with pytest.raises(InputError, match=words):
        read(FILE | change)


@given(st.sampled_from([*FILE, *TAP, "radius_px"]), JSON)
def test_any_value_anywhere_is_read_or_refused(read, key, value):
    try:
        taps = read(FILE | ({key: value} if key in FILE else {"taps": [TAP | {key: value}]}))
    except InputError:
        return
    assert read(taps.as_json()) == taps


def test_a_change_that_comes_twice_counts_once():
    first, second = parse_taps([TAP, TAP | {"x_px": 1}])
    once = Taps().changed({"onion": "crop"}, [first], []).changed({}, [second], [first])
    assert once.changed({"onion": "crop"}, [second], [first]) == once
    assert once.taps == [second]
    with pytest.raises(InputError, match="is a crop already"):
        once.changed({"onion": "weed"}, [], [])
