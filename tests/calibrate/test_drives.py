"""The encoder's scale and the timing of shots, each taken round the loop through the production code."""

import json

import numpy as np
import pytest
import tomlkit

from edgeweed.config.file import load_config
from edgeweed.core.clock import now_s, sleep_until
from edgeweed.rigs.course import round_plant
from edgeweed.sim.field import Field
from edgeweed.sim.robot import robot_config, robot_tables
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import Drive, World
from tests.cli.test_bridge import plugged_in
from tests.control.test_driving import by_colour, steady

TABLES = {"odometry": {"source": "encoder", "port": "", "counts_per_m": 2000}, "board": {"kind": "edgeweed"}}
STREAM = "rtsp://camera.invalid/"  # never opened


def write(config, **tables):
    config.write_text(tomlkit.dumps(robot_tables(**TABLES | tables)))


def shot_errors_mm(truth, believed, m_s, true_latency_ms):
    """How far past each card the middle of its wet patch lies."""
    cards_mm = 1000 + 2000 * m_s + 203.3 * np.arange(5)
    seconds = (cards_mm[-1] + 400) / 1000 / m_s
    truth = truth.model_copy(update={"camera": [truth.camera[0].model_copy(update={"latency_ms": true_latency_ms})]})
    world = World(truth, Field([round_plant(x_mm, 40) for x_mm in cards_mm]), Drive(steady(m_s), seconds))
    run = VirtualRun(world, by_colour, fps=15, latency_s=0.08 - true_latency_ms / 1000, believed=believed)
    run.run_until(seconds)
    return np.array([(wet.start_mm + wet.end_mm) / 2 for wet in world.stretches(seconds)]) - cards_mm


def time_shots(calibrate, config, slow_mm, fast_mm, speeds=(1, 3)):
    slow, fast = (" ".join(f"{mm:.0f}" for mm in run) for run in (slow_mm, fast_mm))
    options = "--slow-m-s", speeds[0], "--slow-mm", slow, "--fast-m-s", speeds[1], "--fast-mm", fast
    return calibrate("timing", config, *options, "--json")


@pytest.mark.parametrize(
    ("camera", "tool", "true_latency_ms", "found"),
    [
        ({"source": STREAM, "ahead_mm": 675, "latency_ms": 20}, {}, 60, (-25, 40)),
        ({"source": "/dev/video0", "ahead_mm": 730}, {"open_ms": 35, "close_ms": 25}, 0, (30, -15)),
    ],
)
def test_test_shots_find_a_wrong_distance_and_delay(calibrate, config, camera, tool, true_latency_ms, found):
    truth = robot_config(**TABLES)
    write(config, camera=camera, tool=tool)
    runs = [shot_errors_mm(truth, load_config(config), m_s, true_latency_ms) for m_s in (1, 3)]
    status, out, errors = time_shots(calibrate, config, *runs)
    assert status == 0, errors
    assert (json.loads(out)["distance_mm"], json.loads(out)["late_ms"]) == pytest.approx(found, abs=3)
    mended = load_config(config)
    delays_ms = 1000 * mended.camera[0].latency_s, mended.tool.open_ms, mended.tool.close_ms
    assert (mended.camera[0].ahead_mm, *delays_ms) == pytest.approx((700, true_latency_ms, 20, 10), abs=3)
    assert np.abs(shot_errors_mm(truth, mended, 2, true_latency_ms)).max() < 6
    status, _, errors = time_shots(calibrate, config, *runs)
    assert (status, load_config(config)) == (2, mended)
    assert "would move it twice" in errors


def test_a_later_tools_shots_correct_its_own_place_and_valves(calibrate, config):
    tables = robot_tables(**TABLES)
    config.write_text(tomlkit.dumps(tables | {"tool": [tables["tool"], tables["tool"] | {"behind_mm": 400}]}))
    before = load_config(config)
    options = "--slow-m-s", 1, "--slow-mm", "35 35", "--fast-m-s", 3, "--fast-mm", "45 45"
    assert "--tool is missing" in calibrate("timing", config, *options)[2]
    assert calibrate("timing", config, *options, "--tool", "tool2")[0] == 0
    mended = before.with_tool(1, behind_mm=370, open_ms=25, close_ms=15)
    assert (load_config(config).tools, load_config(config).camera) == (mended.tools, before.camera)


def test_a_pi_cameras_late_shots_go_to_the_valves_since_its_stamps_ignore_latency_ms(calibrate, config):
    write(config, camera={"source": "picamera://0"})
    assert time_shots(calibrate, config, [15, 15], [45, 45])[0] == 0
    mended = load_config(config)
    assert (mended.camera[0].latency_ms, mended.tool.open_ms, mended.tool.close_ms) == (None, 35, 25)


def test_early_shots_take_from_the_latency_and_then_from_both_valve_delays(calibrate, config):
    write(config, camera={"source": STREAM, "latency_ms": 5})
    assert time_shots(calibrate, config, [-17, -17], [-51, -51])[0] == 0
    mended = load_config(config)
    assert (mended.camera[0].ahead_mm, mended.camera[0].latency_ms) == (700, 0)
    assert (mended.tool.open_ms, mended.tool.close_ms) == (6, 0)


@pytest.mark.parametrize(
    ("shots", "cause"),
    [
        (([5, 6], [9, 8], (1, 1.2)), "too close to tell"),
        (([30, -30, 30], [60, 61, 59]), "check their signs"),
        (([-50, -50], [-150, -150]), "50 ms early"),
    ],
)
def test_shots_that_cannot_be_right_are_refused(calibrate, config, shots, cause):
    write(config)
    before = config.read_text()
    status, _, errors = time_shots(calibrate, config, *shots)
    assert (status, config.read_text()) == (2, before)
    assert cause in errors


def test_typed_counts_give_the_scale_to_a_config_that_lacks_it(calibrate, config):
    write(config, odometry={"source": "encoder", "port": ""})
    assert "--counts is missing" in calibrate("encoder", config, "--distance-m", 10)[2]
    assert "too coarse" in calibrate("encoder", config, "--distance-m", 10, "--counts", 300)[2]
    status, out, _ = calibrate("encoder", config, "--distance-m", "12,5", "--counts", -25100, "--json")
    assert (status, load_config(config).odometry.counts_per_m) == (0, -2008)
    assert json.loads((config.parent / json.loads(out)["file"]).read_text())["changes"][0]["was"] is None


@pytest.mark.parametrize("reset", [False, True])
def test_the_board_is_counted_live_across_its_wrap_and_never_armed(calibrate, config, monkeypatch, slow_clock, reset):
    write(config, board={"kind": "edgeweed", "port": "usb"}, tool={"lanes": 3})
    with plugged_in(config.parent, "edgeweed") as board:
        board.encoder_count = lambda _: 2**31 - 5000
        monkeypatch.setattr("edgeweed.actuation.bridge.process.BridgeProcess.send", never_arming)

        def drive():
            board.encoder_count = lambda _: 2**31 - 5000 + 19_500
            if reset:
                board.reset(now_s())
            sleep_until(now_s() + 0.3)
            return ""

        status, _, said = calibrate("encoder", config, answers=["10 m", "", drive])
    assert (status, load_config(config).odometry.counts_per_m) == ((1, 2000) if reset else (0, 1950)), said
    assert ("was reset" in said, board.switches) == (reset, [])


def never_arming(_, message):
    assert message == {}
