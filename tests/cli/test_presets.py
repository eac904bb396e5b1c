import shutil

import pytest

from edgeweed.config.file import load_config
from edgeweed.config.templates import template
from edgeweed.rigs.outside import running_robot, wait_for
from tests.cli.test_run import on_the_strip
from tests.support import assert_refused, edgeweed_command, need


@pytest.mark.parametrize(
    ("preset", "source", "kind"), [("owl", "picamera://0", "gpio"), ("jetson", "csi://0", "edgeweed")]
)
def test_a_preset_is_whole_sees_every_lane_and_starts_disarmed(tmp_path, preset, source, kind):
    (path := tmp_path / "robot.toml").write_text(template(preset))
    config = load_config(path)
    assert (config.camera[0].source, config.board.kind, config.lanes_out_of_view()) == (source, kind, [])
    assert (config.safety.arm_on_start, config.web.host) == (False, "127.0.0.1")


def test_an_unknown_preset_is_refused_and_writes_nothing(tmp_path):
    assert_refused(edgeweed_command("init", "--preset", "pi", cwd=tmp_path), "choose from owl, jetson")
    assert not list(tmp_path.iterdir())


def test_an_owl_sprays_from_its_camera_to_its_pins_until_its_switch_goes_off(slow_clock):
    need(shutil.which("gcc"), "needs gcc")
    small = {"width_px": 364, "height_px": 272}
    with running_robot(on_the_strip, preset="owl", camera=small, board={"switch_pin": 16}) as robot:
        board = robot.rig.world.board
        wait_for(lambda: board.open_lanes)
        assert [robot.pins.header[pin].is_high for pin in (27, 22, 23, 24)] == [False, True, False, False]
        robot.pins.header[16].grounded = False
        robot.wait_until_said("disarmed")
        wait_for(lambda: not board.open_lanes)
