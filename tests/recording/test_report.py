import json
import re
import shutil

import numpy as np
import pytest

from edgeweed.cli.report import write_report
from tests.recording.runs import made_up, visible_text
from tests.support import assert_refused, edgeweed_command

MM_A_DEGREE = 68_678_000, 111_267_400  # east and north, at 52 degrees north


@pytest.fixture(scope="module")
def reported(drive, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "run.html"
    return json.loads(edgeweed_command("report", drive[0], "--out", out, "--litres-ha", 200, "--json").stdout), out


def test_the_page_stands_alone_and_its_figures_are_the_runs(drive, reported):
    (figures, out), status = reported, drive[1].trial.run.status
    assert figures["ground_m2"] == pytest.approx(dict(status.ground_m2), abs=1e-4)
    assert figures["covered_m2"] == pytest.approx(sum(status.ground_m2.values()), abs=1e-3)
    assert figures["saved_share"] == pytest.approx(status.saved_share)
    saved_m2 = figures["worked_m2"] - status.ground_m2["treated"]
    assert figures["saved_litres"] == pytest.approx(saved_m2 * 0.02, abs=1e-3)
    assert set(re.findall(r'(?:src|href)="(.{14})', out.read_text())) == {"data:image/png"}


def test_a_fault_comes_before_the_figures_and_is_told_from_a_disarm(reported):
    (figures, out), fault = reported, "<b>a made-up fault</b>"
    assert figures["faults"] == [fault]
    assert figures["unworked_by_reason_m2"]["fault"] == pytest.approx(0.64, rel=0.2)  # half a second at 2 m/s
    assert fault in visible_text(out.read_text()).partition("The robot worked")[0]
    assert fault not in out.read_text()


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
    assert {"weed while disarmed" in f["properties"]["untreated"].split("; ") for f in features} == {True, False}
    treated_m2 = sum(
        f["properties"]["treated_percent"] / 100 * abs(ring[1] - ring[0]) * 0.64e-3
        for f, ring in zip(features, mm, strict=True)
    )
    assert treated_m2 == pytest.approx(reported[0]["ground_m2"]["treated"], rel=0.1)


def test_without_gnss_an_earlier_runs_geojson_is_not_left_beside_the_page(reported, tmp_path):
    for suffix in (".html", ".geojson"):
        shutil.copy(reported[1].with_suffix(suffix), tmp_path)
    (facts := made_up((0, 3, None, {}))).positions = []
    assert write_report("run", "", facts, tmp_path / "run.html", None)["geojson"] is None
    assert not (tmp_path / "run.geojson").exists()


def test_only_an_earlier_report_is_replaced(drive, reported, tmp_path):
    (tmp_path / "field.geojson").write_text('{"type": "FeatureCollection"}')
    assert_refused(edgeweed_command("report", drive[0], "--out", tmp_path / "field.html"), "not an earlier report")
    again = edgeweed_command("report", drive[0], "--out", reported[1])
    assert again.returncode == 0
    assert "a made-up fault" in again.stdout.partition("The robot worked")[0]
