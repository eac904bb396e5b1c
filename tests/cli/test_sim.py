import json

import cv2
import pytest
import tomlkit

from edgeweed.sim.robot import robot_tables
from tests.support import assert_refused, edgeweed_command


@pytest.fixture
def config(tmp_path):
    """Its ports and its camera do not exist."""
    (path := tmp_path / "my robot.toml").write_text(tomlkit.dumps(robot_tables(board={"kind": "text"})))
    return path


def test_a_drive_is_reported_with_a_picture(config):
    result = edgeweed_command("sim", config, "--true-masks", "--metres", 3, "--json", cwd=config.parent)
    report = json.loads(result.stdout)
    assert result.returncode == 0
    assert report["weeds_hit"] == report["weeds"] - len(report["misses"]) > 20
    assert report["all_weeds"] == report["weeds"] + report["weeds_in_crop_buffers"] > report["weeds"]
    assert report["all_hit_percent"] < report["hit_percent"]
    assert (report["crops_hit"], report["metres"]) == (0, 3)
    assert 0.03 < report["area_vs_broadcast"] < 0.2
    assert cv2.imread(str(config.parent / report["picture"])).shape[1] == 1600


def test_a_bad_option_is_named(config):
    assert_refused(edgeweed_command("sim", config, "--speed-m-s", "nan", cwd=config.parent), "--speed-m-s")
