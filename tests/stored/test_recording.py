"""A recording that an earlier release made."""

import html
import json
import re

import cv2
import numpy as np
import pytest

from edgeweed.datasets.open import open_dataset

EVENTS = [
    "Armed",
    "Stopped by a fault: the emergency stop was pressed, or its wire to the board is open",
    "Armed",
    "Disarmed",
]


def assert_same_figures(found, expected):
    for key, value in expected.items():
        assert found[key] == pytest.approx(value), key


def test_replay_gives_the_recorded_pulses_exactly(stored, edgeweed_json):
    expected, found = json.loads((stored / "recording/replay.json").read_text()), edgeweed_json("replay", "recording")
    assert (found["exact"], found["recorded"]["pulses"]) == (True, 154)
    for side in ("recorded", "replayed"):
        assert_same_figures(found[side], expected.pop(side))
    assert_same_figures(found, expected)


def test_report_gives_the_same_figures_events_and_places(stored, edgeweed_json):
    found = edgeweed_json("report", "recording", "--out", "run.html")
    assert_same_figures(found, json.loads((stored / "recording/report.json").read_text()))

    page = (stored / "run.html").read_text()
    cells = [html.unescape(cell) for cell in re.findall("<td>([^<]*)", page.partition("Diary")[2])]
    assert [cell for cell in cells if cell in EVENTS] == EVENTS
    assert "Latency" in page

    maps = [json.loads((stored / name).read_text())["features"] for name in ("run.geojson", "recording/report.geojson")]
    for patch, expected in zip(*maps, strict=True):
        np.testing.assert_allclose(patch["geometry"]["coordinates"], expected["geometry"]["coordinates"], 0, 1e-7)
        assert_same_figures(patch["properties"], expected["properties"])


def test_the_frames_can_be_exported(stored, edgeweed_json):
    assert edgeweed_json("replay", "recording", "--export", "frames")["frames"] == 4
    samples = open_dataset(stored / "frames").samples
    assert [cv2.imread(str(sample.photo)).shape for sample in samples] == [(120, 160, 3)] * 4
    assert all(len(sample.labels().boxes) for sample in samples)
