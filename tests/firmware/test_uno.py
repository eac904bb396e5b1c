"""The image that is flashed, under simavr, driven by the bridge's logic. All times are simulated."""

import numpy as np
import pytest

from edgeweed.rigs.bad_links import under_load
from edgeweed.rigs.firmware import ENCODER_A_PIN, ENCODER_B_PIN, ESTOP_PIN
from edgeweed.rigs.link_run import LinkRun, fired


def spraying(board, lanes=8):
    run = LinkRun(board, lanes).arm()
    assert board.switches == []  # not even for a moment at power-on
    run.pulse(lanes - 1, 0.03, 2)
    run.run(0.1)
    assert board.open_lanes == {lanes - 1}
    return run


def off_after_s(run, seconds):
    start_s = run.now_s
    run.run(seconds)
    assert not run.board.open_lanes
    return run.board.switches[-1][0] - start_s


@pytest.mark.parametrize("together", [False, True])
def test_8_lanes_at_25_pulses_a_second(uno, together):
    planned, pulses, errors_s = under_load(uno(), 1, together)
    assert pulses == planned > 180
    assert np.abs(errors_s).max() <= 0.00025


def test_each_fault_closes_the_pin_and_is_reported(uno):
    board = uno()
    run = spraying(board)

    def spray_again():
        run.arm().pulse(0, 0.03, 2)
        run.run(0.1)
        assert board.open_lanes == {0}

    board.set_pin(ESTOP_PIN, True)
    assert off_after_s(run, 0.05) <= 0.005
    board.set_pin(ESTOP_PIN, False)
    assert off_after_s(run, 0.1) < 0
    assert "emergency stop" in run.driver.fault

    spray_again()
    board.unplugged = True
    assert 0.15 <= off_after_s(run, 0.3) <= 0.201
    assert "has not answered" in run.driver.fault
    board.unplugged = False

    for command, limit_s in (("hang", 0.07), ("reset", 0.001)):  # a hang is ended by the hardware watchdog
        spray_again()
        board.tell(command)
        assert off_after_s(run, 0.15) <= limit_s
        assert "was reset" in run.driver.fault


def test_active_low_outputs_and_the_encoder_both_ways(uno):
    board = uno("ACTIVE_LOW=1", active_low=True)
    run = spraying(board)
    for first, second, turns, count in (
        (ENCODER_A_PIN, ENCODER_B_PIN, 20, 40),
        (ENCODER_B_PIN, ENCODER_A_PIN, 25, -10),
    ):
        for pin, high in [(first, True), (second, True), (first, False), (second, False)] * turns:
            board.set_pin(pin, high)
            run.run(0.0001)
        run.run(0.03)
        assert run.driver.counts[-1][1] == count


def test_64_lanes_on_shift_registers_with_a_radar(uno):
    board = uno("LANES=64 SHIFT_REGISTERS=1 ACTIVE_LOW=1 ENCODER_CHANNELS=1", lanes=64, active_low=True, chain=True)
    run = spraying(board, lanes=64)
    planned = [run.pulse(lane, 0.15, 0.02 + lane / 1000) for lane in range(63)]
    for high in [True, False] * 7:
        board.set_pin(ENCODER_A_PIN, high)
        run.run(0.02)
    assert run.driver.counts[-1][1] == 7
    for pulse, true in zip(planned, fired(board)[:63], strict=True):
        assert pulse.lane == true.lane
        # simavr takes 0.1 ms over each SPI byte, whatever the clock, and an edge may wait for two writes of 8.
        assert (true.start_host_s, true.end_host_s) == pytest.approx((pulse.start_host_s, pulse.end_host_s), abs=0.003)
