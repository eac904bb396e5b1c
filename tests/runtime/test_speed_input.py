"""Each speed source, wired to the control step: in virtual time for aim, and in the live pipeline for the plumbing."""

import itertools
import threading

import can
import numpy as np
import pytest

import edgeweed
from edgeweed.cameras.playback import Playback
from edgeweed.core.errors import InputError
from edgeweed.perception.perceiver import make_perceiver
from edgeweed.rigs.course import STRIP_LANE, round_plant, scattered_weeds
from edgeweed.rigs.outside import running_robot, wait_for
from edgeweed.runtime.pipeline import Pipeline
from edgeweed.sim.field import Field
from edgeweed.sim.robot import robot_config
from edgeweed.sim.virtual import VirtualRun
from edgeweed.sim.world import Drive, World, swinging

pytestmark = pytest.mark.usefixtures("slow_clock")
ENCODER = {"source": "encoder", "counts_per_m": 1000}
STRIP = Field([round_plant(x_mm, 40) for x_mm in range(500, 40_000, 20)])


def drive(field, profile, odometry):
    config = robot_config(board={"kind": "edgeweed"}, odometry=odometry | {"port": "board"})
    return VirtualRun(World(config, field, Drive(profile, 20)), edgeweed.load(mode="green"))


@pytest.mark.parametrize("odometry", [ENCODER, ENCODER | {"counts_per_m": -400}, {"source": "visual"}])
def test_aim(odometry):
    run = drive(Field(scattered_weeds(6000, robot_config().tool, 3)), swinging(0.8, 1.6, 6, rest_s=1.3), odometry)
    run.run_until(6)
    score = run.world.score(6).summary()
    assert score["weeds_hit"] == score["weeds"] > 25
    assert score["centring_p95_mm"] <= 12


def test_an_encoder_knows_that_the_first_movement_is_backwards():
    run = drive(STRIP, lambda at_s: np.interp(at_s, (1.5, 2), (0, -1)), ENCODER)
    run.run_until(3)
    assert run.status.held == "reversing"


def test_the_count_that_a_reset_clears_is_no_movement():
    run = drive(STRIP, swinging(1, 1, 6, rest_s=1.3), ENCODER)
    run.run_until(3)
    epoch, travelled_mm = run.speed.odometer.epoch, run.status.motion.travelled_mm
    run.world.board.reset(3)
    run.run_until(4.5)
    assert run.speed.odometer.epoch > epoch
    assert run.status.motion.speed_mm_s == pytest.approx(1000, rel=0.05)
    assert run.status.motion.travelled_mm >= travelled_mm


@pytest.mark.parametrize("port", ["", "board"])
def test_a_relay_board_cannot_be_the_encoders(port):
    with pytest.raises(InputError, match="cannot count an encoder; wire it to an edgeweed board"):
        robot_config(odometry=ENCODER | {"port": port})


@pytest.mark.parametrize(("kind", "port"), [("edgeweed", {"port": ""}), ("lcus", {})], ids=["shared", "its own board"])
def test_counts_cross_the_bridge_and_the_wrap(kind, port):
    def make_world(config):
        world = World(config, STRIP, Drive(swinging(1, 1, 6, rest_s=0), 60))
        world.first_count = 2**31 - 100
        return world

    with running_robot(make_world, board={"kind": kind}, odometry=ENCODER | port) as robot:
        wait_for(lambda: STRIP_LANE in robot.rig.world.board.open_lanes)
        robot.process.terminate()
        assert robot.process.wait(60) == 0
    assert not robot.rig.world.board.open_lanes


def test_a_slow_receiver_refuses_to_arm_and_says_why():
    def make_world(config):
        world, count = World(config, STRIP, Drive(np.ones_like, 60)), itertools.count()
        nmea, world.nmea = world.nmea, lambda *_: b"" if (n := next(count)) % 5 else nmea(n / 10)
        return world

    with running_robot(make_world, wait_until_armed=False) as robot:
        wait_for(lambda: any("will not arm: odometry: " in line and "too slow" in line for line in robot.log))
    assert "armed" not in robot.log


def live(odometry):
    config = robot_config(board={"kind": "none"}, odometry=odometry)
    frames = ((n / 30, STRIP.photograph(n * 20, 0, 640, 640, 480)) for n in itertools.count())
    return Pipeline(config, [Playback("drawn", frames)], make_perceiver(config.scaled_perception()))


def moving_at(pipeline, mm_s):
    return (motion := pipeline.cycle.status.motion) and motion.speed_mm_s == pytest.approx(mm_s, rel=0.05)


def test_frames_reach_visual_odometry_on_a_thread_of_its_own():
    with live({"source": "visual"}) as pipeline:
        assert "odometry" in [thread.name for thread in threading.enumerate()]
        wait_for(lambda: moving_at(pipeline, 600))


def test_can_speed_reaches_the_control_step():
    ground_speed = can.Message(arbitration_id=0x0CFE49F0, data=(1500).to_bytes(2, "little") + bytes(5) + b"\x01")
    with (
        live({"source": "can", "interface": "virtual", "channel": "wiring"}) as pipeline,
        can.Bus("wiring", "virtual") as bus,
    ):
        bus.send_periodic(ground_speed, 0.05)
        wait_for(lambda: moving_at(pipeline, 1500))
