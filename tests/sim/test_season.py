"""Short drives with several tools, and with a field's limits. benchmarks/season.py has the long ones."""

import json

import numpy as np
import pytest

from edgeweed.core.errors import InputError
from edgeweed.rigs.sim_robots import RTK_RECEIVER, config_of
from edgeweed.sim.globe import Globe
from edgeweed.sim.report import describe
from edgeweed.sim.scenario import make_scenario
from edgeweed.sim.trial import Trial

MODEL = {"perception": {"mode": "model", "model": "starter"}}
FARM = Globe(-33.9, 151.2)


def trial_of(*changes, tools=(), **options):
    scenario = make_scenario(**{"metres": 2, "speed_m_s": 2, "fps": 15} | options)
    return Trial(config_of(MODEL, *changes, tools=tools), scenario, None)


@pytest.fixture
def field(tmp_path):
    """A square of 200 m, with a ditch 3 m inside its northern edge."""
    square, ditch = [0, 200, 200 + 200j, 200j], [196j, 200 + 196j, 200 + 197j, 197j]
    for name, corners_m in (("square", square), ("ditch", ditch)):
        (tmp_path / name).write_text(json.dumps(FARM.geojson(1000 * np.array(corners_m))))
    files = {"boundary": str(tmp_path / "square"), "avoid": [str(tmp_path / "ditch")]}
    return {"odometry": RTK_RECEIVER, "field": files | {"job": "may", "jobs_folder": str(tmp_path / "jobs")}}


def test_each_kind_of_tool_is_told_by_its_own_purpose():
    grass = {"name": "grass", "treat": ["grass"], "flow_l_min": 0.3}
    laser = {"name": "laser", "kind": "point", "treat": ["dock"], "behind_mm": 200}
    trial = trial_of(tools=[grass, laser, {"name": "blades", "kind": "hoe", "behind_mm": 400}], weeds_m2=40).drive()
    run = json.loads(json.dumps(trial.summary(), allow_nan=False))
    spray, point, hoe = run["tools"]
    assert spray["targets_hit"] > 10 > 3 * spray["other_weeds_hit"]
    assert point["offered_once"] > 5 > point["stem_error_mm"]["p50"]
    assert hoe["reachable_worked_percent"] > 80
    assert run["crops_hit"] == 0 < run["crops"]
    for words in ("grass (spray) treats grass", "l/ha", "Aim off the stem", f"{hoe['worked_percent']:.1f}%"):
        assert words in describe(run)
    assert trial.picture().shape[1] == 1600


def test_a_drive_is_placed_across_the_limits_and_leaves_the_job_alone(field, tmp_path):
    trial = trial_of(field, metres=10, speed_m_s=3, fps=20).drive()
    run = trial.summary()
    assert min(run["field"]["passed_outside_m2"], run["field"]["passed_in_zones_m2"]) > 0.2
    assert (run["field"]["touched_outside"], run["field"]["touched_in_zones"]) == (False, False)
    assert run["weeds_hit"] > 10
    assert not (tmp_path / "jobs").exists()
    assert trial.picture().shape[1] == 1600


def test_an_antenna_that_is_not_where_the_config_says_shows_as_liquid_outside(field):
    longitude, latitude = FARM.degrees(1000 * (6 + 100j))
    place = {"start": f"{latitude},{longitude}", "heading_deg": 270}
    run = trial_of(field, metres=3, weeds_m2=60, antenna_ahead_error_mm=-2000, **place).drive().summary()
    assert run["field"]["treated_outside_m2"] > 0.02
    assert run["field"]["nearest_to_a_limit_mm"] == 0
    assert "nothing" not in describe(run)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"laps": 2}, "add --ring-radius-m"),
        ({"ring_radius_m": 8}, "--metres is not for a ring"),
        ({"start": "52 N 5 E"}, "latitude and longitude in degrees"),
        ({"start": "151.2,-33.9"}, "latitude and longitude in degrees"),
        ({"fix": "rtk"}, "the config has none"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        trial_of(**options)
