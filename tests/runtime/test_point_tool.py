"""A point tool as a user's own program and `edgeweed run` have it."""

import json

import cv2
import numpy as np
import pytest
import tomlkit

import edgeweed
from edgeweed.rigs.library_drive import drive_weeder
from edgeweed.sim.field import Field, rosette
from edgeweed.sim.robot import robot_config, robot_tables
from edgeweed.sim.world import Drive, World
from tests.support import assert_refused, edgeweed_command

CAMERA = {"view_width_mm": 640, "ahead_mm": 700, "latency_ms": 0}
LASER = {"name": "laser", "kind": "point", "lane_width_mm": 560}
PLANTS = [rosette(False, 1300 + 70 * n, 45 * n - 200, 16, 4, n) for n in range(10)]


def test_the_library_gives_a_target_for_each_plant():
    weeder = edgeweed.Weeder({"camera": [CAMERA], "perception": {"mode": "green"}, "tool": LASER})
    weeder.arm()
    world, steps = World(robot_config(), Field(PLANTS), Drive(np.ones_like, 3)), []
    drive_weeder(weeder, world, 1.95, fps=15, each_step=lambda at_s, step: steps.append((at_s, step)))
    targets = [(at_s, target) for at_s, step in steps for target in step.targets]
    for plant, (at_s, target) in zip(PLANTS, targets, strict=True):
        arrives_s = at_s + target.arrives_host_s - target.offered_host_s
        assert abs(complex(1000 * arrives_s - plant.x_mm, target.left_mm - plant.y_mm)) < min(3, target.error_mm)
        assert (target.tool, target.name) == ("laser", "weed")
    assert not any(step.pulses for _, step in steps)
    assert steps[-1][1].status["tools"][0]["plants"] == {"offered": 10, "cancelled": 0}


@pytest.mark.usefixtures("slow_clock")
def test_run_needs_no_board_and_prints_json_lines(tmp_path):
    (tmp_path / "photos").mkdir()
    for number in range(12):
        photo = Field(PLANTS).photograph(1000 + 100 * number, 0, 640, 640, 480)
        cv2.imwrite(str(tmp_path / "photos" / f"{number:02}.png"), photo)
    tables = {
        "camera": [CAMERA | {"source": "photos", "fps": 30}],
        "perception": {"mode": "green"},
        "odometry": {"source": "fixed", "speed_m_s": 3},
        "tool": LASER,
        "safety": {"bench_test": True},
    }
    (tmp_path / "robot.toml").write_text(tomlkit.dumps(tables))
    result = edgeweed_command("run", tmp_path / "robot.toml", "--arm")
    assert result.returncode == 0, result.stderr
    kinds = [json.loads(line)["type"] for line in result.stdout.splitlines()]
    assert {"clock", "target"} <= set(kinds)
    assert kinds[-1] == "cancel"
    assert f"targets written: {kinds.count('target')}" in result.stderr


def test_the_targets_option_needs_a_point_tool(tmp_path):
    (tmp_path / "robot.toml").write_text(tomlkit.dumps(robot_tables()))
    assert_refused(edgeweed_command("run", tmp_path / "robot.toml", "--targets", tmp_path / "out"), 'kind = "point"')
