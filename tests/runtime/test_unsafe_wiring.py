"""Devices with which a run cannot be kept safe, so that it never arms."""

import pytest

from edgeweed.cameras.playback import Playback
from edgeweed.config.robot import Config
from edgeweed.control.safety import arming_bar
from edgeweed.core.settings import validate
from edgeweed.odometry.sources.kinds import speed_source
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.runtime.inputs.equipment import describe_equipment
from edgeweed.sim.robot import robot_tables

PINS = {"kind": "gpio", "port": "", "pins": list(range(2, 10)), "active_low": False}


def refusal(tool, board, sources=("/dev/video0",), bench_test=False):
    tables = robot_tables(tool={"spare": []} | tool, board=board)
    tables["camera"] = [tables["camera"][0] | {"source": each, "left_mm": 100 * n} for n, each in enumerate(sources)]
    config, cameras = validate(Config, tables), [Playback(each, iter(())) for each in sources]
    for camera in cameras:
        camera.recorded = False
    equipment = describe_equipment(config, make_perceiver(config.perception), speed_source(config, 0), cameras)
    return str(arming_bar(equipment, bench_test) or "")


@pytest.mark.parametrize("board", [{"kind": "lcus"}, {"kind": "modbus"}, {"kind": "text"}, PINS])
def test_a_hoe_on_relays_arms_only_for_a_bench_test(board):
    assert 'use [board] kind = "edgeweed"' in refusal({"kind": "hoe"}, board)
    assert not refusal({"kind": "hoe"}, board, bench_test=True)
    assert not refusal({"kind": "spray"}, board)


@pytest.mark.parametrize("kind", ["edgeweed", "none"])
def test_a_hoe_arms_on_a_board_that_lifts_it_by_itself_and_in_a_dry_run(kind):
    assert not refusal({"kind": "hoe"}, {"kind": kind})


def test_two_cameras_must_be_named_by_their_sockets():
    assert "/dev/video0 and /dev/video2, whose numbers can swap" in refusal({}, {}, ["0", "/dev/video2"])
    assert not refusal({}, {}, ["/dev/v4l/by-path/left", "/dev/v4l/by-path/right"])
