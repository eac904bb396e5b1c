"""A report must not make a bad run look good, nor a good one bad."""

import base64
import re
import time
from datetime import datetime, timedelta, timezone

import cv2
import numpy as np
import pytest
from matplotlib.colors import to_hex

from edgeweed.recording import plots, words
from edgeweed.rigs.sim_robots import ENCODER
from tests.recording.runs import Report, made_up, read, record

SPRAYING = {"treated": 20}
SOY = {"mode": "model", "model": "/models/weeds.onnx", "crop": ["soy"], "weed": ["grass", "dock"]}


def colours_of(report, alt):
    """Of the map with that description, as [row, column, RGBA]."""
    png = base64.b64decode(re.search(f'alt="{alt}" src="data:image/png;base64,([^"]*)', report.html)[1])
    return cv2.cvtColor(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED), cv2.COLOR_BGRA2RGBA)


@pytest.fixture(scope="module")
def half_disarmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("half_disarmed")
    return folder, record(folder, [(4, "disarm")], metres=10)


def test_a_run_that_was_half_disarmed_leads_with_that_and_all_figures_have_one_base(half_disarmed):
    report = Report(read(half_disarmed[0]))
    figures, covered_m2 = report.figures, report.figures["covered_m2"]
    assert covered_m2 == pytest.approx(0.64 * half_disarmed[1], rel=0.03)
    assert figures["unworked_by_reason_m2"]["disarmed"] / covered_m2 == pytest.approx(0.55, abs=0.05)
    assert figures["weed_missed_m2"] / figures["weed_found_m2"] == pytest.approx(0.5, abs=0.15)
    assert figures["sprayed_m2"] + figures["saved_m2"] + figures["unworked_m2"] == pytest.approx(covered_m2, abs=1e-3)
    litres = figures["used_litres"] + figures["saved_litres"] + figures["unworked_litres"]
    assert litres == pytest.approx(covered_m2 * 0.02, abs=2e-3)
    assert figures["saved_share_of_covered"] < 0.5 < 0.85 < figures["saved_share"]
    assert max(map(int, re.findall(r"(\d+)%", report.top))) < 70
    assert f"worked {1 - figures['unworked_m2'] / covered_m2:.0%} of" in report.top
    assert "sprayer off (disarmed)" in report.top
    assert figures["passed_again_m2"] == figures["speed_unknown_s"] == 0


def test_ground_behind_a_lost_camera_is_unworked_and_no_saving(tmp_path):
    record(tmp_path, [(3, "lose camera")])
    figures = Report(read(tmp_path)).figures
    assert figures["unseen_m2"] / figures["covered_m2"] == pytest.approx(0.5, abs=0.1)
    assert figures["saved_share_of_covered"] < 0.5


@pytest.mark.parametrize(
    ("troubles", "seconds"), [([(2, "lose speed"), (4.4, "find speed")], 2), ([(2, "lose speed")], 3.8)]
)
def test_ground_that_passed_with_no_speed_is_owned_up_to(troubles, seconds, tmp_path):
    record(tmp_path, troubles)
    report = Report(read(tmp_path))
    assert report.figures["speed_unknown_s"] == pytest.approx(seconds, abs=1)  # the state is told each second
    assert "No speed for" in report.text.partition("Diary")[2]
    assert report.figures["passed_again_m2"] == 0
    assert report.top.index("did not know its speed for") < report.top.index("that it could measure")


@pytest.mark.parametrize("tables", [{}, {"odometry": ENCODER}], ids=["GNSS", "encoder"])
def test_ground_that_was_backed_over_counts_once(tables, tmp_path):
    metres = record(tmp_path, tables=tables, metres=4, stop_every_m=3, reverse_m=2, accel_m_s2=3)
    report = Report(read(tmp_path))
    metres -= 2 * report.figures["speed_unknown_s"]  # the drive starts at speed, before the encoder can be read
    assert report.figures["covered_m2"] == pytest.approx(0.64 * metres, abs=0.3)
    assert report.figures["passed_again_m2"] == pytest.approx(0.64 * 2, abs=0.15)
    assert "passed twice" in report.top


def test_the_recording_keeps_how_far_out_its_positions_may_be(tmp_path):
    for fix in ("rtk", "plain"):
        record(tmp_path / fix, metres=1, start="52,5", fix=fix)
    rtk, plain = (read(tmp_path / fix).position_error_m for fix in ("rtk", "plain"))
    assert 0.03 <= rtk < 0.2
    assert plain >= 3


@pytest.mark.parametrize(("error_m", "is_warned"), [(0.05, False), (8, True)])
def test_an_overlap_that_a_rough_fix_shows_comes_with_a_warning(error_m, is_warned):
    facts = made_up((0, 3, None, SPRAYING), (3, 0, None, SPRAYING))
    facts.position_errors_m.append(error_m)
    report = Report(facts)
    assert report.figures["position_error_m"] == error_m
    assert f"may be out by {error_m:g} m" in report.top
    assert ("beside the earlier pass" in report.top) == is_warned


@pytest.mark.parametrize(("aside_m", "share_again"), [(0, 1), (0.32, 0.5), (0.64, 0), (-0.64, 0)])
@pytest.mark.parametrize("heading", [1, np.exp(0.6j)])
def test_a_second_pass_shows_and_one_alongside_does_not(aside_m, share_again, heading):
    back = (20 + 1j * aside_m) * heading, 1j * aside_m * heading
    report = Report(made_up((0, 20 * heading, None, SPRAYING), (*back, None, SPRAYING)))
    figures, pass_m2 = report.figures, 12.8
    assert figures["passed_again_m2"] == pytest.approx(share_again * pass_m2, rel=0.03)
    assert figures["covered_m2"] == pytest.approx((2 - share_again) * pass_m2, rel=0.03)
    assert figures["weed_found_m2"] == pytest.approx(figures["covered_m2"] / 10, rel=0.01)
    assert figures["sprayed_m2"] == pytest.approx(2 * pass_m2 / 5, rel=0.01)
    assert np.median([each["passed_twice_percent"] for each in report.patches]) == pytest.approx(100 * share_again)
    striped = colours_of(report, "Where weeds were found, along the drive")[..., 3] < 255
    assert striped.mean() == pytest.approx(share_again, abs=0.03)


@pytest.mark.parametrize("helds", [("disarmed", None), (None, "disarmed"), ("disarmed", None, "disarmed")])
def test_ground_that_any_pass_worked_is_not_left_unworked(helds):
    legs = [(0, 20, held, {"weed while disarmed": 10} if held else SPRAYING) for held in helds]
    figures = Report(made_up(*legs)).figures
    assert figures["covered_m2"] == pytest.approx(12.8, rel=0.02)
    assert figures["unworked_m2"] < 0.2
    assert figures["weed_treated_m2"] == pytest.approx(figures["weed_found_m2"], rel=0.02)


def test_unseen_ground_is_not_clean_and_its_cause_is_named():
    left_camera_lost = {"unseen": [100] * 4 + [0] * 4, "treated": [0] * 4 + [20] * 4}
    report = Report(made_up((0, 10, None, left_camera_lost), (11, 21, None, {"unseen: too dark": 100})))
    assert report.figures["unworked_by_reason_m2"] == pytest.approx({"unseen: too dark": 6.4, "unseen": 3.2})
    assert "not seen: too dark" in report.top
    half, dark = report.patches[0], report.patches[-1]
    assert (half["weed_percent"], half["weed_of_seen_percent"], half["unseen_percent"]) == (5, 10, 50)
    assert (dark["weed_percent"], dark["weed_left_percent"], dark["untreated"]) == (None, None, "unseen: too dark")
    colours = colours_of(report, "Where weeds were found, along the drive") / 255
    assert to_hex(colours[0, 0]) == to_hex(colours[7, -1]) == plots.UNSEEN != to_hex(colours[7, 0])


def test_a_run_at_dusk_claims_no_saving_and_no_clean_field():
    report = Report(made_up((0, 10, "disarmed", {"unseen: too dark": 100})))
    assert (report.figures["saved_litres"], report.figures["saved_share_of_covered"]) == (0, 0)
    assert "Weed found Unknown" in report.top
    assert "too dark" in report.top


def test_a_reason_that_is_new_is_shown_as_it_is():
    assert "outside the field" in Report(made_up((0, 10, "outside the field", {}))).top


def test_weeds_spared_beside_crop_are_not_misses():
    report = Report(made_up((0, 10, None, SPRAYING | {"weed in crop buffer": 10})))
    assert "50% sprayed, 50% spared beside crop, 0% missed" in report.top
    assert 'class="card trouble"' not in report.html
    patch = report.patches[0]
    assert (patch["weed_spared_percent"], patch["weed_missed_percent"], patch["untreated"]) == (10, 0, "")
    spared = Report(made_up((0, 10, None, {"weed in crop buffer": 10})))
    assert to_hex(colours_of(spared, "What became of the ground, along the drive")[0, 0] / 255) == plots.SPARED


def test_a_dry_run_never_says_that_it_sprayed():
    report = Report(made_up((0, 10, None, SPRAYING), board={"kind": "none"}))
    assert report.top.index("Dry run") < report.top.index("would have worked")
    assert not re.search("Sprayed|Spray used|Spray saved", report.text)
    assert report.figures["dry_run"] is report.patches[0]["dry_run"] is True


def test_an_assumed_speed_says_that_it_is():
    facts = made_up((0, 10, None, SPRAYING), odometry={"source": "fixed", "port": "", "speed_m_s": 1.2})
    assert "assume 1.2 m/s" in Report(facts).top


def test_a_run_that_never_moved_has_no_figures():
    report = Report(made_up())
    assert "did not move" in report.text
    assert report.figures["saved_share_of_covered"] is None


@pytest.mark.parametrize(
    ("perception", "told"),
    [
        (SOY, "Model: weeds.onnx. Protected: soy. Taken for weed: grass, dock."),
        (SOY | {"mode": "indirect", "weed": []}, "Protected: soy. Taken for weed: every other green plant."),
        ({"mode": "model", "model": "starter"}, "starter, whose crop is young peanut"),
        ({"mode": "green"}, "no crop was protected"),
    ],
)
def test_the_model_and_what_it_protected_are_named_from_the_config(perception, told):
    assert told in Report(made_up((0, 3, None, SPRAYING), perception=perception)).top


def test_the_names_in_a_recording_come_before_the_configs_and_stay_text(half_disarmed):
    facts = read(half_disarmed[0], model="<img src=x>", protected='["<i>beet"]', treated='["<script>"]')
    facts.config = made_up(perception=SOY).config
    report = Report(facts, title="<script>")
    assert "Model: <img src=x>. Protected: <i>beet. Taken for weed: <script>." in report.top
    assert not re.search("<script|<img src|<i>beet", report.html)


@pytest.mark.parametrize(("robot_zone", "hours"), [("+02:00", 2), ("+00:00", -7)])
def test_times_are_the_robots_or_this_computers_where_the_robot_keeps_utc(robot_zone, hours, half_disarmed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "MST7")
        time.tzset()
        facts = read(half_disarmed[0], started=f"2026-05-04T10:00:00{robot_zone}")
        text = Report(facts).text
    time.tzset()
    disarmed_unix_s = next(unix_s for unix_s, event in facts.events if event == "Disarmed")
    assert disarmed_unix_s - facts.first_unix_s == pytest.approx(4, abs=0.1)
    assert f"{datetime.fromtimestamp(disarmed_unix_s, timezone(timedelta(hours=hours))):%H:%M:%S} Disarmed" in text


def test_rounding_hides_nothing():
    assert [words.percent(part, 1000) for part in (0, 2, 998, 1000)] == ["0%", "<1%", ">99%", "100%"]
    assert [words.area(m2, 50_000).split() for m2 in (2, 43_210)] == [["<0.001", "ha"], ["4.32", "ha"]]
