"""In virtual time, over a real named pipe."""

import contextlib
import json
import os

import pytest

from edgeweed.config.tool import ToolSettings
from edgeweed.control.records import StepRecord
from edgeweed.core.errors import InputError
from edgeweed.core.orders import Orders
from edgeweed.core.targets import Target
from edgeweed.runtime.target_lines import LineOutput, TargetLines

LASER = ToolSettings(name="laser", kind="point", lane_width_mm=400, lead_ms=100)


class Link:
    def __init__(self, path):
        os.mkfifo(path)
        self.path, self.now_s, self.reader, self.output = path, 50.0, None, LineOutput(path)
        self.lines = TargetLines([LASER], self.output, lambda: self.now_s, lambda: self.now_s + 1000)

    def attach(self):
        self.reader = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)

    def detach(self):
        os.close(self.reader)
        self.reader = None

    def step(self, *ids, cancel=False, after_s=0.01):
        self.now_s += after_s
        times = self.now_s + 0.135, 12.345, 6.0, self.now_s
        targets = [Target(n, "laser", "grass", 80.0, 9.0, *times, 135.0, 1.0, 2.0, "shape") for n in ids]
        self.lines.note(StepRecord(self.now_s, True, 0, None, True, None, None, Orders(True, cancel, (), targets)))
        self.lines.write_due()

    def read(self):
        with contextlib.suppress(BlockingIOError):
            return [json.loads(line) for line in os.read(self.reader, 1 << 20).splitlines()]
        return []

    def heard(self):
        return [line.get("id", line["type"]) for line in self.read() if line["type"] != "clock"]


@pytest.fixture
def link(tmp_path):
    (link := Link(tmp_path / "targets")).attach()
    yield link
    link.output.close()
    link.detach()


def test_a_target_comes_with_a_clock_to_read_its_times_by(link):
    link.step(7)
    clock, target = link.read()
    assert clock == {"type": "clock", "version": 1, "host_s": 50.01, "unix_s": 1050.01, "held": None}
    wanted = {"id": 7, "class": "grass", "arrives_host_s": 50.145, "expires_host_s": 50.045, "arrives_unix_s": 1050.145}
    assert target.items() >= wanted.items()
    assert link.lines.trouble() is None


def test_a_reader_that_stalls_gets_no_backlog_and_the_operator_is_told(link):
    for number in range(3000):
        link.step(number)
    assert "nothing is reading" in link.lines.trouble()
    assert link.heard() == [0]
    link.step()
    assert link.heard() == [2997, 2998, 2999]
    assert "too slowly" in link.lines.trouble()


def test_a_cancel_overtakes_a_stall_and_voids_only_earlier_targets(link):
    link.step(1)
    link.step(2)
    link.step(3, cancel=True)
    assert link.heard() == [1, "cancel"]
    link.step()
    assert link.heard() == [3]


def test_a_new_reader_gets_nothing_that_was_meant_for_the_last(link):
    link.step(1)
    link.detach()
    link.step(2)
    link.step(after_s=2)
    assert "nothing is reading" in link.lines.trouble()
    link.attach()
    link.step(3)
    assert link.heard() == [3]


def test_the_clock_lines_stop_when_the_control_step_does(link):
    link.step()
    link.read()
    link.now_s += 0.5
    link.lines.write_due()
    assert not link.read()


def test_the_last_line_is_a_cancel(link):
    link.step(1)
    with link.lines.writing():
        pass
    assert link.heard() == [1, "cancel"]


def test_a_place_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be written: Is a directory"):
        LineOutput(tmp_path)
