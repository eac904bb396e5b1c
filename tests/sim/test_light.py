"""`edgeweed sim --light`, and what a drive at dusk leaves in its recording."""

import re

import numpy as np
import pytest

import edgeweed
from edgeweed.core.errors import InputError
from edgeweed.recording.reader import Recording
from edgeweed.recording.replay import Replay
from edgeweed.rigs.recorded import recorded_drive
from edgeweed.rigs.sim_robots import config_of
from edgeweed.sim.report import describe, describe_sweep
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.staging import make_world
from edgeweed.sim.trial import Trial
from tests.recording.runs import Report, read

SMALL = {"camera": {"width_px": 320, "height_px": 240}}


def test_each_stretch_has_its_own_result_and_they_add_up():
    scenario = make_scenario(metres=6, speed_m_s=2, fps=15, light="clean,dusk,clean")
    trial = Trial(config_of(SMALL), scenario, edgeweed.load(mode="green")).drive()
    summary = trial.summary()
    before, dusk, after = stretches = summary["light"]
    assert [(each["name"], each["from_m"], each["to_m"]) for each in stretches[1:]] == [("dusk", 2, 4), ("clean", 4, 6)]
    for key in ("weeds", "weeds_hit", "all_weeds", "all_weeds_hit", "crops", "crops_hit"):
        assert sum(each[key] for each in stretches) == summary[key] > 0
    assert min(before["hit_percent"], after["hit_percent"]) > 90 > 40 > dusk["hit_percent"]
    assert before["crop_area_hit_percent"] > 40 > 20 > dusk["crop_area_hit_percent"]  # `green` sprays the crop
    assert dusk["unseen_by_cause_percent"] == {"too dark": dusk["unseen_percent"]}
    assert dusk["unseen_percent"] > 75 > 5 > max(before["unseen_percent"], after["unseen_percent"])
    for text in (describe(summary), describe_sweep([summary])):
        assert re.search(rf"^dusk +2 to 4 .* {dusk['unseen_percent']}%: too dark$", text, re.MULTILINE)
    assert trial.picture().shape[1] == 1600


def test_the_default_and_clean_light_change_no_pixel():
    plain, clean = (
        make_world(config_of(SMALL), make_scenario(metres=1, light=each), None)[0] for each in (None, "clean")
    )
    assert plain.lighting is None
    assert np.array_equal(plain.photograph(1), clean.photograph(1))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"light": "dusk", "true_masks": True}, "no effect with --true-masks"),
        ({"light": "clean,duskk"}, "did you mean.*dusk"),
        ({"light": ""}, "not a condition of light"),
        ({"light": "all", "metres": 10}, "give --metres 26 or more"),
    ],
)
def test_bad_light_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        make_scenario(**options)


def test_a_drive_at_dusk_claims_no_saving_and_replays_with_its_cause(tmp_path):
    status = recorded_drive(tmp_path, edgeweed.load(mode="green"), SMALL, metres=3, light="dusk").finish().run.status
    report = Report(read(tmp_path))
    assert (status.saved_share, report.figures["saved_share"], report.figures["saved_m2"]) == (None, None, 0)
    assert "Main cause: not seen: too dark" in report.top
    assert "It saw none of that ground" in report.top
    replay = Replay(Recording(tmp_path)).run()
    assert replay["replayed"] == replay["recorded"]
    assert replay["replayed"]["ground_m2"]["unseen: too dark"] > 3
