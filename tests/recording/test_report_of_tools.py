"""The report, the replay and the summary of a run with several tools in a field."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from edgeweed.cli.live_view import tool_row
from edgeweed.cli.main import app
from edgeweed.cli.tool_summary import tool_lines
from edgeweed.config.robot import Config
from edgeweed.control.area_accounts import Block
from edgeweed.core.orders import Orders
from edgeweed.core.settings import validate
from edgeweed.core.targets import Target
from edgeweed.recording.facts import Facts
from edgeweed.recording.tool_facts import ToolFacts
from edgeweed.rigs.mixed_robot import FIELD_M, ZONE_M, mixed_run, mixed_tables
from edgeweed.rigs.recorded import RecordedDrive
from edgeweed.rigs.virtual_dashboard import SteeredDrive
from edgeweed.runtime.watchers.run_log import RunLog
from edgeweed.runtime.watchers.watch import summarise
from edgeweed.sim.globe import Globe
from edgeweed.sim.robot import robot_config
from tests.recording.runs import Report, made_up, read, visible_text

DOCK = "<b>dock</b>"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """The folder and the run. The field's files are gone, as on another computer."""
    folder, drive = tmp_path_factory.mktemp("mixed"), SteeredDrive(10)
    config = validate(Config, mixed_tables(folder, record={"folder": str(folder), "frames_per_s": 0}))
    drive.steer(0.8, 3)
    recorded = RecordedDrive(mixed_run(config, drive, arm=True))
    recorded.until(6.8)
    for path in folder.glob("*.geojson"):
        path.unlink()
    return folder, recorded.finish().run


@pytest.fixture(scope="module")
def report(mixed):
    return Report(read(mixed[0]), litres_ha=100)


def places_m(report, layer):
    features = [each for each in report.features if each["properties"]["layer"] == layer]
    degrees = np.array([each["geometry"]["coordinates"] for each in features])
    return Globe().points_mm(*degrees.reshape(-1, 2).T) / 1000


def test_each_tools_figures_are_its_own_and_add_up(mixed, report):
    *with_lanes, laser = report.figures["tools"]
    for figures, tool in zip(with_lanes, mixed[1].status.tools, strict=False):
        ground_m2 = tool.totals.ground_m2
        assert figures["ground_m2"] == pytest.approx(dict(ground_m2), abs=1e-4)
        excluded_m2 = {why: ground_m2[why] for why in ("outside the field", "no-spray zone")}
        assert figures["excluded_by_reason_m2"] == pytest.approx(excluded_m2, abs=1e-3)
        assert "no position" in figures["unworked_by_reason_m2"]
        assert figures["unworked_m2"] == pytest.approx(ground_m2["no position"] + ground_m2["unseen"], abs=0.1)
        parts = ("sprayed_m2", "saved_m2") if figures["kind"] == "spray" else ("hoed_m2", "blade_out_m2")
        total_m2 = sum(figures[part] for part in (*parts, "unworked_m2", "excluded_m2"))
        assert total_m2 == pytest.approx(sum(ground_m2.values()), abs=1e-2)
        assert figures.get("litres") == (tool.litres and pytest.approx(tool.litres, abs=1e-3))
    assert with_lanes[1]["weed_missed_m2"] < 0.15 * with_lanes[1]["weed_found_m2"]  # none in the zone is a miss
    assert with_lanes[0]["saved_litres"] == pytest.approx(with_lanes[0]["saved_m2"] * 0.02, abs=1e-3)  # its own rate
    assert with_lanes[1]["saved_litres"] == pytest.approx(with_lanes[1]["saved_m2"] * 0.01, abs=1e-3)
    plants = mixed[1].status.tools[3].totals.plants
    assert laser["targets"] == plants["offered"] - plants["cancelled"] > 10
    assert laser["plants_left_by_reason"]["no-spray zone"] == plants["no-spray zone"]


def test_the_page_names_each_tool_as_text_and_claims_no_protection_that_it_lacks(report):
    assert (DOCK in report.html, f"{DOCK} (spray)" in report.text) == (False, True)
    assert "Treats: dock. Spares: nothing." in report.text
    assert (report.figures["protected"], "Protected" in report.text) == ([], False)
    assert "spray" not in report.text.split("blades (hoe)")[2].split("laser (point")[0].replace("o-spray zone", "")


def test_the_geojson_has_the_outlines_and_each_target_lies_on_a_true_weed(mixed, report):
    for layer, (low, high) in (("boundary", FIELD_M), ("zone", ZONE_M)):
        assert all(np.abs(places_m(report, layer) - corner).min() < 0.01 for corner in (low, high))
    weeds_m = np.array([complex(p.x_mm, p.y_mm) / 1000 for p in mixed[1].world.field.plants if not p.is_crop])
    assert np.median(np.abs(places_m(report, "target")[:, None] - weeds_m).min(axis=1)) < 0.04
    assert {each.get("tool") for each in report.patches} == {"grass", DOCK, "blades", "laser", None}


def test_a_replay_shows_each_tool_and_its_report_has_the_same_targets(mixed, report, tmp_path):
    result = CliRunner().invoke(app, ["replay", str(mixed[0]), "--report", str(tmp_path / "again.html")])
    targets = report.figures["tools"][3]["targets"]
    assert result.exit_code == 0, result.output
    assert [line for line in result.stdout.splitlines() if line.endswith(":")] == [
        "grass:",
        f"{DOCK}:",
        "blades:",
        "laser:",
    ]
    assert f"would have been given {targets} of them" in visible_text((tmp_path / "again.html").read_text())


def test_the_log_the_summary_and_the_live_view_tell_the_tools_apart(mixed, caplog):
    status = mixed[1].status
    with caplog.at_level("INFO"):
        RunLog()(status)
    assert f"{DOCK} (spray): protects: nothing; treats: dock" in caplog.messages
    lines = list(tool_lines(json.loads(json.dumps(summarise(status)))))
    assert (
        f"  liquid: {round(status.tools[1].litres, 4):.3f} L"
        in lines[lines.index(f"{DOCK} (spray): {status.tools[1].pulses} pulses") :]
    )
    assert "".join(tool_row(status.tools[1], {0, 9}, is_alone=False).plain.split()).startswith(f"[0][ON]{DOCK}")


def test_a_target_that_was_cancelled_on_its_way_is_not_shown():
    tool = ToolFacts(robot_config([{"kind": "point", "name": "arm"}]), 0)
    targets = [Target(n, "arm", f"due at {n}", 50, 5, n, 0, 3, 0, 100, 0, 0, "shape") for n in (1, 3)]
    tool.hear(Orders(targets=targets), 0.0)
    tool.hear(Orders(cancel=True), 2.0)
    tool.settle(9.0)
    assert tool.target_classes == ["due at 1"]


def test_ground_that_was_treated_earlier_is_no_saving_and_no_miss():
    report = Report(made_up((0, 10, None, {"treated earlier": 30, "treated": 10})))
    assert report.figures["excluded_by_reason_m2"] == pytest.approx({"treated earlier": 1.92})
    assert (report.figures["saved_m2"], report.figures["unworked_m2"]) == pytest.approx((3.84, 0))
    assert "Treated earlier in the job" in report.text


def test_ground_that_was_sprayed_blind_is_not_called_clean():
    facts = Facts(robot_config(tool={"spare": [], "when_blind": "open"}))
    for step in range(20):
        facts.note(Block(step, 100, None, [0.0] * 8, {"treated": [100.0] * 8}, blind_mm=800))
    assert "Weed found Unknown" in Report(facts).text
