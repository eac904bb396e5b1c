import json
import re

import numpy as np
import pytest

from edgeweed.recording.facts import Facts
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import first_config
from edgeweed.recording.report import page
from tests.support import assert_refused, edgeweed_command

MM_A_DEGREE = 68_678_000, 111_267_400  # east and north, at 52 degrees north


@pytest.fixture(scope="module")
def reported(drive, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "run.html"
    return json.loads(edgeweed_command("report", drive[0], "--out", out, "--litres-ha", 200, "--json").stdout), out


def test_the_page_stands_alone_and_its_figures_are_the_runs(drive, reported):
    (figures, out), ledger = reported, drive[1].trial.run.controller.ledger
    assert figures["ground_m2"] == pytest.approx(ledger.area_m2, abs=1e-4)
    assert figures["saved_litres"] == pytest.approx((ledger.worked_m2 - ledger.area_m2["treated"]) * 0.02, abs=1e-3)
    text = out.read_text()
    assert re.findall(r'(?:src|href)="(.{14})', text) == ["data:image/png"] * 3
    assert "weed while disarmed" in text.partition("Untreated stretches")[2]


def test_the_geojson_lies_on_the_true_course(drive, reported):
    features, course = (
        json.loads(reported[1].with_suffix(".geojson").read_text())["features"],
        drive[1].trial.world.drive.course,
    )
    rings = np.array([feature["geometry"]["coordinates"][0] for feature in features])
    mm = ((rings - (5, 52)) * MM_A_DEGREE) @ [1, 1j]
    assert (rings[:, 0] == rings[:, -1]).all()
    assert ((mm[:, :-1].conj() * mm[:, 1:]).imag.sum(axis=1) > 0).all()  # anticlockwise, as RFC 7946 asks
    left_mm = course.on_robot(mm.ravel(), course.crossings(mm.ravel())).imag.reshape(-1, 5)
    assert np.abs(left_mm - [-320, -320, 320, 320, -320]).max() < 15
    assert np.ptp(mm.imag) > 2000
    assert {"weed while disarmed", ""} <= {why for f in features for why in f["properties"]["untreated"].split("; ")}
    treated_m2 = sum(
        f["properties"]["treated_percent"] / 100 * abs(ring[1] - ring[0]) * 0.64e-3
        for f, ring in zip(features, mm, strict=True)
    )
    assert treated_m2 == pytest.approx(reported[0]["ground_m2"]["treated"], rel=0.1)


def test_markup_stays_text(drive):
    facts = Facts(first_config(Recording(drive[0])))
    facts.events.append((1.0, "FAULT <script>alert(1)</script>"))
    text = page("<img src=x>", "<b>", facts, None, None)
    assert "&lt;script&gt;" in text
    assert not re.search("<script|<img|<p><b>", text)


def test_only_an_earlier_report_is_replaced(drive, reported, tmp_path):
    (tmp_path / "field.geojson").write_text('{"type": "FeatureCollection"}')
    assert_refused(edgeweed_command("report", drive[0], "--out", tmp_path / "field.html"), "not an earlier report")
    assert edgeweed_command("report", drive[0], "--out", reported[1]).returncode == 0
