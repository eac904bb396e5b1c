import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweed.core.errors import InputError
from edgeweed.core.orders import Pulse
from edgeweed.runtime.standalone.json_lines import LineCommand, LineReader, parse_command


def pulse(line):
    return parse_command(line.encode()).pulse(now_s=100, min_on_ms=dict.fromkeys(range(8), 20))


def test_a_start_is_relative_or_on_the_monotonic_clock():
    relative = pulse('{"cmd": "pulse", "lane": 7, "in_ms": 500, "length_ms": 250}\r')
    assert relative == pulse('{"cmd": "pulse", "lane": 7, "at_host_s": 100.5, "length_ms": 250}')
    assert relative == Pulse(7, 100.5, 100.75)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('"lane": 8, "in_ms": 0, "length_ms": 30', "has lanes 0-7"),
        ('"lane": -1, "in_ms": 0, "length_ms": 30', "lane = -1"),
        ('"lane": true, "in_ms": 0, "length_ms": 30', "lane = True"),
        ('"lane": 0, "in_ms": NaN, "length_ms": 30', "in_ms"),
        ('"lane": 0, "in_ms": 0, "length": 30', "did you mean length_ms"),
        ('"lane": 0, "in_ms": 0, "length_ms": 1001', "1000"),
        ('"lane": 0, "in_ms": 0, "length_ms": 0.03', "min_on_ms"),
        ('"lane": 0, "length_ms": 30', "one of in_ms and at_host_s"),
        ('"lane": 0, "at_host_s": 1.8e9, "length_ms": 30', "CLOCK_MONOTONIC"),
        (f'"id": "{"x" * 600}"', "512 bytes"),
    ],
)
def test_a_mistake_is_named(keys, words):
    with pytest.raises(InputError, match=words):
        pulse(f'{{"cmd": "pulse", {keys}}}')


VALUES = st.sampled_from(["pulse", "arm", 0, 3, 50, 100.1, 10**400, None]) | st.floats() | st.lists(st.text(max_size=3))
OBJECTS = st.dictionaries(st.sampled_from([*LineCommand.model_fields, ""]), VALUES).map(
    lambda v: json.dumps(v).encode()
)


@given(st.binary(max_size=600) | OBJECTS)
def test_any_line_is_a_command_or_a_refusal(line):
    with contextlib.suppress(InputError):
        if (command := parse_command(line)).cmd == "pulse":
            assert 0 <= command.pulse(100, 8, 20).lane < 8


def test_an_endless_line_takes_no_memory_and_the_next_is_read():
    reader = LineReader()
    assert [line for _ in range(100) for line in reader.feed(b" " * 4096)] == []
    assert [len(line) for line in reader.feed(b"\n{}\n")] == [513, 2]
